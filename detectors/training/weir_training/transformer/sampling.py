"""Spends a budget of tokens on the rows that teach most."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import cross_val_predict

from weir_training.transformer import Floats, Tokens


def difficulty(texts: Sequence[str], labels: Floats) -> Floats:
    """Rate each row above 0 and up to 1, by how wrong a linear model is about it when it is held out."""
    grams = HashingVectorizer(analyzer="char", ngram_range=(1, 3), n_features=1 << 18)
    margins = cross_val_predict(
        SGDClassifier(loss="log_loss", alpha=1e-5, random_state=0),
        grams.transform(texts),
        labels,
        cv=3,
        method="decision_function",
    )
    return np.asarray(1 / (1 + np.exp(np.clip(margins * (2 * labels - 1), -30, 30))) + 1e-3)


def draw(
    sequences: Sequence[Tokens], need: Floats, budget: int, rng: np.random.Generator, most_repeats: int = 4
) -> tuple[NDArray[np.int64], Floats]:
    """Return shuffled row numbers worth about budget tokens, and a weight for each.

    Short rows and those with a high need, which is above 0, are drawn most. The weights undo half
    of that bias, so that thinned-out easy rows still hold the boundary in place.
    """
    lengths = np.array([len(tokens) for tokens in sequences])
    priorities = np.sqrt(need / lengths)
    low, high = 0.0, most_repeats / priorities.min()
    for _ in range(60):
        scale = (low + high) / 2
        rates = np.minimum(priorities * scale, most_repeats)
        low, high = (scale, high) if rates @ lengths < budget else (low, scale)
    counts = (rates + rng.random(len(rates))).astype(np.int64)
    order = rng.permutation(np.repeat(np.arange(len(rates)), counts))
    weights = rates[order] ** -0.5
    return order, weights / weights.mean()
