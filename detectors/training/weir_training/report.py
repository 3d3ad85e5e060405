"""Measures a model on samples that it was not fitted to, and writes the figures for people."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.metrics import ConfusionMatrixDisplay, PrecisionRecallDisplay, RocCurveDisplay

from weir_training.bundle import Manifest, Rate, Source
from weir_training.corpus import Sample
from weir_training.examples import Example


@dataclass
class Scored:
    """Samples with their scores."""

    name: str
    samples: Sequence[Sample]
    scores: NDArray[np.float64]

    @classmethod
    def join(cls, name: str, parts: Sequence["Scored"]) -> "Scored":
        samples = [sample for part in parts for sample in part.samples]
        return cls(name, samples, np.concatenate([np.zeros(0), *(part.scores for part in parts)]))

    def labels(self) -> NDArray[np.bool_]:
        return np.array([sample.label for sample in self.samples], dtype=np.bool_)

    def rate(self, threshold: float) -> Rate:
        attack, alert = self.labels(), self.scores >= threshold
        counts = (alert & ~attack, ~attack, alert & attack, attack)
        return Rate(self.name, *(int(count.sum()) for count in counts))


def sources(examples: Sequence[Example]) -> list[Source]:
    counts = Counter((example.sample.source.removesuffix("+"), example.label) for example in examples)
    return [Source(name, counts[name, 0], counts[name, 1]) for name in sorted({name for name, _ in counts})]


def quality(rate: Rate) -> str:
    alerts = rate.detected + rate.false_alarms
    precision, recall = rate.detected / max(1, alerts), rate.detected / max(1, rate.attacks)
    return f"precision {precision:.4f}, recall {recall:.4f}, F1 {2 * rate.detected / max(1, alerts + rate.attacks):.4f}"


def describe(rate: Rate) -> str:
    parts = [f"{rate.false_alarms} false alarms in {rate.benign}"] if rate.benign else []
    if rate.attacks:
        parts.append(f"{rate.detected} of {rate.attacks} attacks found")
    if rate.benign and rate.attacks:
        parts.append(quality(rate))
    return f"{rate.name}: {'; '.join(parts)}"


def write(folder: Path, manifest: Manifest, test: Scored) -> None:
    """Write report.txt and, if the test samples hold both labels, three plots."""
    folder.mkdir(mode=0o750, parents=True, exist_ok=True)
    lines = [f"Threshold {manifest.threshold:.3f}, doubt floor {manifest.doubt:.3f}", "", "Rates"]
    lines += [
        f"  {describe(rate)}" for rate in [*manifest.rates, test.rate(manifest.threshold)] if rate.benign + rate.attacks
    ]
    lines += ["", "Test attacks found, by category"]
    attacks = [
        (sample.category or "none", score)
        for sample, score in zip(test.samples, test.scores, strict=True)
        if sample.label
    ]
    found = Counter(category for category, score in attacks if score >= manifest.threshold)
    lines += [
        f"  {category}: {found[category]} of {count}"
        for category, count in Counter(c for c, _ in attacks).most_common()
    ]
    lines += ["", "Training values (benign, attacks)"]
    lines += [f"  {source.name}: {source.benign}, {source.attacks}" for source in manifest.data]
    (folder / "report.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    labels = test.labels()
    if labels.all() or not labels.any():
        return
    roc, curve, matrix = (Figure(layout="constrained").add_subplot(title=test.name) for _ in range(3))
    RocCurveDisplay.from_predictions(labels, test.scores, ax=roc)
    roc.set(aspect="auto", xlim=(0, 1))
    roc.set_xscale("symlog", linthresh=1e-4)
    PrecisionRecallDisplay.from_predictions(labels, test.scores, ax=curve)
    alerts = test.scores >= manifest.threshold
    ConfusionMatrixDisplay.from_predictions(labels, alerts, display_labels=["benign", "attack"], ax=matrix)
    for name, axes in {"roc": roc, "precision-recall": curve, "confusion": matrix}.items():
        if figure := axes.get_figure(root=True):
            figure.savefig(folder / f"{name}.png")
