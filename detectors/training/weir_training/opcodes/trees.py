"""Fits tree models with LightGBM, and writes them as the Go package detectors/opcode reads them."""

from collections.abc import Mapping
from dataclasses import dataclass

import lightgbm
import numpy as np

from weir_training.opcodes import Labels, Matrix, Scores
from weir_training.opcodes.export import Vocabulary

# The lines of LightGBM's text format that weir reads.
READ = {"tree", "num_class", "max_feature_idx", "objective", "average_output", "feature_names", "Tree", "end of trees"}
READ |= {"num_leaves", "split_feature", "threshold", "decision_type", "left_child", "right_child"}
READ |= {"leaf_value", "leaf_count"}


@dataclass(frozen=True)
class Tools:
    """What every command is told."""

    weir: str
    seed: int
    jobs: int

    def fit(self, x: Matrix, y: Labels, parameters: Mapping[str, object]) -> lightgbm.Booster:
        common = {"seed": self.seed, "num_threads": self.jobs, "deterministic": True, "force_col_wise": True}
        return lightgbm.train({**common, "max_bin": 63, "verbose": -1, **parameters}, lightgbm.Dataset(x, y))


def scores(model: lightgbm.Booster, x: Matrix) -> Scores:
    return np.asarray(model.predict(x, num_threads=1), dtype=np.float64)


def encode(model: lightgbm.Booster, vocabulary: Vocabulary) -> dict[str, bytes]:
    """The bundle's files."""
    lines = [line + "\n" for line in model.model_to_string().splitlines() if line.partition("=")[0] in READ]
    return {"vocabulary.json": vocabulary.encode(), "trees.txt": "".join(lines).encode()}
