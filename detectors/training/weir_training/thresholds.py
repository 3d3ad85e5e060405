"""Turns false-alarm budgets into scores."""

import math

import numpy as np
from numpy.typing import NDArray

from weir_training.trees import DISMISSAL

# A few thousand requests say little about the rare values of other sites, so only
# this part of the budget is spent on them, and a threshold never falls below LOWEST.
MARGIN = 0.5
LOWEST = 0.55
# The share of distinct benign values that may go on to a slower model.
DOUBTFUL = 0.003


def exceeded_by(scores: NDArray[np.float64], share: float) -> float:
    """The lowest multiple of 0.001 that no more than the given share of the scores reach."""
    if not scores.size:
        return 0
    first_refused = float(np.sort(scores)[::-1][min(int(share * scores.size), scores.size - 1)])
    return min(1, (math.floor(first_refused * 1000) + 1) / 1000)


def alert_threshold(benign_samples: NDArray[np.float64], budget: float) -> float:
    return max(LOWEST, exceeded_by(benign_samples, budget * MARGIN))


def doubt_floor(benign_values: NDArray[np.float64], threshold: float) -> float:
    return min(threshold, max(2 * DISMISSAL, exceeded_by(benign_values, DOUBTFUL)))
