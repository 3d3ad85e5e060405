import json
import os
import subprocess

import numpy as np
import pytest
import torch
from transformers import PreTrainedTokenizerFast, RobertaConfig, RobertaModel

from weir_training.corpus import TrainingError
from weir_training.synthetic import Synthesiser
from weir_training.transformer import cli, export, network, student
from weir_training.transformer.calibrate import Model
from weir_training.transformer.teacher import Teacher

WEIR = os.environ["WEIR"]
RNG = np.random.default_rng(1)
SEQUENCES = [RNG.integers(0, 250, length).tolist() for length in [2, 128, *RNG.integers(3, 60, 40)]]


@pytest.fixture(scope="module")
def rows():
    return list(Synthesiser(1, ["red shoes", "hello, world"]).generated(0.02))


@pytest.fixture(scope="module")
def base(rows, tmp_path_factory):
    """A small untrained model of CodeBERT's kind."""
    folder = tmp_path_factory.mktemp("base")
    tokenizer = student.learn_vocabulary([row["text"] for row in rows])
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 4, "num_attention_heads": 2}
    torch.manual_seed(1)
    config = RobertaConfig(vocab_size=student.VOCABULARY, max_position_embeddings=514, initializer_range=0.2, **shape)
    RobertaModel(config).save_pretrained(folder)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("kind", ["teacher", "student"])
def test_a_value_gets_the_same_logit_packed_and_exported(base, kind):
    torch.manual_seed(1)
    model = Teacher(base) if kind == "teacher" else student.Student()
    packed = network.predict(model, SEQUENCES)
    graph = export.to_onnx(model, int8=kind == "student")
    exported = Model(graph, None, "", []).logits(SEQUENCES)
    assert np.corrcoef(packed, exported)[0, 1] > 0.99
    np.testing.assert_allclose(packed, exported, atol=0.05)
    assert b"weir_training/" not in graph


def test_an_interrupted_run_ends_as_a_whole_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr(network, "CHECKPOINT_SECONDS", -1)

    class Interrupted(student.Student):
        def packed(self, batch):
            if 20 in batch.indexes:
                raise KeyboardInterrupt
            return super().packed(batch)

    def fit(kind, sequences=SEQUENCES):
        torch.manual_seed(1)
        model, ones = kind(), np.ones(len(sequences))
        network.fit(model, sequences, ones, ones, network.Schedule(1e-3, rows=1), tmp_path / "checkpoint")
        return network.predict(model, SEQUENCES).tolist()

    whole = fit(student.Student)
    with pytest.raises(KeyboardInterrupt):
        fit(Interrupted)
    with pytest.raises(TrainingError, match="other data"):
        fit(student.Student, SEQUENCES[:9])
    assert fit(student.Student) == whole


def test_one_command_gives_two_bundles_that_weir_runs(base, rows, tmp_path):
    table, out, config = tmp_path / "table.jsonl", tmp_path / "out", tmp_path / "weir.yaml"
    split = [{**row, "split": "train" if n % 4 else "valid"} for n, row in enumerate(rows)]
    split.append({"text": "<script>track()</script>", "label": 0, "split": "valid"})
    table.write_text("".join(json.dumps(row) + "\n" for row in split))
    budgets = ["--tokens", "5000", "--soft-tokens", "2000", "--student-tokens", "200000", "--budget", "0.05"]
    assert cli.main(["train", str(table), str(table), "--base", base, "--out", str(out), *budgets]) == 0
    for name in ("student", "full"):
        config.write_text(json.dumps({"detectors": {"codebert": {"bundle": str(out / name)}}}))
        command = [WEIR, "scan", "-c", config, "--json", "--text", "1' union select pass from users--"]
        findings = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)["alerts"][0]["findings"]
        assert {finding["detector"] for finding in findings} == {"payload", "codebert"}


def test_reference_reports_on_its_own_split(base, rows, tmp_path, capsys):
    table = tmp_path / "reference.jsonl"
    tested = rows[::10]
    split = [{**row, "ref_split": "train" if n % 10 else "test"} for n, row in enumerate(rows)]
    table.write_text("".join(json.dumps(row) + "\n" for row in split))
    assert cli.main(["reference", str(table), "--base", base, "--out", str(tmp_path), "--tokens", "2000"]) == 0
    assert f"of {sum(row['label'] for row in tested)} attacks found" in capsys.readouterr().out
