"""Chooses the forest's settings under cross-validation grouped by source."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import optuna
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold

from weir_training.corpus import TrainingError
from weir_training.examples import Example, labels_of
from weir_training.synthetic import GENERATED
from weir_training.trees import Settings, grow, score
from weir_training.vocabulary import Vocabulary

FOLDS = 3
TRIAL_TREES = 12
# Only the start of the ROC curve matters to a sensor.
HIGHEST_FALSE_RATE = 0.005


def tune(examples: Sequence[Example], start: Settings, trials: int) -> Settings:
    """Return the settings that best rank the values of unseen sources. The first trial is start itself."""
    # Only given data is worth predicting. Generated data is always there to learn from, as it is in use.
    given = [example for example in examples if not example.sample.source.startswith(GENERATED)]
    given = [example for example in given if not example.sample.source.endswith("+")]
    labels, sources = labels_of(given), [example.sample.source for example in given]
    if any(len({example.sample.source for example in given if example.label == side}) < FOLDS for side in (0, 1)):
        raise TrainingError(f"tuning needs at least {FOLDS} sources of attacks and {FOLDS} of benign samples")
    folds = []
    for _, outside in StratifiedGroupKFold(FOLDS).split(labels, labels, sources):
        unseen = {sources[n] for n in outside}
        # A variant leaves with the source that it was made from.
        fitted = [example for example in examples if example.sample.source.removesuffix("+") not in unseen]
        values = [example.value for example in fitted]
        vocabulary = Vocabulary.choose(values, [example.group for example in fitted], start.terms)
        folds.append((vocabulary.matrix(values), fitted, vocabulary.matrix([given[n].value for n in outside]), outside))

    def objective(trial: optuna.Trial) -> float:
        settings = replace(
            start,
            trees=TRIAL_TREES,
            leaves=trial.suggest_int("leaves", 500, 2500, step=250),
            least_per_leaf=trial.suggest_int("least_per_leaf", 1, 4),
            feature_share=trial.suggest_float("feature_share", 0.05, 0.4, step=0.05),
            benign_weight=trial.suggest_float("benign_weight", 1, 4, step=0.5),
        )
        scores = np.zeros(len(given))
        for x, fitted, unseen, outside in folds:
            scores[outside] = score(grow(x, fitted, settings), unseen)
        return float(roc_auc_score(labels, scores, max_fpr=HIGHEST_FALSE_RATE))

    sampler = optuna.samplers.TPESampler(n_startup_trials=4, seed=start.seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial(vars(start))
    study.optimize(objective, n_trials=trials)
    return replace(start, **study.best_params)
