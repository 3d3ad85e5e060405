"""From labelled files to a forest bundle."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from weir_training import augment, bundle, report, table, thresholds, tuning
from weir_training.corpus import Corpus, Exporter, Sample, TrainingError, distinct
from weir_training.examples import Example, balance, label_values, suspicion
from weir_training.trees import Model, Settings

log = logging.getLogger(__name__)


@dataclass
class Job:
    """What to train on, and where the results go. cli.py explains each field."""

    inputs: Sequence[Path]
    out: Path
    weir: str = "weir"
    benign_capture: Sequence[Path] = ()
    benign_text: Sequence[Path] = ()
    calibrate: Sequence[Path] = ()
    scale: float = 1
    budget: float = 0.0005
    trials: int = 0
    version: str = "1"
    table: Path | None = None
    report: Path | None = None
    settings: Settings = field(default_factory=Settings)


def select(corpora: Sequence[Corpus], split: str) -> list[Sample]:
    return [sample for corpus in corpora for sample in corpus.samples if sample.split == split]


def calibration_samples(corpora: Sequence[Corpus], extra: Sequence[Corpus]) -> list[Sample]:
    """The benign samples that set the threshold: whole requests if there are any, as the budget is per request."""
    unseen = [*select(corpora, "valid"), *(sample for corpus in extra for sample in corpus.samples)]
    benign = [sample for sample in unseen if not sample.label]
    if not benign:
        raise TrainingError("no benign samples to choose a threshold on: give some the split valid, or use --calibrate")
    return [sample for sample in benign if sample.request] or benign


def check_categories(examples: Sequence[Example], classes: Sequence[str]) -> None:
    categories = {example.group for example in examples if example.label}
    if not categories & set(classes):
        raise TrainingError(f"no attack has one of the categories {', '.join(classes)}")
    if unknown := sorted(categories - set(classes)):
        log.warning("attacks of the categories %s are learnt, but do not help to name a class", unknown)


def run(job: Job) -> bundle.Manifest:
    exporter, seed = Exporter(job.weir), job.settings.seed
    corpora = [exporter.file(path) for path in job.inputs]
    corpora += [exporter.file(path, "--benign-capture") for path in job.benign_capture]
    for corpus in corpora:
        if not corpus.samples:
            raise TrainingError(f"{corpus.name} holds no samples")
    extra = [exporter.file(path) for path in job.calibrate]
    calibration = calibration_samples(corpora, extra)
    if (needed := round(1 / job.budget)) > len(calibration):
        log.warning("only %d benign samples set the threshold; showing the budget takes %d", len(calibration), needed)

    train, valid = select(corpora, "train"), select(corpora, "valid")
    if job.scale:
        train += augment.synthesise(exporter, train, seed, job.scale).samples
    for folder in job.benign_text:
        train += augment.excerpts(exporter, folder, seed).samples
    scores = suspicion(train, valid, seed)
    examples = balance(label_values(train, scores), seed)
    check_categories(examples, corpora[0].classes)
    if job.table:
        table.write(job.table, [*examples, *label_values(valid, scores)])

    settings = tuning.tune(examples, job.settings, job.trials) if job.trials else job.settings
    log.info("fitting %d values: %s", len(examples), settings)
    model = Model.fit(examples, settings)
    threshold = thresholds.alert_threshold(model.score_samples(calibration), job.budget)

    def scored(name: str, samples: Sequence[Sample]) -> report.Scored:
        return report.Scored(name, samples, model.score_samples(samples))

    tests = [scored(f"{corpus.name}, test", select([corpus], "test")) for corpus in corpora]
    measured = [scored("benign samples that set the threshold", calibration), *tests]
    manifest = bundle.Manifest(
        detector="payload",
        version=job.version,
        features=corpora[0].features,
        threshold=threshold,
        doubt=thresholds.doubt_floor(model.score_values(distinct(calibration)), threshold),
        data=report.sources(examples),
        rates=[part.rate(threshold) for part in measured if part.samples],
        settings={name: value for name, value in vars(settings).items() if name != "jobs"},
    )
    bundle.write(job.out, manifest, model.encode(examples, corpora[0].classes))
    report.write(job.report or job.out / "report", manifest, report.Scored.join("all test samples", tests))
    return manifest
