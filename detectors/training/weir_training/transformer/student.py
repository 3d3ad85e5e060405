"""The small transformer that ships inside weir."""

from collections.abc import Sequence

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from torch import nn

from weir_training.transformer.network import ROW_TOKENS, Batch, Network

VOCABULARY = 4096
WIDTH = 160
LAYERS = 3
# Each head favours the token at an offset, less so by a slope for each step away from it. With
# no absolute positions, an attack looks the same wherever in a value it stands.
HEAD_OFFSETS = (-1.0, 1.0, -2.0, 2.0, 0.0)
HEAD_SLOPES = (2.0, 2.0, 0.5, 0.5, 0.03)


def learn_vocabulary(texts: Sequence[str]) -> Tokenizer:
    """Learn a byte-level BPE like the teacher's, but small and blind to the case of ASCII."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Replace(chr(c), chr(c).lower()) for c in range(ord("A"), ord("Z") + 1)]
    )
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.train_from_iterator(
        texts,
        trainers.BpeTrainer(
            vocab_size=VOCABULARY,
            special_tokens=["<s>", "</s>"],
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
            show_progress=False,
        ),
    )
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 1), ("<s>", 0))
    return tokenizer


class Layer(nn.Module):
    """Self-attention, then a feed-forward step, each normalised first."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.gather = nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, states: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        heads = self.project(states).unflatten(-1, (3 * len(HEAD_SLOPES), -1)).transpose(1, 2)
        query, key, value = heads.chunk(3, dim=1)
        # Spelled out, because the fused kernel is slower to train at this size.
        seen = (query * query.shape[-1] ** -0.5 @ key.mT + bias).softmax(-1) @ value
        states = states + self.gather(seen.transpose(1, 2).flatten(2))
        result: torch.Tensor = states + self.feed(states)
        return result


class Student(Network):
    """Judges by the strongest evidence at any token, which harmless padding cannot dilute."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        states = self._read(tokens, _nearness(tokens.shape[1]))
        logits: torch.Tensor = self.head(states.amax(dim=1))
        return logits[:, 0]

    def packed(self, batch: Batch) -> torch.Tensor:
        nearness = _nearness(ROW_TOKENS).to(batch.ids.device, torch.bfloat16)
        bias = nearness + torch.where(batch.visible(), 0, -torch.inf).to(nearness)
        states = self._read(batch.ids, bias).flatten(0, 1)
        owners = batch.owners.reshape(-1, 1).expand_as(states)
        strongest = states.new_zeros(len(batch.indexes) + 1, WIDTH).scatter_reduce(
            0, owners, states, "amax", include_self=False
        )
        logits: torch.Tensor = self.head(strongest[1:])
        return logits[:, 0]

    def _read(self, tokens: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        states = self.embedding(tokens)
        for layer in self.layers:
            states = layer(states, bias)
        result: torch.Tensor = self.norm(states)
        return result


def _nearness(length: int) -> torch.Tensor:
    places = torch.arange(length, dtype=torch.float32)
    offsets, slopes = torch.tensor([HEAD_OFFSETS, HEAD_SLOPES])[:, None, :, None, None]
    return torch.mul(-slopes, (places[None, :] - places[:, None] - offsets).abs())
