"""Adds model-labelled data to the training samples."""

import json
import random
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from weir_training.corpus import Corpus, Exporter, Sample, TrainingError, distinct
from weir_training.synthetic import GENERATED, Row, Synthesiser

VARIANTS, CROPS, REWORDINGS, NEAR_MISSES = 14_000, 12_000, 20_000, 3_000
EXCERPTS = 10_000
TEXT_SUFFIXES = (".c", ".css", ".go", ".h", ".java", ".js", ".md", ".py", ".rst", ".txt", ".yaml", ".yml")
SKIPPED = re.compile(r"test|site-packages")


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
    originals += [
        maker.row(text, 0, "benign", f"{GENERATED}recorded")
        for text in rng.sample(benign, min(len(benign), len(rows) // 5))
    ]
    harmless = [row["text"] for row in originals if not row["label"] and row["text"]]
    harmless += [as_json(sample) for sample in rng.sample(recorded, min(len(recorded), len(rows) // 10))]
    # One value of each shape, or most would be the paths of scripts and images.
    shapely = list({re.sub(r"[\w-]+", "w", text): text for text in benign if len(text) < 120}.values())
    rows += [
        *maker.variants(originals, round(VARIANTS * scale)),
        *maker.crops(harmless, round(CROPS * scale)),
        *maker.rewordings(shapely, [row for row in rows if row["label"]], round(REWORDINGS * scale)),
        *maker.near_misses(rows, round(NEAR_MISSES * scale)),
    ]
    return exporter.rows("synthetic", rows)


def excerpts(exporter: Exporter, folder: Path, seed: int) -> Corpus:
    """Pieces of the documents and source code under a folder, as people paste them into forms."""
    by_suffix: defaultdict[str, list[Path]] = defaultdict(list)
    for path in sorted(folder.rglob("*")):
        # Tests are full of attack strings, and installed packages differ between machines.
        if path.suffix in TEXT_SUFFIXES and path.is_file() and not SKIPPED.search(str(path.relative_to(folder))):
            by_suffix[path.suffix].append(path)
    if not by_suffix:
        raise TrainingError(f"{folder} holds no text files ({' '.join(TEXT_SUFFIXES)})")
    rng = random.Random(seed)
    rows = []
    # The square root gives rare kinds of file a hearing.
    kinds = rng.choices(list(by_suffix.values()), [len(paths) ** 0.5 for paths in by_suffix.values()], k=EXCERPTS // 4)
    for paths in kinds:
        text = rng.choice(paths).read_text(encoding="utf-8", errors="replace")
        for start in (rng.randrange(len(text) + 1) for _ in range(4)):
            piece = text[start : start + rng.choice((30, 60, 120, 250))]
            rows.append(
                {"text": piece, "label": 0, "source": f"{GENERATED}excerpts", "split": "train", "place": "body"}
            )
    return exporter.rows("excerpts", rows)


def as_json(sample: Sample) -> str:
    """Recorded values as nested JSON text, which is met unparsed whenever a document is cut or damaged."""
    items = {value.field.rpartition(".")[2]: value.text[:40] for value in sample.values[:6]}
    inner = {"n": len(items), "on": True, "items": [items, None]}
    return json.dumps({"data": inner if len(items) % 2 else json.dumps(inner)}, separators=(",", ":"))
