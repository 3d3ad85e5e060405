"""Cuts what `weir features behaviour` exports into labelled windows."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from weir_training.behaviour import Floats, Labels
from weir_training.corpus import TrainingError, exported

# A window is a row with the eight before it, as the LSTM sees them.
STEPS = 9
UNLABELLED = -1


@dataclass
class Windows:
    """values is indexed by window, step and measure. A window has the label of its last row."""

    values: Floats
    labels: Labels


def export(weir: str, path: Path, flags: Sequence[str]) -> list[tuple[Floats, Labels]]:
    """Return the rows and labels of each series."""
    lines = exported(weir, "behaviour", *flags, "--", path).split("\n")
    series = defaultdict(list)
    for row in map(json.loads, lines[1:-1]):
        series[row["series"]].append(row)
    return [
        (np.array([row["values"] for row in rows], float), np.array([row["label"] for row in rows]))
        for rows in series.values()
    ]


def split(series: Sequence[tuple[Floats, Labels]], test_share: float) -> tuple[Windows, Windows]:
    """Test on the last of each series' labelled rows. Neighbouring windows are near copies, so a
    random split would test on what was learnt. No row is in both parts."""
    train: list[Windows] = []
    test: list[Windows] = []
    for rows, labels in series:
        labelled = np.flatnonzero(labels != UNLABELLED)
        if len(labelled) == 0:
            continue
        cut = labelled[int(len(labelled) * (1 - test_share))]
        if min(cut, len(rows) - cut) < STEPS:
            continue
        spread = rows[:cut].std(axis=0)
        scaled = np.arcsinh((rows - rows[:cut].mean(axis=0)) / np.where(spread > 1e-9, spread, 1))
        for part, stretch in ((train, slice(cut)), (test, slice(cut, None))):
            values = sliding_window_view(scaled[stretch], STEPS, axis=0).transpose(0, 2, 1)
            last = labels[stretch][STEPS - 1 :]
            part.append(Windows(values[last != UNLABELLED], last[last != UNLABELLED]))
    return joined(train, "earlier"), joined(test, "later")


def joined(parts: Sequence[Windows], name: str) -> Windows:
    if {int(label) for part in parts for label in part.labels} != {0, 1}:
        raise TrainingError(
            f"the {name} rows need both normal (0) and anomalous (1) ones in a column named label; see --test-share"
        )
    return Windows(np.concatenate([part.values for part in parts]), np.concatenate([part.labels for part in parts]))
