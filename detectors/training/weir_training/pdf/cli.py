"""The subcommands of weir-train for PDF files."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from weir_training.corpus import TrainingError
from weir_training.opcodes.trees import Tools
from weir_training.pdf import compare, data, fit, learners


def tools(options: argparse.Namespace) -> Tools:
    return Tools(options.weir, options.seed, options.jobs)


def read(options: argparse.Namespace) -> tuple[data.Rows, list[data.Rows]]:
    """The rows that have a test split, and the folders that only add to a table."""
    if not options.table and not (options.benign and options.malicious):
        raise TrainingError("name a table, or both --benign and --malicious folders")
    folders = data.read_folders(options.weir, options.benign, options.malicious)
    if options.table:
        return data.read_table(options.table), folders
    return data.split(folders, options.seed), []


def run_compare(options: argparse.Namespace) -> str:
    if options.table and (options.benign or options.malicious):
        raise TrainingError("name a table or folders, not both")
    return compare.run(read(options)[0], options.model or list(learners.LEARNERS), options.out, tools(options))


def run_fit(options: argparse.Namespace) -> str:
    return fit.run(fit.Job(options.out, options.version, options.budget), *read(options), tools(options))


def register(commands: Any, shared: argparse.ArgumentParser, within: Callable[..., Callable[[str], Any]]) -> None:
    """Add the subcommands. Each sets run, which takes the options and returns the text to print."""

    def command(name: str, about: str, out: str, run: Callable[[argparse.Namespace], str]) -> Callable[..., object]:
        parser: argparse.ArgumentParser = commands.add_parser(name, parents=[shared], help=about, description=about)
        parser.set_defaults(run=run)
        add = parser.add_argument
        add("table", type=Path, nargs="?", help="rit_pdfmal2026.csv.zst or pdfmal2022.csv.zst")
        for label in ("benign", "malicious"):
            add(f"--{label}", type=Path, action="append", default=[], metavar="FOLDER", help="PDFs; may be repeated")
        add("--out", type=Path, required=True, metavar="FOLDER", help=f"where {out}")
        return add

    add = command("pdf", "fit a model of PDF files and write its bundle", "the bundle goes", run_fit)
    add("--budget", type=within(1e-6, 1), default=fit.Job.budget, help="share of benign files that may alert")
    add("--version", default=fit.Job.version, help="the model's version, as alerts name it")
    add = command("pdf-compare", "compare kinds of model on PDF files", "the report and plots go", run_compare)
    add("--model", choices=list(learners.LEARNERS), action="append", help="may be repeated (default: all)")
