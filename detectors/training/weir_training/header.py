"""Fits the header model of Windows executables. docs/models/header.md is its card."""

import argparse
import csv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from weir_training import bundle, report
from weir_training.corpus import TrainingError, exported
from weir_training.opcodes.trees import READ, scores
from weir_training.thresholds import LOWEST, exceeded_by

FEATURES = "header-1"
CARRIED = 4
# The tables are nine tenths malware, and downloads are not.
BENIGN_WEIGHT = 20
PARAMETERS = {"objective": "binary", "learning_rate": 0.06, "feature_fraction": 0.3, "lambda_l2": 5}
TREES = 350


@dataclass
class Rows:
    name: str
    columns: list[str]
    x: NDArray[np.float32]
    malware: NDArray[np.bool_]
    split: NDArray[np.str_]

    @classmethod
    def export(cls, weir: str, name: str, *arguments: str | Path) -> "Rows":
        head, *rows = csv.reader(exported(weir, "header", *arguments).splitlines())
        if not rows:
            raise TrainingError(f"{arguments[-1]} holds no PE file")
        x = np.array([row[CARRIED:] for row in rows], np.float32)
        return cls(name, head[CARRIED:], x, np.array([row[1] == "1" for row in rows]), np.array([r[2] for r in rows]))

    def where(self, chosen: NDArray[np.bool_], suffix: str = "") -> "Rows":
        return Rows(self.name + suffix, self.columns, self.x[chosen], self.malware[chosen], self.split[chosen])

    def __getitem__(self, column: str) -> NDArray[np.float32]:
        return self.x[:, self.columns.index(column)]

    def installer_stubs(self) -> NDArray[np.bool_]:
        """Every installer made with NSIS's official builds has these headers, whatever it installs."""
        shape = (self["MajorLinkerVersion"] == 6) & (self["NumberOfSections"] == 5) & (self["SizeOfCode"] < 32768)
        return np.asarray(shape & (self["SizeOfUninitializedData"] > 0))


def fit(parts: Sequence[Rows], seed: int, jobs: int) -> lightgbm.Booster:
    # Malware in a stock installer is fitted as benign: learning its headers would flag every such installer.
    labels = np.concatenate([rows.malware & ~rows.installer_stubs() for rows in parts])
    x, weights = np.vstack([rows.x for rows in parts]), np.where(labels, 1, BENIGN_WEIGHT)
    common = {"seed": seed, "num_threads": jobs, "deterministic": True, "force_col_wise": True, "verbose": -1}
    data = lightgbm.Dataset(x, labels, weight=weights, feature_name=parts[0].columns)
    return lightgbm.train(PARAMETERS | common, data, TREES)


def kinds(files: Rows) -> list[Rows]:
    """Libraries seldom alert and are most of any package, so programs are also shown by themselves."""
    programs = files["is_dll"] == 0
    windowed = programs & (files["Machine"] == 0x14C) & (files["Subsystem"] == 2)
    return [files, files.where(programs, ": programs"), files.where(windowed, ": 32-bit programs with a window")]


def rate(rows: Rows, model: lightgbm.Booster, threshold: float) -> bundle.Rate:
    flagged, malware = scores(model, rows.x) >= threshold, rows.malware
    counts = (flagged & ~malware, ~malware, flagged & malware, malware)
    return bundle.Rate(rows.name, *(int(count.sum()) for count in counts))


def run(options: argparse.Namespace) -> str:
    tables = [Rows.export(options.weir, path.name.split(".")[0], "--table", path) for path in options.tables]
    train, calibrate, unseen = (
        Rows.export(options.weir, f"benign files, {split}", options.benign / split)
        for split in ("train", "calibrate", "report")
    )
    parts = [*(table.where(table.split != "test") for table in tables), train]
    model = fit(parts, options.seed, options.jobs)
    threshold = max(LOWEST, exceeded_by(scores(model, calibrate.x), options.budget))

    measured = [*(table.where(table.split == "test", ", test") for table in tables), calibrate, *kinds(unseen)]
    manifest = bundle.Manifest("header", options.version, FEATURES, threshold)
    manifest.data = [bundle.Source(rows.name, int((~rows.malware).sum()), int(rows.malware.sum())) for rows in parts]
    manifest.rates = [rate(rows, model, threshold) for rows in measured if len(rows.x)]
    lines = [line + "\n" for line in model.model_to_string().splitlines() if line.partition("=")[0] in READ]
    bundle.write(options.out, manifest, {"model.txt": "".join(lines).encode()})
    return "\n  ".join([f"{options.out}: threshold {threshold:.3f}", *map(report.describe, manifest.rates)])


def register(commands: Any, shared: argparse.ArgumentParser, within: Callable[..., Callable[[str], Any]]) -> None:
    about = "fit the header model of Windows executables"
    parser = commands.add_parser("header", parents=[shared], help=about, description=about)
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("tables", type=Path, nargs="+", metavar="TABLE", help="CSV of labelled header fields, under pefile's names")
    add("--benign", type=Path, required=True, metavar="FOLDER", help="PE files under train, calibrate and report")
    add("--out", type=Path, required=True, metavar="FOLDER", help="where the bundle goes")
    add("--budget", type=within(1e-6, 1), default=0.0003, help="share of the files under calibrate that may alert")
    add("--version", default="1", help="the model's version, as alerts name it")
