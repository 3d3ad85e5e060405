"""Writes lightgbm.json: small models fitted to random numbers, with LightGBM's own predictions."""

import json
from pathlib import Path

import lightgbm
import numpy as np

CASES: dict[str, dict[str, str | float]] = {
    "binary": {"objective": "binary", "sigmoid": 0.7},
    "zero is missing": {"objective": "cross_entropy", "zero_as_missing": True},
    "nothing is missing": {"objective": "regression", "use_missing": False},
    "multiclass": {"objective": "multiclass", "num_class": 3},
    "one against all": {"objective": "multiclassova", "num_class": 3},
    "forest": {"objective": "binary", "boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.6},
    "one leaf": {"objective": "binary", "min_data_in_leaf": 5000},
}

random = np.random.default_rng(0)
x = random.normal(size=(2000, 4)).round(1).astype(np.float32)
x[:, 3] = random.integers(0, 40, len(x))
signal = x[:, 0] - x[:, 1] + 2 * (x[:, 2] == 0) + 2 * (x[:, 3] % 3 == 0)
x[(random.random(len(x)) < 0.3) & (signal > 1), 1] = np.nan
inputs = x[:40].copy()
inputs[:6, 3] = [np.nan, -1, -0.5, 39.5, 64, 1e9]
inputs[6:9, :3] = [[np.nan], [0], [-1e30]]

cases = {}
for name, settings in CASES.items():
    labels = np.digitize(signal, [0, 2] if "num_class" in settings else [1])
    rows = lightgbm.Dataset(x, labels, categorical_feature=[3])
    model = lightgbm.train({"num_leaves": 8, "verbose": -1, **settings}, rows, 2)
    cases[name] = {
        "model": "".join(model.model_to_string().partition("end of trees")[:2]),
        "scores": np.ravel(np.asarray(model.predict(inputs))).tolist(),
    }
text = json.dumps({"inputs": [" ".join(map(str, row)) for row in inputs], "cases": cases})
Path(__file__).with_name("lightgbm.json").write_text(text + "\n")
