"""Trains and runs a network with one logit, on values packed side by side.

Most values are a few tokens long. Packing them into rows of one width wastes nothing on padding
and, unlike grouping by length, keeps every batch a fair sample of both labels.
"""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from weir_training.corpus import TrainingError
from weir_training.transformer import Floats, Tokens

log = logging.getLogger(__name__)

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
ROW_TOKENS = 128
WARM_UP = 0.06
CHECKPOINT_SECONDS = 180


@dataclass(frozen=True)
class Batch:
    """Rows of tokens. The first three tensors have one entry a token."""

    ids: torch.Tensor
    positions: torch.Tensor  # Within the token's own value.
    owners: torch.Tensor  # Which value of the batch, from 1. Unused space has 0.
    starts: list[int]  # Where each value begins, counted through all rows.
    indexes: list[int]  # Which of the caller's sequences each value is.

    def visible(self) -> torch.Tensor:
        """Return the attention mask that keeps each value from seeing its neighbours."""
        return self.owners[:, None, :, None] == self.owners[:, None, None, :]


class Network(torch.nn.Module, ABC):
    """A model that gives a value the same logit alone, as it is exported, and in a batch."""

    @abstractmethod
    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """Return the logit, of shape [1], of one value of shape [1, n]."""

    @abstractmethod
    def packed(self, batch: Batch) -> torch.Tensor:
        """Return the logit of each value in the batch."""


@dataclass(frozen=True)
class Schedule:
    """How fast to learn, and from how many packed rows at each step."""

    learning_rate: float
    rows: int


def _plan(sequences: Sequence[Tokens], rows: int) -> Iterator[list[list[int]]]:
    """Yield, batch by batch and in order, the indexes of the sequences that go in each row."""
    plan: list[list[int]] = [[] for _ in range(rows)]
    room = [ROW_TOKENS] * rows
    for index, tokens in enumerate(sequences):
        if len(tokens) > max(room):
            yield plan
            plan, room = [[] for _ in range(rows)], [ROW_TOKENS] * rows
        row = next(row for row in range(rows) if room[row] >= len(tokens))
        plan[row].append(index)
        room[row] -= len(tokens)
    if any(plan):
        yield plan


def _pack(sequences: Sequence[Tokens], plan: list[list[int]]) -> Batch:
    table = np.zeros((3, len(plan), ROW_TOKENS), dtype=np.int64)
    ids, positions, owners = table
    starts, indexes = [], []
    for row, members in enumerate(plan):
        start = 0
        for index in members:
            end = start + len(sequences[index])
            starts.append(row * ROW_TOKENS + start)
            indexes.append(index)
            ids[row, start:end] = sequences[index]
            positions[row, start:end] = np.arange(end - start)
            owners[row, start:end] = len(indexes)
            start = end
    tensors = torch.from_numpy(table).to(DEVICE)
    return Batch(tensors[0], tensors[1], tensors[2], starts, indexes)


def predict(model: Network, sequences: Sequence[Tokens]) -> Floats:
    """Return the logit of each sequence, none of which is longer than ROW_TOKENS."""
    logits = np.zeros(len(sequences))
    model.to(DEVICE).train(mode=False)
    with torch.no_grad(), torch.autocast(DEVICE, torch.bfloat16):
        for plan in _plan(sequences, rows=8):
            batch = _pack(sequences, plan)
            logits[batch.indexes] = model.packed(batch).float().cpu().numpy()
    return logits


def fit(
    model: Network,
    sequences: Sequence[Tokens],
    targets: Floats,
    weights: Floats,
    schedule: Schedule,
    checkpoint: Path,
) -> None:
    """Make one pass in the given order, towards targets between 0 and 1.

    The same call after an interruption goes on from the checkpoint, which is removed at the end.
    """
    plans = list(_plan(sequences, schedule.rows))
    job = (len(sequences), len(plans))
    model.to(DEVICE).train()
    learning = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(learning, betas=(0.9, 0.98), eps=1e-6, fused=True)
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint)
        if state["job"] != job:
            raise TrainingError(f"{checkpoint} is from other data or settings: remove it")
        model.load_state_dict(state["model"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["done"]
    wanted = torch.tensor(targets, dtype=torch.float32, device=DEVICE)
    weight = torch.tensor(weights, dtype=torch.float32, device=DEVICE)
    saved, losses = time.monotonic(), []
    for step in range(done, len(plans)):
        progress = (step + 0.5) / len(plans)
        rate = schedule.learning_rate * min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
        optimiser.param_groups[0]["lr"] = rate
        batch = _pack(sequences, plans[step])
        with torch.autocast(DEVICE, torch.bfloat16):
            logits = model.packed(batch)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(
            logits.float(), wanted[batch.indexes], weight[batch.indexes]
        )
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(learning, 1.0, foreach=True)
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
        if (step + 1) % max(1, len(plans) // 50) == 0:
            log.info("step %d of %d: loss %.4f", step + 1, len(plans), np.mean(losses))
            losses.clear()
        if time.monotonic() - saved > CHECKPOINT_SECONDS:
            state = {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
            partial = checkpoint.with_suffix(".partial")
            torch.save({**state, "done": step + 1, "job": job}, partial)
            partial.replace(checkpoint)
            saved = time.monotonic()
    checkpoint.unlink(missing_ok=True)
