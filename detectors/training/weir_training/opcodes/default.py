"""Fits the built-in opcode model to the RansomTrack table and real benign files. See docs/models/opcode.md."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from weir_training import bundle, report, thresholds
from weir_training.opcodes import COMMON, rate, table, trees
from weir_training.opcodes.export import GramSet, Program, Vocabulary, matrix, native32, survey

LEAST_INSTRUCTIONS = 500
# Compilers write none of these. A row with more than MOST_JUNK of them is of data that radare2 took for code.
JUNK = [
    "invalid",
    "outsd",
    "outsb",
    "insb",
    "insd",
    "in",
    "out",
    "arpl",
    "bound",
    "popal",
    "jo",
    "das",
    "daa",
    "aaa",
    "aas",
]
MOST_JUNK = 0.05
PARAMETERS = {
    "objective": "binary",
    "num_iterations": 100,
    "num_leaves": 8,
    "min_data_in_leaf": 10,
    "learning_rate": 0.08,
    "feature_fraction": 0.4,
}


@dataclass(frozen=True)
class Job:
    table: Path
    # Holds the folders train, calibrate and report.
    benign: Path
    out: Path
    version: str = "1"


def vocabulary(method: str) -> Vocabulary:
    return Vocabulary(method, [GramSet("mnemonics", 1, COMMON)], {name: name for name in COMMON})


def real(job: Job, tools: trees.Tools, split: str) -> list[Program]:
    """The real benign files that the model would judge."""
    return native32(tools.weir, job.benign / split, vocabulary("follow"), LEAST_INSTRUCTIONS)


def run(job: Job, tools: trees.Tools) -> str:
    rows = table.read(job.table)
    counts, junk = (table.numbers(rows, [f"op_{name}" for name in names]) for names in (COMMON, JUNK))
    total = table.numbers(rows, [name for name in rows[0] if name.startswith("op_")]).sum(axis=1)
    usable = (counts.sum(axis=1) >= LEAST_INSTRUCTIONS) & (junk.sum(axis=1) < MOST_JUNK * total)
    x = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    y, splits = np.array([int(row["label"]) for row in rows]), np.array([row["split"] for row in rows])
    train, valid, test = (usable & (splits == name) for name in ("train", "valid", "test"))
    followed = real(job, tools, "calibrate")
    fitted, calibration, reported = (
        matrix(real(job, tools, "train")),
        matrix(followed),
        matrix(real(job, tools, "report")),
    )

    lines = [f"{usable.sum()} of {len(rows)} rows look like code, {(usable & (y == 0)).sum()} of them benign."]
    swept = matrix(survey(tools.weir, [Path(program.path) for program in followed], vocabulary("sweep")))
    for name, chosen in (("all rows", splits == "train"), ("rows like code", train)):
        alone = tools.fit(x[chosen], y[chosen], PARAMETERS)
        shares = [np.mean(trees.scores(alone, files) >= 0.5) for files in (swept, calibration)]
        lines.append(
            f"Fitted to {name} alone, it flags {shares[0]:.1%} of real files swept and {shares[1]:.1%} followed."
        )

    model = tools.fit(np.vstack([x[train], fitted]), np.r_[y[train], np.zeros(len(fitted), int)], PARAMETERS)
    # The table's own benign rows must stay quiet too, or the model could pass by knowing radare2's work from weir's.
    threshold = thresholds.exceeded_by(trees.scores(model, np.vstack([calibration, x[valid & (y == 0)]])), 0)
    rates = [
        rate("RansomTrack test rows like code", y[test], trees.scores(model, x[test]) >= threshold),
        rate("real 32-bit files", np.zeros(len(reported), int), trees.scores(model, reported) >= threshold),
    ]
    sources = [
        bundle.Source("RansomTrack", *np.bincount(y[train]).tolist()),
        bundle.Source("real 32-bit files", len(fitted), 0),
    ]
    # Its recall on files that weir disassembles is unknown, whatever the rates.
    settings = {"evidence_only": True, "only_32_bit": True, "least_instructions": LEAST_INSTRUCTIONS}
    manifest = bundle.Manifest(
        "opcode", job.version, followed[0].features, threshold, 0, sources, rates, dict(settings)
    )
    bundle.write(job.out, manifest, trees.encode(model, vocabulary("follow")))
    lines.append(f"{job.out}: threshold {threshold:.3f}, set on {len(calibration)} real files")
    return "\n".join([*lines, *map(report.describe, rates)])
