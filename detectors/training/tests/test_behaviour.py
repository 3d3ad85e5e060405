import numpy as np
import pytest
from sklearn.metrics import log_loss

from weir_training import cli
from weir_training.behaviour import windows
from weir_training.behaviour.cnn import CNN


def test_cnn_gradients_match_finite_differences():
    random = np.random.default_rng(1)
    model, flat, labels = CNN(5, 2, seed=1), random.normal(size=(6, 10)), np.array([0, 1, 1, 0, 1, 0])
    for weights, gradient in zip(model.weights, model.gradients(flat, labels), strict=True):
        for at in list(np.ndindex(weights.shape))[::5]:
            losses = []
            for change in (1e-6, -2e-6):
                weights[at] += change
                losses.append(log_loss(labels, 1 / (1 + np.exp(-model.decision_function(flat)))))
            weights[at] += 1e-6
            assert gradient[at] == pytest.approx((losses[0] - losses[1]) / 2e-6, abs=1e-6)


def test_no_row_is_both_learnt_and_tested():
    labels = np.concatenate([np.full(50, -1), np.arange(100) % 2])
    train, test = windows.split([(np.arange(150.0)[:, None], labels)], 0.4)
    assert train.values.max() < test.values.min()
    assert (len(train.labels), len(test.labels)) == (60, 32)


def figures(printed):
    return {line[:15].strip(): float(line.split()[-2]) for line in printed.splitlines()[3:]}


def test_every_classifier_learns_a_plain_anomaly(tmp_path, capsys):
    random, labels = np.random.default_rng(2), np.arange(600) % 100 >= 75
    rows = np.column_stack([random.normal(10, 1, 600) + 15 * labels, random.normal(size=600), labels])
    np.savetxt(tmp_path / "usage.csv", rows, "%g", ";", header="cpu;battery;label", comments="")
    assert cli.main(["behaviour", str(tmp_path / "usage.csv")]) == 0
    f1 = figures(capsys.readouterr().out)
    assert f1.pop("always normal") == 0
    assert len(f1) == 5 and min(f1.values()) > 0.75, f1


def test_a_labelled_flow_log_is_cut_into_windows(tmp_path, capsys):
    lines = ["ts,id.orig_h,id.resp_h,id.resp_p,proto,orig_bytes,resp_bytes,label"]
    for window in range(200):
        sent, label = (10**8, "Malicious") if window % 40 >= 30 else (500 + window % 7, "Benign")
        lines.append(f"{1700000000 + 300 * window},10.0.0.1,192.0.2.1,443,tcp,{sent},900,{label}")
    (tmp_path / "conn.csv").write_text("\n".join(lines))
    assert cli.main(["behaviour", str(tmp_path / "conn.csv")]) == 0
    assert figures(capsys.readouterr().out)["random forest"] > 0.9


def test_a_table_without_labels_is_refused(tmp_path, capsys):
    (tmp_path / "usage.csv").write_text("cpu\n" + "1\n3\n2\n" * 20)
    assert cli.main(["behaviour", str(tmp_path / "usage.csv")]) == 2
    assert "a column named label" in capsys.readouterr().err
