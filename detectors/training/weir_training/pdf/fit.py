"""Fits the boosted trees that the sensor runs, and writes their bundle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import lightgbm
import numpy as np
from sklearn.model_selection import StratifiedKFold

from weir_training import bundle, report
from weir_training.opcodes import Scores, rate, trees
from weir_training.pdf import data, plots
from weir_training.pdf.data import Rows
from weir_training.thresholds import exceeded_by

FOLDS = 5
# A budget that allows fewer false alarms than this is measured too roughly to put the threshold below even odds.
ENOUGH_ALARMS = 20
LEAF = 20
PARAMETERS = {
    "objective": "binary",
    "num_iterations": 250,
    "learning_rate": 0.06,
    "num_leaves": 40,
    "feature_fraction": 0.5,
    "max_bin": 127,
}
# A table's row shows by these that the sensor would score its file, unless the parser found them harmless.
SIGNS_OF_HARM = [
    "js",
    "javascript",
    "launch",
    "xfa",
    "embeddedfile",
    "embedded_files",
    "richmedia",
    "uri",
    "jbig2decode",
]


@dataclass
class Job:
    out: Path
    version: str = "1"
    budget: float = 0.004


def with_links(rows: Rows, seed: int) -> Rows:
    """Benign files that have no link, as they would be with a few. Small ones with links are common in traffic,
    but rare in the table and in packages, so that a model would take them all for phishing."""
    plain = rows.take(~rows.scored & (rows.y == 0))
    random = np.random.default_rng(seed)
    links = random.integers(1, 4, len(plain.y))
    added = {"uri": 2 * links, "www": random.binomial(links, 0.5)} | dict.fromkeys(
        ("obj", "endobj", "xref_length"), links
    )
    for i, column in enumerate(plain.columns):
        plain.x[:, i] += added.get(column.partition("_")[2], 0)
    return replace(plain, name=f"{rows.name}, with links added", scored=np.ones_like(plain.scored))


def fit(rows: Rows, tools: trees.Tools) -> lightgbm.Booster:
    # Benign files that the sensor never scores would only teach the model to excuse small ones. They serve
    # where there are too few others.
    useful = rows.scored | (rows.y == 1)
    if (rows.y[useful] == 0).sum() >= data.FEWEST:
        rows = rows.take(useful)
    leaf = min(LEAF, max(1, len(rows.y) // 10))
    return tools.fit(rows.x, rows.y, PARAMETERS | {"min_data_in_leaf": leaf})


def judge(model: lightgbm.Booster, rows: Rows) -> Scores:
    return trees.scores(model, rows.x) * rows.scored


def cross_validate(train: Rows, tools: trees.Tools) -> Scores:
    """Each row's score from a model that was not fitted to it."""
    scores = np.zeros(len(train.y))
    for fitted, held in StratifiedKFold(FOLDS, shuffle=True, random_state=tools.seed).split(train.x, train.y):
        scores[held] = judge(fit(train.take(fitted), tools), train.take(held))
    return scores


def encode(model: lightgbm.Booster, columns: Sequence[str]) -> bytes:
    lines = []
    for line in model.model_to_string().splitlines():
        key, _, values = line.partition("=")
        if key == "feature_names":
            line = f"{key}={' '.join(columns)}"
        elif key in ("threshold", "leaf_value"):
            digits = 8 if key == "threshold" else 5
            line = f"{key}={' '.join(f'{float(value):.{digits}g}' for value in values.split())}"
        if key in trees.READ:
            lines.append(line + "\n")
    return "".join(lines).encode()


def run(job: Job, rows: Rows, extra: Sequence[Rows], tools: trees.Tools) -> str:
    """rows has a test split and sets the threshold. extra is further files, which are only fitted to."""
    parts = [rows.take(~rows.test).distinct()]
    if extra:
        further = data.join("further files", extra).select(rows.columns)
        parts += [further, with_links(further, tools.seed)]
    train, own = data.join(rows.name, parts), len(parts[0].y)
    held = cross_validate(train, tools)
    benign = held[:own][parts[0].y == 0]
    threshold = max(exceeded_by(benign, job.budget), 0 if len(benign) * job.budget >= ENOUGH_ALARMS else 0.5)
    model = fit(train, tools)

    every = rows.take(rows.test)
    test = every.distinct()
    scores = judge(model, test)
    held_by_part = np.split(held, np.cumsum([len(part.y) for part in parts])[:-1])
    rates = [rate(f"{p.name}, cross-validated", p.y, s >= threshold) for p, s in zip(parts, held_by_part, strict=True)]
    rates.append(rate(f"{rows.name}, distinct test rows", test.y, scores >= threshold))
    if len(every.y) > len(test.y):
        rates.append(rate(f"{rows.name}, all test rows", every.y, judge(model, every) >= threshold))
    if "parsed_can_harm" not in rows.columns:
        signs = [name for name in rows.columns if name.partition("_")[2] in SIGNS_OF_HARM]
        flagged = (scores >= threshold) & (test.select(signs).x > 0).any(axis=1)
        rates.append(
            rate(f"{rows.name}, distinct test rows, if only those with active keywords can alert", test.y, flagged)
        )

    sources = [bundle.Source(part.name, int((part.y == 0).sum()), int(part.y.sum())) for part in parts]
    manifest = bundle.Manifest("pdf", job.version, data.FEATURES, threshold, data=sources, rates=rates)
    bundle.write(job.out, manifest, {"model.txt": encode(model, rows.columns)})
    plots.write(job.out / "report", f"{rows.name}, distinct test rows", test.y, {"boosting": scores})
    return "\n  ".join([f"{job.out}: threshold {threshold:.3f}", *map(report.describe, rates)])
