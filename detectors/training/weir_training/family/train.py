"""Compares forest and boosting on the tables, and writes the model that needs only a raw file."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

import lightgbm
import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier

from weir_training import bundle, thresholds
from weir_training.family import tables
from weir_training.opcodes import Labels, Matrix, trees
from weir_training.opcodes.export import matrix, native32

log = logging.getLogger(__name__)

Rows = NDArray[np.bool_]

BOOSTING = {
    "objective": "multiclass",
    "num_iterations": 70,
    "num_leaves": 12,
    "min_data_in_leaf": 5,
    "min_sum_hessian_in_leaf": 0.1,
    "learning_rate": 0.15,
    "feature_fraction": 0.15,
    "lambda_l2": 1,
}
FOREST_TREES = 100
LEAST_INSTRUCTIONS = 50
# The share of each folder of other files that may be given a family's name, and the lowest threshold.
MISNAMED, LOWEST = 0.01, 0.99


@dataclass(frozen=True)
class Job:
    tables: Path
    out: Path
    # Folders of files of no family: to set the threshold on, and to report on.
    calibrate: list[Path] = field(default_factory=list)
    report: list[Path] = field(default_factory=list)
    hold_out: bool = False
    version: str = "1"


def share(hits: Rows) -> str:
    return f"{hits.sum()} of {len(hits)} ({hits.sum() / max(1, len(hits)):.2%})"


def boost(t: tables.Tables, tools: trees.Tools, x: Matrix, rows: Rows) -> lightgbm.Booster:
    return tools.fit(x[rows], t.labels[rows], {**BOOSTING, "num_class": len(t.families)})


def reference(t: tables.Tables, tools: trees.Tools) -> list[str]:
    """Accuracy with every column, those from IDA's listing included."""
    x, (train, valid, test) = np.hstack([t.listing, t.raw]), (t.splits == name for name in ("train", "valid", "test"))
    forest = RandomForestClassifier(FOREST_TREES, random_state=tools.seed, n_jobs=tools.jobs)
    filled = np.nan_to_num(x, nan=-1)
    guesses: dict[str, Labels] = {
        "forest": forest.fit(filled[train], t.labels[train]).predict(filled),
        "boosting": trees.scores(boost(t, tools, x, train), x).argmax(axis=1),
    }
    right = {kind: guess == t.labels for kind, guess in guesses.items()}
    lines = [
        f"All columns, {kind}: valid {share(hits[valid])}, test {share(hits[test])}" for kind, hits in right.items()
    ]
    return [*lines, f"Chosen on valid: {max(right, key=lambda kind: right[kind][valid].sum())}"]


def run(job: Job, tools: trees.Tools) -> str:
    t = tables.load(job.tables)
    lines = reference(t, tools)
    # Rows that lack byte counts still teach the rest, but only whole ones stand for real files.
    train, test = (t.splits == "train") & ~np.isnan(t.raw[:, 0]), (t.splits == "test") & t.whole()
    model = boost(t, tools, t.raw, train)
    features = set()

    def confidence(folder: Path) -> NDArray[np.float64]:
        found = native32(tools.weir, folder, t.vocabulary, LEAST_INSTRUCTIONS, "--family")
        features.add(found[0].features)
        return np.asarray(trees.scores(model, matrix(found)).max(axis=1))

    threshold = max([LOWEST, *(thresholds.exceeded_by(confidence(folder), MISNAMED) for folder in job.calibrate)])
    scores = trees.scores(model, t.raw[test])
    right, named = scores.argmax(axis=1) == t.labels[test], scores.max(axis=1) >= threshold
    lines += [
        f"Raw columns, boosting, test rows that have them all: {share(right)}",
        f"At the threshold of {threshold:.3f}: {share(named)} named, {share(right[named])} of them rightly",
    ]
    rates = [bundle.Rate("BIG 2015 test rows, named rightly", 0, 0, int((right & named).sum()), len(right))]
    for label, family in enumerate(t.families):
        lines.append(f"  {family}: {share((right & named)[t.labels[test] == label])} named rightly")
        if job.hold_out:
            log.info("fitting without %s", family)
            without = boost(t, tools, t.raw, train & (t.labels != label))
            misnamed = trees.scores(without, t.raw[t.whole() & (t.labels == label)]).max(axis=1) >= threshold
            lines[-1] += f"; left out of training, {share(misnamed)} named as another"
    for folder in job.report:
        misnamed = confidence(folder) >= threshold
        lines.append(f"{folder}: {share(misnamed)} named")
        rates.append(bundle.Rate(f"files of no family ({folder.name})", int(misnamed.sum()), len(misnamed), 0, 0))

    sources = [bundle.Source(f"BIG 2015 {f}", 0, int((t.labels[train] == i).sum())) for i, f in enumerate(t.families)]
    settings = {"families": t.families, "least_instructions": LEAST_INSTRUCTIONS}
    manifest = bundle.Manifest("family", job.version, features.pop(), threshold, 0, sources, rates, settings)
    bundle.write(job.out, manifest, trees.encode(model, t.vocabulary))
    return "\n".join(lines)
