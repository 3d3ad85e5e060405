"""weir-train: fits weir's models. docs/training.md is the manual."""

import argparse
import logging
import math
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from weir_training import header, reference, report, train
from weir_training.behaviour import compare as behaviour
from weir_training.corpus import TrainingError
from weir_training.opcodes import cli as opcodes
from weir_training.pdf import cli as pdf
from weir_training.trees import Settings

Number = TypeVar("Number", int, float)

EXAMPLES = """examples:
  weir-train forest labelled.csv --out bundle
  weir-train forest public/*.jsonl.zst --benign-capture monday.pcap --out bundle --jobs 4"""


def within(low: Number, high: float = math.inf) -> Callable[[str], Number]:
    def number(text: str) -> Number:
        if not low <= (value := type(low)(text)) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low} to {high}")
        return value

    return number


def parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    add = shared.add_argument
    add("--weir", default=os.environ.get("WEIR", "weir"), help="the weir binary (default: $WEIR, or weir)")
    add("--seed", type=within(0, 2**31 - 1), default=Settings.seed, help="seed of every random choice")
    add("--jobs", type=within(1), default=Settings.jobs, help="threads (default: %(default)s)")
    web = argparse.ArgumentParser(add_help=False, parents=[shared])
    web.add_argument("--trees", type=within(1), default=Settings.trees, help="trees (default: %(default)s)")

    raw = argparse.RawDescriptionHelpFormatter
    top = argparse.ArgumentParser(prog="weir-train", epilog=EXAMPLES, formatter_class=raw)
    commands = top.add_subparsers(dest="command", required=True)
    about = "fit the web attack forest and write its bundle and report"
    add = commands.add_parser("forest", parents=[web], help=about, epilog=EXAMPLES, formatter_class=raw).add_argument

    def add_paths(flag: str, kind: str, text: str) -> None:
        add(flag, type=Path, action="append", default=[], metavar=kind, help=f"{text}; may be repeated")

    add("inputs", type=Path, nargs="+", metavar="FILE", help="labelled JSON Lines or CSV")
    add("--out", type=Path, required=True, metavar="FOLDER", help="where the bundle goes")
    add_paths("--benign-capture", "FILE", "a capture whose requests are all benign")
    add_paths("--benign-text", "FOLDER", "documents or source code, to sample as benign values")
    add_paths("--calibrate", "FILE", "labelled samples that help set the threshold and are never fitted to")
    add("--budget", type=within(1e-6, 1), default=train.Job.budget, help="share of benign requests that may alert")
    add("--scale", type=within(0.0, 20), default=train.Job.scale, help="amount of generated data; 0 for none")
    add("--trials", type=within(0), default=train.Job.trials, help="Optuna trials (default: none)")
    add("--version", default=train.Job.version, help="the model's version, as alerts name it")
    add("--table", type=Path, metavar="FILE", help="also write the labelled values, to train other models on")
    add("--report", type=Path, metavar="FOLDER", help="where the report goes (default: report, in the bundle)")

    about = "fit and score on the ref_split of the reference data set"
    commands.add_parser("reference", parents=[web], help=about).add_argument("file", type=Path)
    for subject in (header, opcodes, pdf, behaviour):
        subject.register(commands, shared, within)
    return top


def run_forest(namespace: argparse.Namespace) -> str:
    options = vars(namespace)
    settings = Settings(**{name: options.pop(name) for name in ("trees", "seed", "jobs")})
    if options.pop("command") == "reference":
        return report.describe(reference.run(options["file"], options["weir"], settings))
    manifest = train.run(train.Job(**options, settings=settings))
    return "\n  ".join([f"{options['out']}: threshold {manifest.threshold:.3f}", *map(report.describe, manifest.rates)])


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    # Tables and reports quote traffic.
    os.umask(0o027)
    try:
        print(getattr(options, "run", run_forest)(options))
    except (TrainingError, OSError) as error:
        print(f"weir-train: {error}", file=sys.stderr)
        return 2
    return 0
