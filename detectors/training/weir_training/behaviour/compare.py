"""weir-train behaviour: five classifiers on the same labelled windows."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score, average_precision_score, precision_recall_fscore_support
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from weir_training.behaviour import Floats, Labels, windows
from weir_training.behaviour.cnn import CNN

# The most windows of each label that are learnt from. The SVM's time grows with their square.
MOST_LEARNT = 5000


def register(commands: Any, shared: argparse.ArgumentParser, within: Callable[..., Callable[[str], Any]]) -> None:
    about = "compare k-NN, a forest, an SVM, a small network and a CNN on labelled usage"
    parser = commands.add_parser("behaviour", parents=[shared], help=about, description=about)
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("file", type=Path, help="a usage table or a Zeek conn.log, with a column named label")
    add("--home-net", metavar="NETWORKS", help="the hosts of a conn.log to use (default: the private IPv4 ones)")
    add("--test-share", type=within(0.05, 0.95), default=0.4, help="the later share of each host's rows to test on")


def classifiers(measures: int, seed: int, jobs: int, learnt: int) -> dict[str, Any]:
    return {
        "k-NN": KNeighborsClassifier(min(5, learnt), n_jobs=jobs),
        "random forest": RandomForestClassifier(100, min_samples_leaf=2, random_state=seed, n_jobs=jobs),
        "SVM": SVC(),
        "small network": MLPClassifier((32,), alpha=0.1, tol=1e-3, max_iter=1000, random_state=seed),
        "CNN": CNN(windows.STEPS, measures, seed),
    }


def margins(model: Any, flat: Floats) -> Floats:
    """Return scores that are above 0 where the model says anomalous."""
    if hasattr(model, "decision_function"):
        return np.asarray(model.decision_function(flat))
    return np.asarray(model.predict_proba(flat)[:, 1] - 0.5)


def line(name: str, labels: Labels, scores: Floats) -> str:
    found = precision_recall_fscore_support(labels, scores > 0, average="binary", zero_division=0)[:3]
    figures = accuracy_score(labels, scores > 0), *found, average_precision_score(labels, scores)
    return f"{name:15}" + "".join(f"{figure:11.3f}" for figure in figures)


def run(options: argparse.Namespace) -> str:
    flags = [f"--home-net={options.home_net}"] if options.home_net else []
    train, test = windows.split(windows.export(options.weir, options.file, flags), options.test_share)
    random = np.random.default_rng(options.seed)
    chosen = np.concatenate([random.permutation(np.flatnonzero(train.labels == kind))[:MOST_LEARNT] for kind in (0, 1)])
    learnt, tested = train.values[chosen].reshape(len(chosen), -1), test.values.reshape(len(test.values), -1)
    lines = [
        f"Learnt {len(chosen):,} windows ({train.labels[chosen].sum():,} anomalous), "
        f"and tested on {len(tested):,} later ones ({test.labels.sum():,} anomalous).\n",
        " " * 15 + "".join(f"{name:>11}" for name in ("accuracy", "precision", "recall", "F1", "avg. prec.")),
    ]
    for name, model in classifiers(train.values.shape[2], options.seed, options.jobs, len(chosen)).items():
        model.fit(learnt, train.labels[chosen])
        lines.append(line(name, test.labels, margins(model, tested)))
    return "\n".join([*lines, line("always normal", test.labels, np.zeros(len(tested)))])
