"""weir-train-transformer: fine-tunes, distils and calibrates. docs/transformer.md is the manual."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer

from weir_training import report
from weir_training.cli import within
from weir_training.corpus import Exporter, TrainingError
from weir_training.train import Job
from weir_training.transformer import calibrate, tokens
from weir_training.transformer.rows import Rows

EXAMPLES = """examples:
  weir-train-transformer train values.jsonl public/*.jsonl.zst --out models
  weir-train-transformer calibrate detectors/codebert/student labelled.csv --forest bundle --out cascade"""


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="weir-train-transformer", epilog=EXAMPLES, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = top.add_subparsers(dest="command", required=True)
    train = commands.add_parser("train", help="fine-tune a model and distil it, into OUT/full and OUT/student")
    train.add_argument("table", type=Path, help="values written by weir-train forest --table")
    again = commands.add_parser("calibrate", help="fit an existing bundle to another forest")
    again.add_argument("bundle", type=Path, help="a transformer bundle's folder")
    reference = commands.add_parser("reference", help="fine-tune and score on the ref_split of the reference data set")
    reference.add_argument("file", type=Path)
    proof = commands.add_parser("tokens", help="write the reference tokenizer's output, for the Go tokenizer's test")
    proof.add_argument("tokenizer", help="a model's hub name, or a tokenizer.json")
    proof.add_argument("file", type=Path, help="JSON Lines, whose train split is tokenized")

    for command in (train, again, reference, proof):
        command.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="for results and checkpoints")
    for command in (train, again):
        add = command.add_argument
        add("inputs", type=Path, nargs="+", metavar="FILE", help="labelled samples: valid calibrates, test is reported")
        add("--benign-capture", type=Path, action="append", default=[], metavar="FILE", help="all of it benign")
        add("--calibrate", type=Path, action="append", default=[], metavar="FILE", help="more to set the threshold on")
        add("--forest", type=Path, metavar="FOLDER", help="the forest's bundle (default: the one built into weir)")
        add("--budget", type=within(1e-6, 1), default=Job.budget, help="share of benign requests that may alert")
        add("--weir", default=os.environ.get("WEIR", "weir"), help="the weir binary (default: $WEIR, or weir)")
    for command in (train, reference):
        command.add_argument("--base", default="microsoft/codebert-base", help="hub name or folder (%(default)s)")
    for command, flag, default, use in (
        (reference, "--tokens", 800_000, "fine-tune on"),
        (train, "--tokens", 1_400_000, "fine-tune on"),
        (train, "--soft-tokens", 800_000, "get the teacher's opinion of"),
        (train, "--student-tokens", 40_000_000, "train the student on"),
    ):
        command.add_argument(flag, type=within(1000), default=default, metavar="N", help=f"tokens to {use} ({default})")
    return top


def _calibration(options: argparse.Namespace) -> calibrate.Calibration:
    exporter = Exporter(options.weir, ["--scores", *(["--bundle", str(options.forest)] if options.forest else [])])
    corpora, extra = ([exporter.file(path) for path in paths] for paths in (options.inputs, options.calibrate))
    corpora += [exporter.file(path, "--benign-capture") for path in options.benign_capture]
    return calibrate.Calibration(corpora, extra, options.budget)


def _write(folder: Path, model: calibrate.Model, calibration: calibrate.Calibration) -> None:
    manifest = calibrate.write(folder, model, calibration)
    print(f"{folder}: threshold {manifest.threshold:.3f}", *map(report.describe, manifest.rates), sep="\n  ")


def _run(options: argparse.Namespace) -> None:
    out = options.out
    if options.command == "calibrate":
        _write(out, calibrate.Model.read(options.bundle), _calibration(options))
        return
    if options.command == "tokens":
        load = Tokenizer.from_file if Path(options.tokenizer).is_file() else Tokenizer.from_pretrained
        tokens.write_reference(out, load(options.tokenizer), Rows.read(options.file, "split", "train").texts)
        return
    from weir_training.transformer import stages  # Only these two commands need torch.

    out.mkdir(parents=True, exist_ok=True)
    if options.command == "reference":
        print(report.describe(stages.reference(options.file, out, options.base, options.tokens)))
        return
    calibration = _calibration(options)  # First, so that a wrong path does not cost an hour.
    training = stages.Training(options.table, out, options.base, options.tokens)
    _write(out / "student", training.student_model(options.soft_tokens, options.student_tokens), calibration)
    _write(out / "full", training.full_model(), calibration)


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("weir_training").setLevel(logging.INFO)
    os.umask(0o027)
    try:
        _run(options)
    except (TrainingError, OSError) as error:
        print(f"weir-train-transformer: {error}", file=sys.stderr)
        return 2
    return 0
