"""Runs `weir features opcodes`."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from weir_training.corpus import TrainingError
from weir_training.opcodes import Matrix

# Paths in one command line.
BATCH = 200


@dataclass
class GramSet:
    unit: str
    n: int
    grams: list[str]
    frequencies: bool = True

    def __str__(self) -> str:
        return f"{self.unit}-{self.n} {'frequencies' if self.frequencies else 'counts'}"


@dataclass
class Vocabulary:
    """As the Go package detectors/opcode reads it."""

    method: str
    sets: list[GramSet]
    alphabet: dict[str, str] = field(default_factory=dict)

    def encode(self) -> bytes:
        return json.dumps(asdict(self)).encode() + b"\n"


@dataclass
class Program:
    """A file's features, or why it has none."""

    path: str
    skipped: str = ""
    features: str = ""
    code_sha256: str = ""
    bits: int = 0
    instructions: int = 0
    cut: bool = False
    grams: dict[str, Any] = field(default_factory=dict)
    columns: Matrix = field(default_factory=lambda: np.zeros(0, np.float32))


def files_in(paths: Sequence[Path]) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    for path in paths:
        if not path.is_dir():
            yield path
            continue
        for parent, _, names in sorted(os.walk(path, onerror=fail)):
            yield from filter(Path.exists, (Path(parent, name) for name in sorted(names)))


def programs(weir: str, paths: Sequence[Path], *flags: str) -> Iterator[Program]:
    """Folders are listed here, since JSON cannot carry back a name that is not UTF-8."""
    remaining = (path.absolute() for path in files_in(paths))
    while batch := list(islice(remaining, BATCH)):
        with subprocess.Popen([weir, "features", "opcodes", *flags, *batch], stdout=subprocess.PIPE) as process:
            for row, path in zip(map(json.loads, process.stdout or ()), batch, strict=False):
                yield Program(**row | {"path": str(path), "columns": np.array(row.get("columns", []), np.float32)})
        if process.returncode:
            raise TrainingError("weir could not export the features")


def survey(weir: str, paths: Sequence[Path], vocabulary: Vocabulary, *flags: str) -> list[Program]:
    """Every file, with its columns if it has code."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(vocabulary.encode())
        file.flush()
        return list(programs(weir, paths, "--vocabulary", file.name, *flags))


def matrix(found: Sequence[Program]) -> Matrix:
    return np.stack([program.columns for program in found])


def native32(weir: str, folder: Path, vocabulary: Vocabulary, least: int, *flags: str) -> list[Program]:
    """The distinct 32-bit programs in a folder that have at least so many instructions."""
    every = survey(weir, [folder], vocabulary, *flags)
    found = {p.code_sha256: p for p in every if p.bits == 32 and p.instructions >= least}
    if not found:
        raise TrainingError(f"{folder} holds no 32-bit PE files of {least} instructions or more")
    return list(found.values())
