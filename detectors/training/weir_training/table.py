"""Writes the value-level table on which other models, such as the transformer, train."""

import json
from collections.abc import Iterable
from pathlib import Path

from weir_training.examples import Example


def write(path: Path, examples: Iterable[Example]) -> None:
    numbers: dict[object, int] = {}
    with path.open("w") as out:
        for example in examples:
            value, sample = example.value, example.sample
            row = {
                "text": value.text,
                "place": value.place,
                "label": example.label,
                "category": example.group,
                "source": sample.source,
                "split": sample.split,
                "sample": numbers.setdefault(sample, len(numbers)),
            }
            out.write(json.dumps(row) + "\n")
