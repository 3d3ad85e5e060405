"""Tokenizes as the plugin does, and hands the plugin the means to."""

import json
from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer

# The plugin leaves longer values to the forest.
MAX_TOKENS = 512


def encode(tokenizer: Tokenizer, texts: Sequence[str]) -> list[list[int]]:
    """Return all the tokens of each text, between markers."""
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True  # "<s>" in a value is HTML, not a marker.
    return [tokenizer.encode(text).ids for text in texts]


def cut(tokens: list[int], length: int) -> list[int]:
    """Return at most length tokens: the first ones, and the closing marker."""
    return tokens[:-1][: length - 1] + tokens[-1:]


def vocabulary(tokenizer: Tokenizer) -> bytes:
    """Return the tokenizer as numbers, in the form that the Go tokenizer reads."""
    model = json.loads(tokenizer.to_str())["model"]
    ids, letters = model["vocab"], _byte_letters()
    (start, end), upper, lower = encode(tokenizer, ["", "A", "a"])
    content = {
        "start": start,
        "end": end,
        "fold_case": upper == lower,
        "bytes": [ids[letter] for letter in letters],
        "merges": [[ids[left], ids[right], ids[left + right]] for left, right in model["merges"]],
    }
    return json.dumps(content, separators=(",", ":")).encode()


def write_reference(folder: Path, tokenizer: Tokenizer, texts: Sequence[str]) -> None:
    """Write the vocabulary and each text's tokens, for the Go tokenizer's test to compare itself with."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "vocabulary.json").write_bytes(vocabulary(tokenizer))
    with (folder / "tokens.jsonl").open("w") as out:
        for text, ids in zip(texts, encode(tokenizer, texts), strict=True):
            print(json.dumps({"text": text, "tokens": ids}), file=out)


def _byte_letters() -> list[str]:
    """Return how byte-level BPE spells each byte: as itself if visible, or else as the next letter from U+0100."""
    spare = map(chr, range(256, 512))
    return [char if char.isprintable() and char != " " else next(spare) for char in map(chr, range(256))]
