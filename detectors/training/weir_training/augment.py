"""Adds model-labelled data to the training samples."""

import json
import random
from collections.abc import Sequence

from weir_training.corpus import Corpus, Exporter, Sample, distinct
from weir_training.synthetic import Row, Synthesiser

VARIANTS, CROPS, NEAR_MISSES = 14_000, 12_000, 3_000


def synthesise(exporter: Exporter, train: Sequence[Sample], seed: int, scale: float) -> Corpus:
    """Draw from the grammars, and make variants of the drawn and the given values."""
    recorded = [sample for sample in train if sample.request and not sample.label]
    benign = [value.text for value in distinct(recorded or (sample for sample in train if not sample.label))]
    maker = Synthesiser(seed, [text for text in benign if "\ufffd" not in text])
    rows = list(maker.generated(scale))
    given = [
        maker.row(sample.values[0].text, 1, sample.category, sample.source)
        for sample in train
        if sample.label and len(sample.values) == 1
    ]
    rng = random.Random(seed)
    originals: list[Row] = [row for row in rows if row["place"] not in ("path", "filename")]
    originals += rng.sample(given, min(len(given), len(rows) // 10))
    originals += [maker.row(text, 0, "benign", "recorded") for text in rng.sample(benign, min(len(benign), len(rows) // 5))]
    harmless = [row["text"] for row in originals if not row["label"] and row["text"]]
    harmless += [as_json(sample) for sample in rng.sample(recorded, min(len(recorded), len(rows) // 10))]
    rows += [
        *maker.variants(originals, round(VARIANTS * scale)),
        *maker.crops(harmless, round(CROPS * scale)),
        *maker.near_misses(rows, round(NEAR_MISSES * scale)),
    ]
    return exporter.rows("synthetic", rows)


def as_json(sample: Sample) -> str:
    """Recorded values as nested JSON text, which is met unparsed whenever a document is cut or damaged."""
    items = {value.field.rpartition(".")[2]: value.text[:40] for value in sample.values[:6]}
    inner = {"n": len(items), "on": True, "items": [items, None]}
    return json.dumps({"data": inner if len(items) % 2 else json.dumps(inner)}, separators=(",", ":"))
