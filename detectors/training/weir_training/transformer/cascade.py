"""Joins the forest's score and the transformer's logit into one score."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from weir_training.corpus import Sample, TrainingError, Value
from weir_training.transformer import Floats

# Keeps the logit of a unanimous forest finite. The plugin uses the same bound.
CERTAINTY = 1e-4
# Held-out attacks resemble the training set, so either model separates them nearly alone. This
# penalty spreads the weight over both, which is what helps on attacks of other origins.
PENALTY = 0.01

Logits = Mapping[Value, float]
"""The transformer's logit for each value that it reviews."""


def _opinions(forest_scores: Sequence[float], logits: Iterable[float]) -> Floats:
    return np.column_stack([logit(np.clip(forest_scores, CERTAINTY, 1 - CERTAINTY)), list(logits)])


@dataclass
class Cascade:
    """A logistic regression over the logits of both models."""

    forest_weight: float
    transformer_weight: float
    bias: float

    @classmethod
    def fit(cls, samples: Sequence[Sample], logits: Logits) -> "Cascade":
        """Fit to the reviewed values of benign samples and the most suspicious one of each attack.

        Both labels weigh the same, so a score is a probability given even odds among doubtful values.
        """
        labelled: dict[Value, int] = {}
        for sample in samples:
            reviewed = sorted((value for value in sample.values if value in logits), key=lambda value: value.score)
            labelled |= dict.fromkeys(reviewed[-1:] if sample.label else reviewed, sample.label)
        labels = np.array(list(labelled.values()))
        if len(set(labels)) < 2:
            raise TrainingError("calibration needs held-out attacks, and benign values that the forest doubts")
        x = _opinions([value.score for value in labelled], (logits[value] for value in labelled))
        signs, weights, spread = 2 * labels - 1, 0.5 / np.bincount(labels)[labels], x.std(axis=0)

        def loss(p: Floats) -> float:
            wrong = np.logaddexp(0, -signs * (x @ p[:2] + p[2]))
            return float(weights @ wrong + PENALTY * np.sum((p[:2] * spread) ** 2))

        # More suspicion from either model must never lower the score.
        best = minimize(loss, np.zeros(3), bounds=[(0, None), (0, None), (None, None)])
        return cls(*best.x.round(5).tolist())

    def join(self, forest_scores: Sequence[float], logits: Iterable[float]) -> Floats:
        """Return the score of each pair of opinions."""
        weights = [self.forest_weight, self.transformer_weight]
        return np.asarray(expit(_opinions(forest_scores, logits) @ weights + self.bias))

    def scores(self, samples: Sequence[Sample], logits: Logits, forest_threshold: float) -> Floats:
        """Return each sample's highest score. A value without a review counts as 1 or 0, as the forest decides."""
        score = dict(zip(logits, self.join([value.score for value in logits], logits.values()), strict=True))
        return np.array(
            [max((score.get(v, float(v.score >= forest_threshold)) for v in s.values), default=0.0) for s in samples]
        )
