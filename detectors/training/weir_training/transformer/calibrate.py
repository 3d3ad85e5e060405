"""Calibrates a bundle against one forest. It needs neither torch nor the teacher."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from weir_training import bundle, report, thresholds
from weir_training.corpus import Corpus, Sample, TrainingError, distinct
from weir_training.train import calibration_samples, select
from weir_training.transformer import Floats, Tokens, cascade, tokens

FEATURES = "bpe-1"
# Few benign requests are doubtful, so the budget alone would set the threshold too low for other sites. It is at least
# the score of a value at the forest's own threshold to which the transformer gives this logit.
LEAST_AGREEMENT = 1.0


@dataclass
class Model:
    """A trained transformer: all of a bundle that does not depend on the forest."""

    graph: bytes
    tokenizer: Tokenizer
    base: str
    data: list[bundle.Source]

    @classmethod
    def read(cls, folder: Path) -> "Model":
        manifest = json.loads((folder / "manifest.json").read_bytes())
        if manifest["features"] != FEATURES:
            raise TrainingError(f"{folder} is not a transformer bundle of this version")
        return cls(
            (folder / "model.onnx").read_bytes(),
            Tokenizer.from_file(str(folder / "tokenizer.json")),
            manifest["settings"]["base"],
            [bundle.Source(**source) for source in manifest["data"]],
        )

    def logits(self, sequences: Sequence[Tokens]) -> Floats:
        """Run the graph as the plugin does, one value at a time."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(self.graph, options)
        return np.array([session.run(None, {"tokens": np.array([ids])})[0][0] for ids in sequences], dtype=np.float64)

    def review(self, samples: Sequence[Sample], floor: float) -> cascade.Logits:
        """Return the logits of the values that the plugin would review."""
        values = [value for value in distinct(samples) if value.score >= floor]
        encoded = zip(values, tokens.encode(self.tokenizer, [value.text for value in values]), strict=True)
        fitting = {value: ids for value, ids in encoded if len(ids) <= tokens.MAX_TOKENS}
        return dict(zip(fitting, self.logits(list(fitting.values())).tolist(), strict=True))


@dataclass
class Calibration:
    """Samples scored by the forest that a bundle is to work with."""

    corpora: Sequence[Corpus]  # Their valid splits calibrate, and their test splits are reported.
    extra: Sequence[Corpus]  # These only help to set the threshold.
    budget: float


def write(folder: Path, model: Model, calibration: Calibration) -> bundle.Manifest:
    """Write the calibrated bundle, and its report in the folder report inside it."""
    corpora = calibration.corpora
    forest, benign = corpora[0], calibration_samples(corpora, calibration.extra)
    # Recorded requests stand for benign traffic where there are any: doubtful values in benign lists are often attacks.
    fitted = [*calibration_samples(corpora, []), *(sample for sample in select(corpora, "valid") if sample.label)]
    logits = model.review([*fitted, *benign, *select(corpora, "test")], forest.doubt or forest.threshold)
    joint = cascade.Cascade.fit(fitted, logits)

    def scored(name: str, samples: Sequence[Sample]) -> report.Scored:
        return report.Scored(name, samples, joint.scores(samples, logits, forest.threshold))

    quiet = scored("benign samples that set the threshold", benign)
    lowest = round(float(joint.join([forest.threshold], [LEAST_AGREEMENT])[0]), 3)
    threshold = max(lowest, thresholds.exceeded_by(quiet.scores, calibration.budget * thresholds.MARGIN))
    tests = [scored(f"{corpus.name}, test", select([corpus], "test")) for corpus in corpora]
    manifest = bundle.Manifest(
        detector="codebert",
        version="1",
        features=FEATURES,
        threshold=threshold,
        data=model.data,
        rates=[part.rate(threshold) for part in [quiet, *tests] if part.samples],
        settings={"base": model.base, "forest": forest.model, **asdict(joint)},
    )
    files = {
        "model.onnx": model.graph,
        "vocabulary.json": tokens.vocabulary(model.tokenizer),
        "tokenizer.json": model.tokenizer.to_str().encode(),
    }
    bundle.write(folder, manifest, files)
    report.write(folder / "report", manifest, report.Scored.join("all test samples", tests))
    return manifest
