"""Trains the student on every label, and on the teacher's opinion of the hardest values."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit

from weir_training.transformer import Floats, Tokens, network, sampling, tokens
from weir_training.transformer.student import Student
from weir_training.transformer.teacher import Teacher

SCHEDULE = network.Schedule(learning_rate=3e-3, rows=16)
MOST_REPEATS = 20
TEACHER_SHARE = 0.5
# Each time a value is shown, it may be changed in ways that leave its label true or nearly so.
CROPPED = 0.2  # Share of benign values of which only a part is shown.
PADDED = 0.2  # Share of values with benign tokens put before or after them.
MOST_PADDING = 16
SWAPPED = 0.08  # Share of tokens swapped for others, so that the student rests on no single one.


def soft_labels(teacher: Teacher, texts: Sequence[str], labels: Floats, need: Floats, budget: int) -> Floats:
    """Blend the teacher's probability into the labels that need it most, for about budget tokens of reading.

    On the rest it would only repeat the label, at the cost of most of the run.
    """
    sequences = tokens.encode(teacher.tokenizer, texts)
    rows = np.array([row for row in np.argsort(-need) if len(sequences[row]) <= network.ROW_TOKENS])
    rows = rows[np.cumsum([len(sequences[row]) for row in rows]) <= budget]
    targets = labels.copy()
    targets[rows] += TEACHER_SHARE * (expit(network.predict(teacher, [sequences[row] for row in rows])) - labels[rows])
    return targets


def _variants(
    sequences: Sequence[Tokens], targets: Floats, order: Iterable[int], rng: np.random.Generator
) -> Iterator[Tokens]:
    bodies = [np.array(ids[1:-1], dtype=np.int64) for ids in sequences]
    stock, benign = np.concatenate(bodies), np.flatnonzero(targets < 0.1)
    for row in order:
        body = bodies[row]
        if targets[row] < 0.1 and len(body) > 4 and rng.random() < CROPPED:
            body = body[slice(*sorted(rng.choice(len(body) + 1, 2, replace=False)))]
        if rng.random() < PADDED:
            padding = bodies[rng.choice(benign)][: min(MOST_PADDING, network.ROW_TOKENS - 2 - len(body))]
            body = np.concatenate([padding, body] if rng.random() < 0.5 else [body, padding])
        body = np.where(rng.random(len(body)) < SWAPPED, stock[rng.integers(len(stock), size=len(body))], body)
        yield [sequences[row][0], *body.tolist(), sequences[row][-1]]


def distil(sequences: Sequence[Tokens], targets: Floats, need: Floats, budget: int, work: Path) -> Student:
    """Train a new student on about budget tokens."""
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    # The hardest rows include the mislabelled ones, which many repeats would teach by heart.
    order, weights = sampling.draw(sequences, np.sqrt(need), budget, rng, MOST_REPEATS)
    student, drawn = Student(), list(_variants(sequences, targets, order.tolist(), rng))
    network.fit(student, drawn, targets[order], weights, SCHEDULE, work / "student.checkpoint")
    return student
