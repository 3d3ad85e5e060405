"""The kinds of model that are compared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from weir_training.opcodes import Matrix, Scores
from weir_training.opcodes.trees import Tools


@dataclass
class Learner:
    """steps gives the end of a pipeline, and grid the settings to search."""

    steps: Callable[[int], list[tuple[str, Any]]]
    grid: dict[str, list[Any]]


def regression() -> Any:
    return LogisticRegression(max_iter=1000)


LEARNERS = {
    "logistic": Learner(lambda _: [("model", regression())], {"model__C": [0.1, 1, 10]}),
    "knn": Learner(lambda _: [("model", KNeighborsClassifier(weights="distance"))], {"model__n_neighbors": [1, 3, 7]}),
    "svc": Learner(
        lambda seed: [
            ("smote", SMOTE(random_state=seed)),
            ("rfe", RFE(regression(), step=0.1)),
            ("model", SVC()),
        ],
        {"rfe__n_features_to_select": [0.5, 0.8], "model__C": [1, 10, 100], "model__gamma": ["scale", 0.15]},
    ),
    "forest": Learner(
        lambda seed: [("model", RandomForestClassifier(200, random_state=seed))], {"model__max_features": ["sqrt"]}
    ),
    "boosting": Learner(
        lambda seed: [("model", LGBMClassifier(n_estimators=200, random_state=seed, n_jobs=1, verbose=-1))],
        {"model__min_child_samples": [5, 20]},
    ),
}


def search(name: str, tools: Tools) -> Any:
    """An unfitted search. Scaling, SMOTE and RFE are inside it, so none of them sees a fold that it is scored on."""
    learner = LEARNERS[name]
    # Counts span many orders of magnitude.
    scaling = [("log", FunctionTransformer(np.arcsinh)), ("scale", StandardScaler())]
    folds = StratifiedKFold(3, shuffle=True, random_state=tools.seed)
    return GridSearchCV(Pipeline(scaling + learner.steps(tools.seed)), learner.grid, cv=folds, n_jobs=tools.jobs)


def scores(model: Any, x: Matrix) -> Scores:
    found = model.predict_proba(x)[:, 1] if hasattr(model, "predict_proba") else model.decision_function(x)
    return np.asarray(found, dtype=np.float64)
