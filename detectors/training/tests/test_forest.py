import json
import os
import random
from dataclasses import replace

import numpy as np
import pytest

from weir_training import augment, bundle, cli, thresholds, tuning
from weir_training.corpus import Exporter, TrainingError, distinct
from weir_training.examples import label_values, suspicion
from weir_training.synthetic import Synthesiser
from weir_training.synthetic.grammar import Grammar
from weir_training.trees import DISMISSAL, Model, Settings

WEIR = os.environ["WEIR"]
FILLER = ["red shoes", "/img/logo.png", "en-US,en", "hello, world", "some other words"]


@pytest.fixture(scope="module")
def rows():
    return list(Synthesiser(1, FILLER).generated(0.03))


@pytest.fixture(scope="module")
def examples(rows):
    samples = Exporter(WEIR).rows("drawn", rows).samples
    return label_values(samples, suspicion(samples, [], 1))


def save(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def test_grammars_repeat_and_cover_every_class(rows):
    assert rows == list(Synthesiser(1, FILLER).generated(0.03))
    assert rows != list(Synthesiser(2, FILLER).generated(0.03))
    assert {row["category"] for row in rows if row["label"]} == set(Exporter(WEIR).rows("one", rows[:1]).classes)
    assert not [row["text"] for row in rows if set(row["text"]) & set("«»¦␣⏎⇥␀")]


def test_grammar_notation():
    grammar = Grammar(random.Random(1), Synthesiser(1, FILLER).primitives())
    draw = grammar.sequence("«««a¦b»-»^2-2»«!¦»⏎")
    assert {draw() for _ in range(100)} == {"a-a-\n", "b-b-\n", "a-a-!\n", "b-b-!\n"}
    with pytest.raises(ValueError, match="no rule named 'misspelt'"):
        grammar.sequence("«misspelt»")


def test_go_scores_as_python_does(examples, tmp_path):
    model = Model.fit(examples, Settings(trees=20, leaves=200))
    fresh = list(Synthesiser(3, FILLER).generated(0.01))
    head = Exporter(WEIR).rows("one", fresh[:1])
    manifest = bundle.Manifest("payload", "1", head.features, 0.5)
    bundle.write(tmp_path, manifest, model.encode(examples, head.classes))
    values = distinct(Exporter(WEIR, ["--bundle", str(tmp_path)]).rows("fresh", fresh).samples)
    scores = model.score_values(values)
    assert scores.min() < DISMISSAL and scores.max() > 0.9
    np.testing.assert_allclose([value.score for value in values], scores, atol=1e-6)


def test_only_the_guilty_value_of_an_attack_is_labelled(rows):
    mixed = {"text": "page=red shoes&id=1' union select 1,version()--", "label": 1}
    mislabelled = {"text": "<script>alert(1)</script>", "label": 0}
    *train, attack, benign = Exporter(WEIR).rows("drawn", [*rows, mixed, mislabelled]).samples
    labelled = label_values([attack, benign], suspicion(train, [attack, benign], 1))
    assert [(example.value.text, example.label) for example in labelled] == [("1' union select 1,version()--", 1)]


def test_threshold_spends_half_the_budget():
    benign = np.array([0.99, 0.9, 0.8, 0.8] + [0.1] * 9996)
    assert thresholds.alert_threshold(benign, 0.0005) == 0.801
    assert thresholds.alert_threshold(benign, 0.0001) == 0.991
    assert thresholds.alert_threshold(benign, 0.01) == thresholds.LOWEST


def test_tuning_needs_sources_and_keeps_the_forest_size(examples):
    given = [replace(e, sample=replace(e.sample, source=e.sample.source.split("/")[1])) for e in examples]
    tuned = tuning.tune(given, Settings(trees=50, terms=300), trials=2)
    assert (tuned.trees, tuned.terms) == (50, 300)
    with pytest.raises(TrainingError, match="at least 3 sources"):
        tuning.tune(examples, Settings(), trials=1)


def test_excerpts_leave_out_tests(tmp_path):
    (tmp_path / "test_attacks.py").write_text("'; drop table x--" * 50)
    with pytest.raises(TrainingError, match="no text files"):
        augment.excerpts(Exporter(WEIR), tmp_path, 1)
    (tmp_path / "notes.md").write_text("a, b. " * 50)
    texts = {value.text for value in distinct(augment.excerpts(Exporter(WEIR), tmp_path, 1).samples)}
    assert texts and all(set(text) <= set("ab,. ") for text in texts)


def test_one_command_gives_a_bundle_and_a_report(rows, tmp_path, capsys):
    labelled = save(tmp_path / "site.jsonl", [{**row, "split": ""} for row in rows])
    out, table = tmp_path / "bundle", tmp_path / "values.jsonl"
    options = ["--out", str(out), "--table", str(table), "--trees", "16", "--scale", "0.02", "--budget", "0.05"]
    assert cli.main(["forest", labelled, *options]) == 0
    assert "site, test" in capsys.readouterr().out

    test = json.loads((out / "manifest.json").read_text())["rates"][-1]
    assert test["detected"] > 0.7 * test["attacks"] and test["false_alarms"] < 0.05 * test["benign"]
    assert {path.name for path in (out / "report").iterdir()} == {
        "report.txt",
        "roc.png",
        "precision-recall.png",
        "confusion.png",
    }
    assert {json.loads(line)["split"] for line in table.read_text().splitlines()} == {"train", "valid"}
    assert not [path for path in [table, *out.rglob("*")] if path.stat().st_mode & 0o007]
    judged = Exporter(WEIR, ["--bundle", str(out)]).rows("one", [{"text": "<script>alert(1)</script>", "label": 1}])
    assert judged.samples[0].values[0].score >= judged.threshold


def test_reference_scores_the_test_rows_only(rows, tmp_path, capsys):
    split = [{**row, "ref_split": "train" if n % 5 else "test"} for n, row in enumerate(rows)]
    assert cli.main(["reference", save(tmp_path / "reference.jsonl", split), "--trees", "4"]) == 0
    assert f"of {sum(row['label'] for row in rows[::5])} attacks found" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,label\n", "holds no samples"),
        ("text,label\na b,perhaps\n", 'line 2: label "perhaps"'),
        ("text,label,split\na b,0,train\n", "no benign samples to choose a threshold on"),
        ("text,label,split\na b,0,train\nc d,0,valid\n", "training needs benign samples, and attacks"),
    ],
)
def test_bad_input_gets_a_message(content, message, tmp_path, capfd):
    (tmp_path / "in.csv").write_text(content)
    assert cli.main(["forest", str(tmp_path / "in.csv"), "--out", str(tmp_path / "out"), "--scale", "0"]) == 2
    assert message in capfd.readouterr().err
    assert not (tmp_path / "out").exists()
