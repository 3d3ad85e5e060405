"""Fits the linear model that names the class of an attack.

The forest's leaves cannot: a tree stops as soon as it is sure of an attack, so
"; cat /etc/passwd" and "../../etc/passwd" share a leaf.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from weir_training.examples import Example
from weir_training.vocabulary import Vocabulary, term_counts


def class_weights(vocabulary: Vocabulary, examples: Sequence[Example], classes: Sequence[str]) -> NDArray[np.float32]:
    """A weight for each term and class. A value's class is the one whose weights, over its terms, sum highest."""
    named = [example for example in examples if example.group in classes]
    present = normalize(term_counts([example.value for example in named], vocabulary.hashes).sign())
    targets = np.array([[example.group == name for name in classes] for example in named], dtype=np.float32)
    model = Ridge(alpha=1, fit_intercept=False, solver="lsqr", tol=1e-3).fit(present, targets)
    return np.asarray(model.coef_.T, dtype="<f4")
