"""The full-size model: CodeBERT, or any other of RoBERTa's shape."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer
from transformers import AutoTokenizer, RobertaForSequenceClassification

from weir_training.transformer import Floats, Tokens, network, sampling
from weir_training.transformer.network import Batch, Network

FROZEN_LAYERS = 3
FIRST_POSITION = 2  # RoBERTa keeps 0 and 1 for padding.
SCHEDULE = network.Schedule(learning_rate=5e-5, rows=6)


class Teacher(Network):
    """A pretrained encoder that judges a value by its first token."""

    def __init__(self, base: str) -> None:
        """Load a model and its tokenizer from a hub name or a folder."""
        super().__init__()
        torch.manual_seed(0)
        # Dropout is slow on a CPU, and few rows are seen twice.
        self.model = RobertaForSequenceClassification.from_pretrained(
            base, num_labels=1, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0
        )
        self.pretrained_tokenizer = AutoTokenizer.from_pretrained(base)
        self.tokenizer: Tokenizer = self.pretrained_tokenizer.backend_tokenizer

    def save(self, folder: Path) -> None:
        """Write a folder that can be loaded as a base."""
        self.model.save_pretrained(folder)
        self.pretrained_tokenizer.save_pretrained(folder)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        positions = torch.arange(tokens.shape[1])[None]
        return self._judge(self._read(tokens, positions, None)[:, 0])

    def packed(self, batch: Batch) -> torch.Tensor:
        return self._judge(self._read(batch.ids, batch.positions, batch.visible()).flatten(0, 1)[batch.starts])

    def _read(self, tokens: torch.Tensor, positions: torch.Tensor, visible: torch.Tensor | None) -> torch.Tensor:
        states: torch.Tensor = self.model.roberta(
            input_ids=tokens,
            position_ids=positions + FIRST_POSITION,
            token_type_ids=torch.zeros_like(tokens),
            attention_mask=visible,
        ).last_hidden_state
        return states

    def _judge(self, first_states: torch.Tensor) -> torch.Tensor:
        with torch.autocast(first_states.device.type, enabled=False):
            logits: torch.Tensor = self.model.classifier(first_states[:, None].float())
        return logits[:, 0]

    def fine_tune(self, sequences: Sequence[Tokens], labels: Floats, need: Floats, budget: int, work: Path) -> None:
        """Train on about budget tokens. See sampling.draw for need."""
        order, weights = sampling.draw(sequences, need, budget, np.random.default_rng(0))
        self.model.roberta.embeddings.requires_grad_(requires_grad=False)
        self.model.roberta.encoder.layer[:FROZEN_LAYERS].requires_grad_(requires_grad=False)
        network.fit(self, [sequences[i] for i in order], labels[order], weights, SCHEDULE, work / "teacher.checkpoint")
