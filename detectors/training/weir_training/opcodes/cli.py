"""The subcommands of weir-train that fit models to instructions."""

import argparse
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from weir_training.family import train as family
from weir_training.opcodes import compare, default, trees


def register(commands: Any, shared: argparse.ArgumentParser, within: Callable[..., Callable[[str], Any]]) -> None:
    """Add the subcommands. Each sets run, which takes the options and returns the text to print."""

    def command(name: str, about: str, job: Any, run: Callable[[Any, trees.Tools], str]) -> Callable[..., object]:
        def start(options: argparse.Namespace) -> str:
            given = {field.name: getattr(options, field.name) for field in fields(job)}
            return run(job(**given), trees.Tools(options.weir, options.seed, options.jobs))

        parser: argparse.ArgumentParser = commands.add_parser(name, parents=[shared], help=about, description=about)
        parser.set_defaults(run=start)
        parser.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="where the bundle goes")
        parser.add_argument("--version", default=job.version, help="the model's version, as alerts name it")
        return parser.add_argument

    add = command("opcodes", "compare models on the instructions of two folders of PE files", compare.Job, compare.run)
    add("benign", type=Path, help="the folder of files that must not alert")
    add("malicious", type=Path, help="the folder of files that should")
    add("--method", choices=["sweep", "follow"], default=compare.Job.method, help="how to find instructions")
    add("--grams", type=within(1, 60_000), default=compare.Job.grams, help="n-grams in each set (default: %(default)s)")
    add("--budget", type=within(1e-6, 1), default=compare.Job.budget, help="share of benign files that may alert")

    add = command("opcodes-default", "fit the built-in opcode model", default.Job, default.run)
    add("table", type=Path, help="ransomtrack_opcodes.csv.zst")
    add("benign", type=Path, help="a folder with benign PE files under train, calibrate and report")

    add = command("family", "fit the built-in malware family model", family.Job, family.run)
    add("tables", type=Path, help="the folder with the three big2015 tables")
    folders = {"type": Path, "action": "append", "default": [], "metavar": "FOLDER"}
    add("--calibrate", **folders, required=True, help="PE files of no family, to set the threshold on; may be repeated")
    add("--report", **folders, help="others, to measure it on; may be repeated")
    add("--hold-out", action="store_true", help="also fit without each family, to see how often it is misnamed")
