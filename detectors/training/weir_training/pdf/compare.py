"""Fits each kind of model to the training rows, and scores it once on the test rows."""

import logging
from collections.abc import Sequence
from pathlib import Path

from weir_training import report
from weir_training.opcodes import rate
from weir_training.opcodes.trees import Tools
from weir_training.pdf import learners, plots
from weir_training.pdf.data import Rows


def run(rows: Rows, names: Sequence[str], out: Path, tools: Tools) -> str:
    train, test = rows.take(~rows.test).distinct(), rows.take(rows.test)
    lines = [
        f"{rows.name}: {len(rows.columns)} features, {len(train.y)} distinct training rows, {len(test.y)} test rows"
    ]
    scores = {}
    for name in names:
        logging.info("fitting %s", name)
        model = learners.search(name, tools).fit(train.x, train.y)
        scores[name], flagged = learners.scores(model, test.x), model.predict(test.x) == 1
        lines += [
            report.describe(rate(name, test.y, flagged)),
            f"  accuracy {(flagged == test.y).mean():.2%} (cross-validated {model.best_score_:.2%})",
            f"  settings {model.best_params_}",
        ]
        if elimination := model.best_estimator_.named_steps.get("rfe"):
            lines.append(f"  kept {', '.join(elimination.get_feature_names_out(rows.columns))}")
    plots.write(out, rows.name, test.y, scores)
    text = "\n".join(lines)
    (out / "report.txt").write_text(text + "\n", encoding="utf-8")
    return text
