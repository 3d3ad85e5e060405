"""Samples with their fields and features, as `weir features` exports them."""

import base64
import json
import subprocess
import tempfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

FORMAT = 1


class TrainingError(Exception):
    """Something that the user can put right."""


@dataclass(slots=True, eq=False)
class Value:
    """One decoded field value."""

    text: str
    place: str
    field: str
    terms: NDArray[np.uint32]
    counts: list[int]
    # The forest's score, if the export asked for scores.
    score: float = 0

    def signature(self) -> int:
        """Equal for values that differ only in numbers and identifiers."""
        return hash((self.terms.tobytes(), self.place if self.place in ("path", "filename") else ""))


@dataclass(slots=True, eq=False)
class Sample:
    """A labelled request or text. It is an attack if any of its values is."""

    label: int
    category: str
    source: str
    split: str
    request: bool
    values: list[Value]


@dataclass
class Corpus:
    """The samples of one file."""

    name: str
    features: str = ""
    classes: list[str] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    # The forest that gave the scores, if any.
    model: str = ""
    threshold: float = 0
    doubt: float = 0


def split_of(values: list[Value]) -> str:
    """Deal samples that name no split 70:15:15, the same content always to the same side."""
    bucket = zlib.crc32(b"".join(value.terms.tobytes() for value in values)) % 100
    return "train" if bucket < 70 else "valid" if bucket < 85 else "test"


def parse(name: str, lines: Iterable[bytes]) -> Corpus:
    corpus = Corpus(name)
    values: list[Value] = []
    for line in map(json.loads, lines):
        if "terms" in line:
            terms = np.frombuffer(base64.b64decode(line["terms"]), dtype="<u4")
            values.append(
                Value(line["value"], line["place"], line["field"], terms, line["counts"], line.get("score", 0))
            )
        elif "label" in line:
            own = [values[number] for number in line["values"]]
            category, source, split = line.get("category", ""), line.get("source", name), line.get("split")
            corpus.samples.append(Sample(line["label"], category, source, split or split_of(own), line["request"], own))
        elif line["format"] == FORMAT:
            corpus.features, corpus.classes = line["features"], line["classes"]
            corpus.model, corpus.threshold, corpus.doubt = (
                line.get("model", ""),
                line.get("threshold", 0),
                line.get("doubt", 0),
            )
        else:
            raise TrainingError(f"weir exports format {line['format']}, and this trainer reads {FORMAT}")
    return corpus


def exported(weir: str, *arguments: str | Path) -> str:
    """What `weir features` prints. If it fails, its message is the error."""
    done = subprocess.run([weir, "features", *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise TrainingError(done.stderr.strip().removeprefix("weir: "))
    return done.stdout


@dataclass
class Exporter:
    """Runs `weir features`."""

    weir: str
    flags: Sequence[str] = ()

    def file(self, path: Path, *flags: str) -> Corpus:
        command = [self.weir, "features", *self.flags, *flags, str(path.absolute())]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            corpus = parse(path.name.split(".json")[0], process.stdout or ())
        if process.returncode:
            raise TrainingError(f"weir could not read {path}")
        return corpus

    def rows(self, name: str, rows: Iterable[Mapping[str, object]]) -> Corpus:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"{name}.jsonl")
            with path.open("w") as out:
                out.writelines(json.dumps(row) + "\n" for row in rows)
            return self.file(path)


def distinct(samples: Iterable[Sample]) -> list[Value]:
    return list(dict.fromkeys(value for sample in samples for value in sample.values))
