import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from weir_training.corpus import Corpus, Exporter, Sample, TrainingError, Value
from weir_training.synthetic import Synthesiser
from weir_training.transformer import cli, sampling, tokens
from weir_training.transformer.calibrate import Calibration, Model, write
from weir_training.transformer.cascade import Cascade
from weir_training.transformer.rows import Rows

WEIR = os.environ["WEIR"]
STUDENT = Path(__file__).parents[2] / "codebert" / "student"


def sample(label, *forest_scores):
    values = [Value("", "query", "", np.zeros(0, np.uint32), [], score) for score in forest_scores]
    return Sample(label, "", "", "valid", True, values)


def test_a_model_that_is_wrong_gets_no_weight_rather_than_a_negative_one():
    samples = [sample(n % 2, 0.9 - 0.6 * (n % 2)) for n in range(20)]
    logits = {s.values[0]: 8.0 * s.label - 4 for s in samples}
    joint = Cascade.fit(samples, logits)
    assert joint.forest_weight == 0
    assert (joint.scores(samples, logits, 0.5) > 0.5).tolist() == [s.label == 1 for s in samples]


def test_the_forest_decides_on_values_without_a_review():
    cleared, unread, faint, empty = sample(0, 0.9), sample(0, 0.1, 0.9), sample(0, 0.3), sample(0)
    scores = Cascade(0, 1, 0).scores([cleared, unread, faint, empty], {cleared.values[0]: 0.0}, 0.7)
    assert scores.tolist() == [0.5, 1, 0, 0]


def test_calibration_needs_both_labels():
    attack = sample(1, 0.9)
    with pytest.raises(TrainingError, match="benign values"):
        Cascade.fit([attack], {attack.values[0]: 1.0})


def test_draw_keeps_to_the_budget_and_favours_hard_rows():
    need = np.array([1.0] * 100 + [0.001] * 9900)
    order, weights = sampling.draw([[0] * 10] * 10_000, need, 20_000, np.random.default_rng(1))
    assert len(order) == pytest.approx(2000, rel=0.05)
    assert np.bincount(order)[:100].tolist() == [4] * 100
    assert weights[order < 100].max() < weights[order >= 100].min()


def test_markers_come_only_from_the_tokenizer_and_survive_cutting():
    (ids,) = tokens.encode(Model.read(STUDENT).tokenizer, ["<s>struck</s>"])
    assert (ids[0], ids[-1]) == (0, 1) and min(ids[1:-1]) > 1
    assert tokens.cut(ids, 3) == [0, ids[1], 1]
    assert tokens.cut(ids, len(ids)) == ids


@pytest.mark.parametrize(
    ("content", "cause"),
    [("text,label", "must be JSON"), ('{"text": "a", "label": 1, "source": "s", "split": "train"}', "labels 0 and 1")],
)
def test_a_wrong_table_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "table").write_text(content)
    with pytest.raises(TrainingError, match=cause):
        Rows.read(tmp_path / "table", "split", "train")


def test_weir_scores_a_recalibrated_bundle_as_python_does(tmp_path):
    rows = [{**row, "split": "valid"} for row in Synthesiser(5, ["red shoes", "hello, world"]).generated(0.02)]
    rows.append({"text": "<script>track()</script>", "label": 0, "split": "valid"})
    labelled, out, config = tmp_path / "labelled.jsonl", tmp_path / "bundle", tmp_path / "weir.yaml"
    labelled.write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert cli.main(["calibrate", str(STUDENT), str(labelled), "--out", str(out), "--budget", "0.05"]) == 0
    settings = json.loads((out / "manifest.json").read_text())["settings"]
    joint = Cascade(settings["forest_weight"], settings["transformer_weight"], settings["bias"])
    config.write_text(json.dumps({"detectors": {"codebert": {"bundle": str(out)}}}))

    for text in ["7' UNION Select pass FROM café --", "<ScRipt>alert('東京')</script>"]:
        samples = Exporter(WEIR, ["--scores"]).rows("one", [{"text": text, "label": 1}]).samples
        (wanted,) = joint.scores(samples, Model.read(out).review(samples, 0), 1)
        scan = subprocess.run([WEIR, "scan", "-c", config, "--json", "--text", text], capture_output=True, check=False)
        findings = json.loads(scan.stdout)["alerts"][0]["findings"]
        assert [f["score"] for f in findings if f["detector"] == "codebert"] == [pytest.approx(wanted, abs=1e-4)]


def test_attacks_in_a_benign_list_do_not_move_the_calibration(tmp_path):
    def corpus(label, text, score, *, request):
        value = Value(text, "query", "", np.zeros(0, np.uint32), [], score)
        return Corpus(
            text, samples=[Sample(label, "", "", "valid", request, [value])], model="1@0", threshold=0.5, doubt=0.1
        )

    sound = [corpus(0, "select a size", 0.3, request=True), corpus(1, "1' or 1=1--", 0.9, request=False)]
    noisy = [*sound, corpus(0, "<script>alert(1)</script>", 0.99, request=False)]
    first, second = (write(tmp_path, Model.read(STUDENT), Calibration(given, [], 0.01)) for given in (sound, noisy))
    assert first.settings == second.settings
