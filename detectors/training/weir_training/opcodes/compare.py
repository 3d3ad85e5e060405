"""Compares kinds of model over sets of n-grams of a user's files, and writes the best trees as a bundle."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import lightgbm
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from weir_training import bundle, report, thresholds
from weir_training.corpus import TrainingError
from weir_training.opcodes import Matrix, Scores, folders, rate, trees
from weir_training.opcodes.export import GramSet, Vocabulary, matrix, programs, survey

log = logging.getLogger(__name__)

# Files of each label whose commonest n-grams make the vocabulary.
SURVEYED = 100
BINARY = {"objective": "binary", "is_unbalance": True, "min_data_in_leaf": 2, "min_data_in_bin": 1}
BAGGING = {"boosting": "rf", "bagging_fraction": 0.63, "bagging_freq": 1}
TREES: dict[str, dict[str, object]] = {
    "tree": {**BINARY, "num_iterations": 1, "learning_rate": 1, "num_leaves": 255},
    "forest": {**BINARY, **BAGGING, "num_iterations": 100, "num_leaves": 255, "feature_fraction": 0.1},
    "boosting": {**BINARY, "num_iterations": 100, "num_leaves": 15, "feature_fraction": 0.1},
}


def others() -> dict[str, BaseEstimator]:
    def scaled(model: BaseEstimator) -> BaseEstimator:
        return make_pipeline(FunctionTransformer(np.sqrt), StandardScaler(), model)

    return {
        "naive Bayes": MultinomialNB(alpha=1e-3, fit_prior=False),
        "linear SVM": scaled(SVC(kernel="linear", class_weight="balanced")),
        "RBF SVM": scaled(SVC(C=10, class_weight="balanced")),
        "k-NN": scaled(KNeighborsClassifier(3)),
    }


@dataclass(frozen=True)
class Job:
    benign: Path
    malicious: Path
    out: Path
    method: str = "sweep"
    grams: int = 1000
    budget: float = 0.001
    version: str = "1"


@dataclass
class Result:
    """One kind of model on one set of n-grams. Accuracies are the mean of the two labels'."""

    kind: str
    grams: GramSet
    valid: float
    test: float
    # The rest is for trees alone.
    model: lightgbm.Booster | None = None
    scores: Scores | None = None
    loss: float = np.inf

    def __str__(self) -> str:
        return f"{self.kind} on {self.grams}, {self.valid:.2%} in validation and {self.test:.2%} in the test"


def choose_grams(job: Job, tools: trees.Tools, samples: folders.Samples) -> list[GramSet]:
    """Take the n-grams that are among the commonest in most training files, the two labels weighing the same."""
    spread: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for label in (0, 1):
        rows = np.flatnonzero((samples.splits == "train") & (samples.labels == label))
        paths = [samples.paths[row] for row in np.random.default_rng(tools.seed).permutation(rows)[:SURVEYED]]
        for program in programs(tools.weir, paths, "--method", job.method, "--top", str(job.grams)):
            for name, tally in program.grams.items():
                for gram in tally["counts"]:
                    spread[name][gram] += 1 / len(paths)
    sets = []
    for name, shares in spread.items():
        unit, n = name.split("-")
        counted = GramSet(unit, int(n), sorted(shares, key=shares.__getitem__, reverse=True)[: job.grams], False)
        sets += [counted, replace(counted, frequencies=True)]
    return sets


def contest(tools: trees.Tools, samples: folders.Samples, grams: GramSet, x: Matrix) -> Iterator[Result]:
    y, (train, valid, test) = samples.labels, (samples.splits == name for name in ("train", "valid", "test"))

    def result(kind: str, scores: Scores) -> Result:
        return Result(kind, grams, *(balanced_accuracy_score(y[rows], scores[rows] >= 0.5) for rows in (valid, test)))

    for kind, estimator in others().items():
        scores = np.zeros(len(y))
        scores[~train] = estimator.fit(x[train], y[train]).predict(x[~train])
        yield result(kind, scores)
    for kind, parameters in TREES.items():
        model = tools.fit(x[train], y[train], parameters)
        scores = trees.scores(model, x)
        yield replace(result(kind, scores), model=model, scores=scores, loss=log_loss(y[valid], scores[valid]))


def tabulate(results: list[Result]) -> list[str]:
    rows: dict[str, list[str]] = {"": list(dict.fromkeys(result.kind for result in results))}
    for result in results:
        rows.setdefault(str(result.grams), []).append(f"{100 * result.valid:.1f} {100 * result.test:5.1f}")
    lines = [f"{name:24}" + "".join(f"{cell:>14}" for cell in cells) for name, cells in rows.items()]
    return ["Accuracy in percent, in validation and then in the test:", *lines]


def run(job: Job, tools: trees.Tools) -> str:
    """Write the bundle, and return the report that is also written inside it."""
    samples = folders.gather(tools.weir, [job.benign, job.malicious], job.method, tools.seed)
    sets = choose_grams(job, tools, samples)
    found = survey(tools.weir, samples.paths, Vocabulary(job.method, sets))
    if changed := [program.path for program in found if program.skipped]:
        raise TrainingError(f"{changed[0]!r} changed while it was being read")
    results: list[Result] = []
    blocks = np.hsplit(matrix(found), np.cumsum([len(grams.grams) for grams in sets[:-1]]))
    for grams, x in zip(sets, blocks, strict=True):
        log.info("fitting to %s", grams)
        results += contest(tools, samples, grams, x)
    ranked = sorted(results, key=lambda result: (-result.valid, result.loss))
    best = next(result for result in ranked if result.model)
    lines = [*samples.notes, "", *tabulate(results), ""]
    if ranked[0] is not best:
        lines.append(
            f"The best was {ranked[0]}. weir runs only trees on these features, so that is not the one written."
        )
    lines += [f"Written to {job.out}: {best}.", *write(job, samples, best, found[0].features)]
    (job.out / "report.txt").write_text("\n".join(lines) + "\n", errors="replace")
    return "\n".join(lines)


def write(job: Job, samples: folders.Samples, best: Result, features: str) -> list[str]:
    assert best.model is not None and best.scores is not None
    y, test = samples.labels, samples.splits == "test"
    threshold = max(0.5, thresholds.exceeded_by(best.scores[(samples.splits == "valid") & (y == 0)], job.budget))
    tested = rate("test files", y[test], best.scores[test] >= threshold)
    missed = tested.false_alarms > job.budget * tested.benign
    fitted = Counter(y[samples.splits == "train"].tolist())
    sources = [bundle.Source(job.benign.name, fitted[0], 0), bundle.Source(job.malicious.name, 0, fitted[1])]
    manifest = bundle.Manifest(
        "opcode", job.version, features, threshold, 0, sources, [tested], {"evidence_only": missed}
    )
    bundle.write(job.out, manifest, trees.encode(best.model, Vocabulary(job.method, [best.grams])))
    lines = [f"At its threshold of {threshold:.3f}, on the {report.describe(tested)}."]
    if missed:
        lines.append(f"That misses the budget of {job.budget:.2%}, so it will add evidence and raise no alert alone.")
    elif job.budget * tested.benign < 1:
        lines.append(f"So few benign files cannot show that it keeps to the budget of {job.budget:.2%}.")
    return lines
