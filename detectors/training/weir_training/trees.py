"""Fits the random forest, and writes it as the Go package detectors/forest reads it."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

import lightgbm
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from weir_training.corpus import Sample, Value, distinct
from weir_training.examples import Example, labels_of, weights_of
from weir_training.naming import class_weights
from weir_training.vocabulary import Vocabulary

# As in forest.go: the first JURY trees dismiss a value whose mean score among them is under DISMISSAL.
JURY, DISMISSAL = 12, 0.06
LEAF = 0xFFFF
NODE = np.dtype([("threshold", "<f4"), ("feature", "<u2"), ("right", "<u2"), ("share", "u1")])


@dataclass(frozen=True)
class Settings:
    trees: int = 80
    terms: int = 6000
    leaves: int = 2000
    least_per_leaf: int = 2
    # The share of the features that each tree may use.
    feature_share: float = 0.15
    benign_weight: float = 2.0
    seed: int = 1
    jobs: int = 1


@dataclass
class Model:
    vocabulary: Vocabulary
    forest: lightgbm.Booster

    @classmethod
    def fit(cls, examples: Sequence[Example], settings: Settings) -> "Model":
        values = [example.value for example in examples]
        vocabulary = Vocabulary.choose(values, [example.group for example in examples], settings.terms)
        return cls(vocabulary, grow(vocabulary.matrix(values), examples, settings))

    def score_values(self, values: Sequence[Value]) -> NDArray[np.float64]:
        return score(self.forest, self.vocabulary.matrix(values)) if values else np.zeros(0)

    def score_samples(self, samples: Sequence[Sample]) -> NDArray[np.float64]:
        """A sample scores as its worst value does."""
        values = distinct(samples)
        scores = dict(zip(values, self.score_values(values).tolist(), strict=True))
        return np.array([max((scores[value] for value in sample.values), default=0.0) for sample in samples])

    def encode(self, examples: Sequence[Example], classes: Sequence[str]) -> dict[str, bytes]:
        """The bundle's files."""
        trees = [b"WRF1"]
        for text in self.forest.model_to_string().split("end of trees")[0].split("\nTree=")[1:]:
            lines = (line.partition("=") for line in text.splitlines())
            nodes = preorder({name: cells.split() for name, _, cells in lines})
            trees += [struct.pack("<I", len(nodes)), nodes.tobytes()]
        return {
            "vocabulary.bin": self.vocabulary.encode(),
            "forest.bin": b"".join(trees),
            "classes.bin": class_weights(self.vocabulary, examples, classes).tobytes(),
        }


def preorder(tree: dict[str, list[str]]) -> NDArray[np.void]:
    """Lay out one tree of LightGBM's text format, in which child ~n is leaf n."""
    nodes = np.zeros(2 * len(tree["leaf_value"]) - 1, dtype=NODE)
    # Each entry is a node, and the position of its parent if it is a right child.
    pending: list[tuple[int, int | None]] = [(0 if len(nodes) > 1 else ~0, None)]
    for at in range(len(nodes)):
        node, parent = pending.pop()
        if parent is not None:
            nodes["right"][parent] = at - parent
        share = min(1.0, max(0.0, float(tree["leaf_value"][~node] if node < 0 else tree["internal_value"][node])))
        if node < 0:
            nodes[at] = (share, LEAF, 0, round(share * 255))
        else:
            threshold = rounded_down(float(tree["threshold"][node]))
            nodes[at] = (threshold, int(tree["split_feature"][node]), 0, round(share * 255))
            pending += [(int(tree["right_child"][node]), at), (int(tree["left_child"][node]), None)]
    return nodes


def grow(x: sparse.csr_matrix, examples: Sequence[Example], settings: Settings) -> lightgbm.Booster:
    """Bag trees in LightGBM's random forest mode. On labels of 0 and 1, squared error splits as Gini does."""
    parameters = {
        "boosting": "rf",
        "objective": "l2",
        "bagging_fraction": 0.63,
        "bagging_freq": 1,
        "feature_fraction": settings.feature_share,
        "num_leaves": settings.leaves,
        "min_data_in_leaf": settings.least_per_leaf,
        "max_bin": 31,
        "min_data_in_bin": 1,
        "seed": settings.seed,
        "num_threads": settings.jobs,
        "deterministic": True,
        "force_row_wise": True,
        "verbose": -1,
    }
    labels = labels_of(examples)
    weights = np.where(labels, 1, settings.benign_weight) * weights_of(examples)
    return lightgbm.train(parameters, lightgbm.Dataset(x, labels, weight=weights), settings.trees)


def rounded_down(threshold: float) -> np.float32:
    """The threshold that the same 32-bit inputs are above."""
    nearest = np.float32(threshold)
    return np.nextafter(nearest, np.float32(-np.inf)) if float(nearest) > threshold else nearest


def score(forest: lightgbm.Booster, x: sparse.csr_matrix) -> NDArray[np.float64]:
    scores = np.asarray(forest.predict(x, num_iteration=JURY), dtype=np.float64)
    if (heard := np.flatnonzero(scores >= DISMISSAL)).size:
        scores[heard] = forest.predict(x[heard])
    return scores.clip(0, 1)
