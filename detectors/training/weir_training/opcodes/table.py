"""Reads the public tables of features."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import zstandard

from weir_training.corpus import TrainingError
from weir_training.opcodes import Matrix


def read(path: Path) -> list[dict[str, str]]:
    try:
        with zstandard.open(path, "rt") as text:
            return list(csv.DictReader(text))
    except zstandard.ZstdError as error:
        raise TrainingError(f"{path} is not compressed with zstd") from error


def numbers(rows: Sequence[Mapping[str, str]], columns: Sequence[str]) -> Matrix:
    try:
        return np.array([[row[column] for column in columns] for row in rows], dtype=np.float32)
    except KeyError as error:
        raise TrainingError(f"the table has no column {error}") from error
