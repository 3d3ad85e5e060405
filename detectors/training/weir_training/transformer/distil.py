"""Trains the student on every label, and on the teacher's opinion of the hardest values."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit

from weir_training.transformer import Floats, Tokens, network, sampling, tokens
from weir_training.transformer.student import Student
from weir_training.transformer.teacher import Teacher

SCHEDULE = network.Schedule(learning_rate=2e-3, rows=16)
MOST_REPEATS = 12
TEACHER_SHARE = 0.5
# Swapping some tokens for others keeps the student from resting on any one of them.
NOISE = 0.08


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


def distil(sequences: Sequence[Tokens], targets: Floats, need: Floats, budget: int, work: Path) -> Student:
    """Train a new student on about budget tokens."""
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    order, weights = sampling.draw(sequences, need, budget, rng, MOST_REPEATS)
    stock = np.concatenate([ids[1:-1] for ids in sequences])

    def disturb(ids: Tokens) -> Tokens:
        inner = np.where(rng.random(len(ids) - 2) < NOISE, rng.choice(stock, len(ids) - 2), ids[1:-1])
        return [ids[0], *inner.tolist(), ids[-1]]

    student = Student()
    drawn = [disturb(sequences[row]) for row in order]
    network.fit(student, drawn, targets[order], weights, SCHEDULE, work / "student.checkpoint")
    return student
