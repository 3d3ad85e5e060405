"""A convolutional network over time, small enough for NumPy."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

from weir_training.behaviour import Floats, Labels

FILTERS, WIDTH = 16, 3
BATCHES, BATCH_SIZE, RATE = 1500, 64, 0.003


class CNN:
    """One layer of filters with ReLU, and a logistic unit over every place of every filter."""

    def __init__(self, steps: int, measures: int, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.steps = steps
        inputs, places = measures * WIDTH, steps - WIDTH + 1
        self.weights: list[Floats] = [
            self.random.normal(0, inputs**-0.5, (inputs, FILTERS)),
            np.zeros(FILTERS),
            self.random.normal(0, (places * FILTERS) ** -0.5, (places, FILTERS)),
            np.zeros(1),
        ]

    def forward(self, flat: Floats) -> tuple[Floats, Floats, Floats]:
        """Take a window in each row. Return its patches, the filters' outputs and its log-odds."""
        filters, biases, readout, offset = self.weights
        patches = sliding_window_view(flat.reshape(len(flat), self.steps, -1), WIDTH, axis=1)
        patches = patches.reshape(len(flat), len(readout), -1)
        hidden = np.maximum(patches @ filters + biases, 0)
        return patches, hidden, np.tensordot(hidden, readout) + offset

    def gradients(self, flat: Floats, labels: Labels) -> list[Floats]:
        """Return those of the mean cross-entropy, in the order of the weights."""
        patches, hidden, odds = self.forward(flat)
        at_odds = (expit(odds) - labels) / len(labels)
        at_hidden = at_odds[:, None, None] * self.weights[2] * (hidden > 0)
        return [
            np.tensordot(patches, at_hidden, ((0, 1), (0, 1))),
            at_hidden.sum(axis=(0, 1)),
            np.tensordot(at_odds, hidden, 1),
            at_odds.sum(keepdims=True),
        ]

    def fit(self, flat: Floats, labels: Labels) -> None:
        """Train with RMSprop."""
        squares = [np.ones_like(weights) * 1e-3 for weights in self.weights]
        for batch in range(BATCHES):
            chosen = self.random.integers(len(flat), size=BATCH_SIZE)
            gradients = self.gradients(flat[chosen], labels[chosen])
            for weights, square, gradient in zip(self.weights, squares, gradients, strict=True):
                square += 0.05 * (gradient**2 - square)
                weights -= RATE * (1 - batch / BATCHES) * gradient / (np.sqrt(square) + 1e-8)

    def decision_function(self, flat: Floats) -> Floats:
        return np.concatenate([self.forward(part)[2] for part in np.array_split(flat, len(flat) // 4096 + 1)])
