"""Turns labelled samples into labelled values.

A label says that a sample holds an attack, not which of its values does, and public
lists hold mistakes both ways. A linear model, too stiff to memorise, settles both.
"""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import normalize

from weir_training.corpus import Sample, TrainingError, Value, distinct
from weir_training.vocabulary import Vocabulary, term_counts

# The linear model's score below which an attack is taken for junk, and above which benign text is taken for an attack.
JUNK, MISLABELLED = 0.2, 0.8
# One scanner's output must not drown the rest.
MOST_ATTACKS_PER_SOURCE = 9000


@dataclass(slots=True)
class Example:
    value: Value
    sample: Sample
    # How many values looked the same.
    copies: int = 1

    @property
    def label(self) -> int:
        return self.sample.label

    @property
    def group(self) -> str:
        """The class of an attack, or "benign"."""
        return self.sample.category if self.label else "benign"


def unique(examples: Iterable[Example]) -> list[Example]:
    """Keep the first of the examples that look the same to the forest and agree in label."""
    first: dict[tuple[int, int], Example] = {}
    for example in examples:
        kept = first.setdefault((example.value.signature(), example.label), example)
        kept.copies += kept is not example
    return list(first.values())


def suspicion(train: Sequence[Sample], others: Sequence[Sample], seed: int) -> dict[Value, float]:
    """Score every value with a model of the training samples that need no choice of value."""
    sure = unique(Example(v, s) for s in train if not s.label or len(s.values) == 1 for v in s.values)
    labels = [example.label for example in sure]
    if len(set(labels)) < 2:
        raise TrainingError("training needs benign samples, and attacks that are a single value")
    hashes = Vocabulary.choose([example.value for example in sure], [example.group for example in sure], 20_000).hashes
    values = distinct([*train, *others])
    row = {value: n for n, value in enumerate(values)}
    x = normalize(term_counts(values, hashes).sign())
    model = SGDClassifier("log_loss", alpha=0.2 / len(sure), max_iter=12, tol=None, random_state=seed)
    model.fit(x[[row[example.value] for example in sure]], labels, sample_weight=weights_of(sure))
    return dict(zip(values, model.predict_proba(x)[:, 1].tolist(), strict=True))


def label_values(samples: Iterable[Sample], scores: dict[Value, float]) -> list[Example]:
    """Every value of a benign sample, and the most suspicious value of an attack."""
    examples = []
    for sample in samples:
        if not sample.label:
            # Recorded requests are believed however they look: they are what must not alert.
            examples += [Example(v, sample) for v in sample.values if sample.request or scores[v] < MISLABELLED]
        elif sample.values and scores[guilty := max(sample.values, key=scores.__getitem__)] >= JUNK:
            examples.append(Example(guilty, sample))
    return unique(examples)


def balance(examples: Iterable[Example], seed: int) -> list[Example]:
    kept: list[Example] = []
    attacks: defaultdict[str, list[Example]] = defaultdict(list)
    for example in examples:
        (attacks[example.sample.source] if example.label else kept).append(example)
    rng = random.Random(seed)
    for members in attacks.values():
        kept += rng.sample(members, min(len(members), MOST_ATTACKS_PER_SOURCE))
    return kept


def weights_of(examples: Sequence[Example]) -> NDArray[np.float64]:
    """A common value matters more than a rare one, though not in proportion."""
    return 1 + np.log2(np.array([example.copies for example in examples], dtype=np.float64))


def labels_of(examples: Sequence[Example]) -> NDArray[np.int64]:
    return np.array([example.label for example in examples])
