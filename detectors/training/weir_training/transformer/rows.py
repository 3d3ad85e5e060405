"""Reads tables of labelled values."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import zstandard

from weir_training import bundle
from weir_training.corpus import TrainingError
from weir_training.transformer import Floats


@dataclass
class Rows:
    """Labelled values."""

    texts: list[str]
    labels: Floats
    sources: list[str]

    @classmethod
    def read(cls, path: Path, column: str, split: str) -> "Rows":
        """Read the rows of a JSON Lines file whose column names the split."""
        with zstandard.open(path) if path.suffix == ".zst" else path.open("rb") as file:
            lines = file.read().splitlines()
        try:
            rows = [(r["text"], float(r["label"]), r["source"]) for r in map(json.loads, lines) if r[column] == split]
        except (ValueError, KeyError, TypeError) as error:
            raise TrainingError(f"{path}: each line must be JSON with text, label, source and {column}") from error
        if {label for _, label, _ in rows} != {0, 1}:
            raise TrainingError(f"{path}: the {split} split needs labels 0 and 1, and no others")
        texts, labels, sources = zip(*rows, strict=True)
        return cls(list(texts), np.array(labels), list(sources))

    def summary(self) -> list[bundle.Source]:
        counts = Counter(zip((source.removesuffix("+") for source in self.sources), self.labels, strict=True))
        return [bundle.Source(name, counts[name, 0], counts[name, 1]) for name in sorted({name for name, _ in counts})]
