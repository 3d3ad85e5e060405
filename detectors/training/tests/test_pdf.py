import json
import os
import subprocess

import numpy as np
import pytest
import zstandard

from weir_training import cli
from weir_training.pdf import data, fit, plots

WEIR = os.environ["WEIR"]


def document(links, title):
    """An inert file. The two classes of these tests differ in how many links they have."""
    link = "<< /Subtype /Link /A << /S /URI /URI (https://example.com/) >> >>"
    return (
        "%PDF-1.4\n1 0 obj << /Type /Catalog /Pages 2 0 R >> endobj\n2 0 obj << /Kids [3 0 R] >> endobj\n"
        f"3 0 obj << /Type /Page /Annots [{link * links}] >> endobj\n"
        f"trailer << /Root 1 0 R /Info << /Title ({title}) >> >>\n"
    )


@pytest.fixture
def folders(tmp_path):
    for name, links in {"benign": range(1, 4), "malicious": range(10, 14)}.items():
        (tmp_path / name).mkdir()
        for i in range(30):
            for copy in "ab":
                (tmp_path / name / f"{i}{copy}.pdf").write_text(document(links[i % len(links)], "t" * (i + 1)))
        (tmp_path / name / "both.pdf").write_text(document(6, ""))
        (tmp_path / name / "notes.txt").write_text("no document")
    return ["--benign", str(tmp_path / "benign"), "--malicious", str(tmp_path / "malicious")]


def test_copies_and_files_under_both_labels_are_dropped(tmp_path, folders):
    rows = data.split(data.read_folders(WEIR, [tmp_path / "benign"], [tmp_path / "malicious"]), 1)
    assert np.bincount(rows.y).tolist() == [30, 30]
    assert rows.test.sum() == 15


def test_weir_runs_the_bundle_that_two_folders_give(tmp_path, folders):
    assert cli.main(["pdf", *folders, "--out", str(tmp_path / "bundle")]) == 0
    for name, alerts in {"benign": False, "malicious": True}.items():
        command = [WEIR, "features", "pdf", "--bundle", tmp_path / "bundle", tmp_path / name / "0a.pdf"]
        assert json.loads(subprocess.check_output(command))["alerts"] == alerts


def test_every_kind_of_model_is_compared_on_a_table(tmp_path):
    lines = ["pdfsize,js,obj,shifted,label,split"]
    lines += [
        f"{100 + i},{i % 3 == 0:d},{i % 7},0,{i % 3 == 0:d},{'test' if i % 4 == 0 else 'train'}" for i in range(80)
    ]
    (tmp_path / "t.csv.zst").write_bytes(zstandard.compress("\n".join(lines).encode()))
    assert cli.main(["pdf-compare", str(tmp_path / "t.csv.zst"), "--out", str(tmp_path / "out")]) == 0
    text = (tmp_path / "out/report.txt").read_text()
    assert "3 features" in text
    assert text.count("accuracy 100.00%") == 5
    assert {path.stem for path in tmp_path.glob("out/*.png")} == {"roc", "precision-recall", "gains", "lift"}


def test_too_few_files_are_refused(tmp_path, folders, capsys):
    for path in sorted(tmp_path.glob("malicious/*.pdf"))[5:]:
        path.unlink()
    assert cli.main(["pdf", *folders, "--out", str(tmp_path / "bundle")]) == 2
    assert "each label needs 20" in capsys.readouterr().err


def test_gains_take_ties_together():
    reviewed, found = plots.gains(np.array([1, 1, 0, 0]), np.array([0.9, 0.5, 0.5, 0.1]))
    assert reviewed.tolist() == [0, 0.25, 0.75, 1]
    assert found.tolist() == [0, 0.5, 1, 1]


def test_links_are_added_only_to_files_that_have_none():
    x = np.array([[0, 5, 9], [2, 5, 9]], np.float32)
    rows = data.Rows("a", ["rit_uri", "rit_obj", "rit_pages"], x, np.zeros(2, int), np.zeros(2, bool), x[:, 0] > 0)
    ((uri, objects, pages),) = fit.with_links(rows, 1).x
    assert (uri, pages, x[0, 0]) == (2 * (objects - 5), 9, 0)
    assert uri > 0
