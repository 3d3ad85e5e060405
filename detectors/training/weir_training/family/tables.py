"""Reads the three BIG 2015 tables, and lays out what a raw file can supply as detectors/family does."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import zstandard
from numpy.typing import NDArray

from weir_training.opcodes import Labels, Matrix
from weir_training.opcodes.export import GramSet, Vocabulary
from weir_training.opcodes.table import numbers, read

MNEMONICS, PAIRS = 80, 400
BYTES = [f"{value:02x}" for value in range(256)]
# As in features.go.
SECTIONS = [".text", ".Pav", ".data", ".bss", ".rdata"]

# IDA gives a repeated string instruction its prefix's name, so all of them count as one.
STRINGS = ["movs", "stos", "lods", "scas", "cmps", "ins", "outs"]
FROM_IDA = {"setz": "sete", "wait": "fwait", "sal": "shl", "rep": "movs", "repe": "movs", "repne": "movs"}
FROM_IDA |= {stem + size: "movs" for stem in STRINGS for size in "bwd"}
FROM_OBJDUMP = dict.fromkeys([*STRINGS, "movsd", "cmpsd"], "movs")
# weir lists the locked instruction instead.
PREFIX = "lock"


@dataclass
class Tables:
    """A row for each sample. A column is NaN where the table that supplies it lacks the sample."""

    families: list[str]
    labels: Labels
    splits: NDArray[np.str_]
    vocabulary: Vocabulary
    # What family.Vector returns.
    raw: Matrix
    # Counts of lines in IDA's listing, and the size of its dump.
    listing: Matrix

    def whole(self) -> NDArray[np.bool_]:
        """The rows that have every column, as each real file does."""
        return np.asarray(~np.isnan(self.raw).any(axis=1))


def respell(counts: Mapping[str, int], spellings: dict[str, str]) -> Counter[str]:
    respelt: Counter[str] = Counter()
    for gram, count in counts.items():
        if gram not in spellings:
            spellings[gram] = " ".join(FROM_IDA.get(word, word) for word in gram.split())
        respelt[spellings[gram]] += count
    return respelt


def commonest(samples: Iterable[Counter[str]], n: int, limit: int | None) -> list[str]:
    spread = Counter(gram for grams in samples for gram in grams)
    return [gram for gram, _ in spread.most_common() if gram.count(" ") == n - 1 and PREFIX not in gram][:limit]


def load(folder: Path) -> Tables:
    rows = read(folder / "big2015_asm_counts.csv.zst")
    dumps = {row["id"]: row for row in read(folder / "big2015_bytes.csv.zst")}
    spellings: dict[str, str] = {}
    with zstandard.open(folder / "big2015_opcode_ngrams.jsonl.zst", "rt") as lines:
        grams = {row["id"]: (row["n"], respell(row["g1"] | row["g2"], spellings)) for row in map(json.loads, lines)}
    fitted = [grams[row["id"]][1] for row in rows if row["split"] == "train" and row["id"] in grams]
    letters, pairs = commonest(fitted, 1, None), commonest(fitted, 2, PAIRS)
    sets = [GramSet("mnemonics", 1, letters[:MNEMONICS]), GramSet("mnemonics", 2, pairs), GramSet("bytes", 1, BYTES)]

    def columns(row: Mapping[str, str]) -> Matrix:
        n, counts = grams.get(row["id"], (np.nan, Counter()))
        dump = np.full(257, np.nan)
        if row["id"] in dumps:
            dump[:] = numbers([dumps[row["id"]]], [*(f"b{value}" for value in BYTES), "unknown"])[0]
        filled = dump[:256].sum()
        parts = (
            np.array([counts[gram] for gram in letters[:MNEMONICS]]) / np.maximum(1, n),
            np.array([counts[gram] for gram in pairs]) / np.maximum(1, n - 1),
            dump[:256] / np.maximum(1, filled),
            [n, filled, dump[256]],
            [row[f"seg_{name}"] != "0" for name in SECTIONS],
        )
        return np.concatenate(parts, dtype=np.float32)

    families = sorted({row["family"] for row in rows})
    return Tables(
        families,
        labels=np.array([families.index(row["family"]) for row in rows]),
        splits=np.array([row["split"] for row in rows]),
        vocabulary=Vocabulary("follow", sets, {name: name for name in letters} | FROM_OBJDUMP),
        raw=np.stack([columns(row) for row in rows]),
        listing=numbers(rows, [name for name in rows[0] if name.startswith(("seg_", "op_", "dump_"))]),
    )
