"""Repeats the experiment of philippnormann/malicious-payload-detection with weir's features and forest."""

import json
from dataclasses import replace
from pathlib import Path

import zstandard

from weir_training import report
from weir_training.bundle import Rate
from weir_training.corpus import Exporter, TrainingError
from weir_training.examples import label_values, suspicion
from weir_training.train import select
from weir_training.trees import Model, Settings


def run(path: Path, weir: str, settings: Settings) -> Rate:
    """Fit to the rows whose ref_split is train, with nothing added, and let the majority of trees judge the rest."""
    with zstandard.open(path) if path.suffix == ".zst" else path.open("rb") as file:
        rows = [json.loads(line) for line in file.read().splitlines()]
    if not rows or any("ref_split" not in row for row in rows):
        raise TrainingError(f"{path}: every row needs a ref_split")
    corpus = Exporter(weir, ["--plain"]).rows("reference", ({**row, "split": row["ref_split"]} for row in rows))
    train, test = select([corpus], "train"), select([corpus], "test")
    model = Model.fit(label_values(train, suspicion(train, [], settings.seed)), replace(settings, benign_weight=1))
    return report.Scored("reference, test", test, model.score_samples(test)).rate(0.5)
