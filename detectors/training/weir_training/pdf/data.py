"""Labelled rows, from a public table or from folders of PDF files."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import train_test_split

from weir_training.corpus import TrainingError, exported
from weir_training.opcodes import Labels, Matrix, table

# What weir must report as pdf.FeatureVersion for the tables' columns to mean what its own do.
FEATURES = "pdf/1"
# The columns of the tables that are no features, or that record a failure of the makers' extractor.
NOT_FEATURES = {"id", "row", "label", "split", "colors", "header_ok", "hex_names", "shifted", "clean"}
# The fewest distinct files of a label that leave every fold some.
FEWEST = 20

Mask = NDArray[np.bool_]


@dataclass
class Rows:
    name: str
    columns: list[str]
    x: Matrix
    y: Labels
    test: Mask
    # False for a file that the sensor does not score, since it holds nothing to do harm with.
    scored: Mask

    def take(self, rows: Mask | Labels) -> "Rows":
        return replace(self, x=self.x[rows], y=self.y[rows], test=self.test[rows], scored=self.scored[rows])

    def distinct(self) -> "Rows":
        return self.take(np.sort(np.unique(np.c_[self.x, self.y], axis=0, return_index=True)[1]))

    def select(self, columns: Sequence[str]) -> "Rows":
        return replace(self, columns=list(columns), x=self.x[:, [self.columns.index(name) for name in columns]])


def join(name: str, parts: Sequence[Rows]) -> Rows:
    x, y, test, scored = (
        np.concatenate([getattr(part, key) for part in parts]) for key in ("x", "y", "test", "scored")
    )
    return Rows(name, parts[0].columns, x, y, test, scored)


def read_table(path: Path) -> Rows:
    """RIT-PDFMal-2026 or Evasive-PDFMal2022, under the names that weir gives their columns."""
    rows = table.read(path)
    if not rows or not {"pdfsize", "label", "split"} <= rows[0].keys():
        raise TrainingError(f"{path} is no table of PDF features with the columns pdfsize, label and split")
    names = [name for name in rows[0] if name not in NOT_FEATURES]
    try:
        x, y = table.numbers(rows, names), table.numbers(rows, ["label"])[:, 0].astype(np.int64)
    except (TypeError, ValueError) as error:
        raise TrainingError(f"{path} has a cell that is no number: {error}") from error
    group = "rit_" if "pdf_ver" in names else "cic_"
    test = np.array([row["split"] == "test" for row in rows])
    return Rows(path.name.split(".")[0], [group + name for name in names], x, y, test, np.ones(len(y), np.bool_))


def export(weir: str, folder: Path) -> list[dict[str, Any]]:
    files = [json.loads(line) for line in exported(weir, "pdf", folder.absolute()).split("\n") if line]
    if any(file["version"] != FEATURES for file in files):
        raise TrainingError(f"{weir} computes other features than {FEATURES}")
    return [file for file in files if "pdf_encrypted" not in file.get("skipped", [])]


def read_folder(weir: str, folder: Path, label: int) -> Rows:
    """The distinct files that open without a password, as the sensor shows them to a model."""
    if not (files := export(weir, folder)):
        raise TrainingError(f"{folder} has no PDF that opens without a password")
    columns = list(files[0]["features"])
    shown = [file["features"] | dict.fromkeys(file.get("discounted", []), 0) for file in files]
    x = np.array([[features[name] for name in columns] for features in shown], dtype=np.float32)
    scored = x[:, columns.index("parsed_can_harm")] > 0
    return Rows(folder.name, columns, x, np.full(len(x), label), np.zeros(len(x), np.bool_), scored).distinct()


def read_folders(weir: str, benign: Sequence[Path], malicious: Sequence[Path]) -> list[Rows]:
    return [read_folder(weir, folder, label) for label, folders in enumerate((benign, malicious)) for folder in folders]


def split(parts: Sequence[Rows], seed: int) -> Rows:
    """Drop duplicates and files that stand under both labels, and set a quarter aside for the test."""
    rows = join("folders", parts).distinct()
    _, kind, copies = np.unique(rows.x, axis=0, return_inverse=True, return_counts=True)
    rows = rows.take(copies[kind] == 1)
    benign, malicious = np.bincount(rows.y, minlength=2)
    if min(benign, malicious) < FEWEST:
        raise TrainingError(f"{benign} benign and {malicious} malicious PDFs are distinct; each label needs {FEWEST}")
    _, test = train_test_split(np.arange(len(rows.y)), test_size=0.25, stratify=rows.y, random_state=seed)
    rows.test[test] = True
    return rows
