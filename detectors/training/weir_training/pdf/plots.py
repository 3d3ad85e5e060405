"""ROC, precision-recall, cumulative gains and lift, with a line for each model."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_auc_score, roc_curve

from weir_training.opcodes import Labels, Scores


def gains(labels: Labels, scores: Scores) -> tuple[Scores, Scores]:
    """The share of files reviewed, highest score first, and the share of the malicious ones found. Ties go together."""
    false_alarms, found, _ = roc_curve(labels, scores, drop_intermediate=False)
    share = float(labels.mean())
    return share * found + (1 - share) * false_alarms, found


def write(folder: Path, title: str, labels: Labels, models: Mapping[str, Scores]) -> None:
    def chart(name: str, x: str, y: str) -> Axes:
        return Figure(layout="constrained").add_subplot(title=f"{name}: {title}", xlabel=x, ylabel=y)

    reviewed_label = "Share of files reviewed, highest score first"
    roc = chart("ROC", "False-positive rate", "Recall")
    curve = chart("Precision and recall", "Recall", "Precision")
    gain = chart("Cumulative gains", reviewed_label, "Share of malicious files found")
    lift = chart("Lift", reviewed_label, "Times as many found as by chance")
    for name, scores in models.items():
        false_alarms, recall, _ = roc_curve(labels, scores)
        roc.plot(false_alarms, recall, label=f"{name} (AUC {roc_auc_score(labels, scores):.4f})")
        precision, recall, _ = precision_recall_curve(labels, scores)
        curve.step(recall, precision, where="post", label=f"{name} (AP {average_precision_score(labels, scores):.4f})")
        reviewed, found = gains(labels, scores)
        gain.plot(reviewed, found, label=name)
        lift.plot(reviewed[1:], found[1:] / reviewed[1:], label=name)
    for axes, start in ((gain, 0), (lift, 1)):
        axes.plot([0, 1], [start, 1], color="grey", linestyle=":", label="chance")
    roc.set_xscale("symlog", linthresh=1e-3)
    roc.set_xlim(0, 1)
    folder.mkdir(mode=0o750, parents=True, exist_ok=True)
    for name, axes in {"roc": roc, "precision-recall": curve, "gains": gain, "lift": lift}.items():
        axes.grid(alpha=0.3)
        axes.legend()
        if figure := axes.get_figure(root=True):
            figure.savefig(folder / f"{name}.png")
