"""weir-train: fits the web attack forest. docs/training.md is the manual."""

import argparse
import logging
import math
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from weir_training import reference, report, train
from weir_training.corpus import TrainingError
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
    add("--trees", type=within(1), default=Settings.trees, help="trees in the forest (default: %(default)s)")
    add("--seed", type=within(0, 2**31 - 1), default=Settings.seed, help="seed of every random choice")
    add("--jobs", type=within(1), default=Settings.jobs, help="threads (default: %(default)s)")

    raw = argparse.RawDescriptionHelpFormatter
    top = argparse.ArgumentParser(prog="weir-train", epilog=EXAMPLES, formatter_class=raw)
    commands = top.add_subparsers(dest="command", required=True)
    about = "fit a forest and write its bundle and report"
    add = commands.add_parser("forest", parents=[shared], help=about, epilog=EXAMPLES, formatter_class=raw).add_argument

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
    commands.add_parser("reference", parents=[shared], help=about).add_argument("file", type=Path)
    return top


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(parser().parse_args(arguments))
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    # Tables and reports quote traffic.
    os.umask(0o027)
    settings = Settings(**{name: options.pop(name) for name in ("trees", "seed", "jobs")})
    try:
        if options.pop("command") == "reference":
            print(report.describe(reference.run(options["file"], options["weir"], settings)))
            return 0
        manifest = train.run(train.Job(**options, settings=settings))
    except (TrainingError, OSError) as error:
        print(f"weir-train: {error}", file=sys.stderr)
        return 2
    print(f"{options['out']}: threshold {manifest.threshold:.3f}", *map(report.describe, manifest.rates), sep="\n  ")
    return 0
