import json
import os
import random
import struct
import subprocess
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import zstandard

from weir_training import cli
from weir_training.family import tables
from weir_training.opcodes import COMMON, default, folders
from weir_training.opcodes.export import survey

WEIR = os.environ["WEIR"]
PLAIN = [b"\x50", b"\x58", b"\x8b\xc1", b"\x85\xc0", b"\x8d\x00", b"\x3b\xc1"]
SCRAMBLING = [*PLAIN, b"\x31\xc8", b"\xd1\xc0", b"\xf7\xd0"]


def program(code):
    """An inert 32-bit file with one section."""
    size = -(-len(code) // 512) * 512
    coff = struct.pack("<4sHH12xHH", b"PE", 0x14C, 1, 224, 0x102)
    optional = struct.pack("<H14xI8xIII16xII28xI128x", 0x10B, 4096, 0x400000, 4096, 512, 4096 + size, 512, 16)
    section = struct.pack("<8sIIII12xI", b".text", len(code), 4096, size, 512, 0x60000020)
    return (struct.pack("<2s58xI", b"MZ", 64) + coff + optional + section).ljust(512, b"\0") + code.ljust(size, b"\0")


def drawn(instructions, seed):
    return program(b"".join(random.Random(seed).choices(instructions, k=150)) + b"\xc3")


@pytest.fixture
def pair(tmp_path):
    for name, instructions in (("good", PLAIN), ("bad", SCRAMBLING)):
        (tmp_path / name).mkdir()
        for n in range(28):
            (tmp_path / name / f"{n}.exe").write_bytes(drawn(instructions, n))
    return tmp_path / "good", tmp_path / "bad"


def test_two_folders_give_a_bundle_that_weir_runs(pair, tmp_path, capsys):
    out, config = tmp_path / "bundle", tmp_path / "weir.yaml"
    assert cli.main(["opcodes", *map(str, pair), "--out", str(out), "--grams", "30"]) == 0
    report = capsys.readouterr().out
    assert "RBF SVM" in report and "bytes-4 frequencies" in report and "4 of 4 attacks found" in report
    config.write_text(json.dumps({"detectors": {"files": {"opcode": {"bundle": str(out)}}}}))
    for instructions, wanted in ((PLAIN, False), (SCRAMBLING, True)):
        (tmp_path / "new.exe").write_bytes(drawn(instructions, 100))
        command = [WEIR, "scan", "-c", config, "--json", tmp_path / "new.exe"]
        alerts = json.loads(subprocess.run(command, capture_output=True, check=False).stdout).get("alerts") or []
        findings = [finding for alert in alerts for finding in alert["findings"] if finding["detector"] == "opcode"]
        assert any(finding["score"] >= finding["threshold"] for finding in findings) == wanted


def test_duplicates_are_dropped_and_relatives_stay_together(pair):
    good, bad = pair
    (good / "signed.exe").write_bytes(drawn(PLAIN, 1) + b"signature")
    (bad / "SIGNED.EXE").write_bytes(drawn(SCRAMBLING, 50))
    (bad / "mislabelled.exe").write_bytes(drawn(PLAIN, 2))
    (good / "notes.txt").write_text("text")
    samples = folders.gather(WEIR, pair, "sweep", 1)
    assert np.bincount(samples.labels).tolist() == [27, 29]
    assert all(why in samples.notes[0] for why in ("not a PE file", "as another", "in the other folder"))
    splits = dict(zip(samples.paths, samples.splits, strict=True))
    assert all(splits[path] == splits[bad / path.name] for path in splits if path.parent == good)
    assert splits[bad / "SIGNED.EXE"] == splits[good / "1.exe"]


def test_any_name_and_any_spelling_of_a_folder_will_do(pair):
    good, bad = pair
    (bad / "nested").mkdir()
    odd = (bad / "3.exe").rename(bad / "nested" / os.fsdecode(b"-caf\xe9\n.exe"))
    (bad / "dangling").symlink_to("nowhere")
    samples = folders.gather(WEIR, [good, good / ".." / "bad"], "follow", 1)
    assert len(samples.paths) == 56 and odd in [path.resolve() for path in samples.paths]


def test_too_few_files_are_refused_with_the_cause(pair, tmp_path, capsys):
    assert cli.main(["opcodes", str(pair[0]), str(pair[0]), "--out", str(tmp_path / "bundle")]) == 2
    assert "28 left out (same code in the other folder)" in capsys.readouterr().err


def save_table(path, rows):
    if ".csv" in path.name:
        lines = [",".join(rows[0]), *(",".join(map(str, row.values())) for row in rows)]
    else:
        lines = map(json.dumps, rows)
    path.write_bytes(zstandard.compress("\n".join(lines).encode()))


def save_family_tables(folder, samples):
    """Each sample is its split, its family, its file, and its mnemonics as IDA lists them."""
    listings, dumps, grams = [], [], []
    for n, (split, family, file, words) in enumerate(samples):
        key = {"id": str(n), "split": split, "family": family}
        listings.append(key | {f"seg_{name}": int(name == ".text") for name in tables.SECTIONS})
        dumps.append(key | {f"b{value:02x}": file[512:].count(value) for value in range(256)} | {"unknown": 0})
        grams.append(key | {"n": len(words), "g1": Counter(words), "g2": Counter(map(" ".join, pairwise(words)))})
    for name, rows in {"asm_counts.csv": listings, "bytes.csv": dumps, "opcode_ngrams.jsonl": grams}.items():
        save_table(folder / f"big2015_{name}.zst", rows)


def test_family_columns_from_the_tables_are_those_of_a_file(tmp_path):
    # push, je, rep movsd, push, ret. The table's publisher dropped jz and retn.
    file = program(bytes.fromhex("50 74 00 f3 a5 50 c3"))
    save_family_tables(tmp_path, [("train", "F", file, ["push", "rep", "push"])])
    (tmp_path / "a.exe").write_bytes(file)
    loaded = tables.load(tmp_path)
    (exported,) = survey(WEIR, [tmp_path / "a.exe"], loaded.vocabulary, "--family")
    assert exported.columns.tolist() == loaded.raw[0].tolist()


def test_family_training_tells_plain_families_apart(pair, tmp_path, capsys):
    splits = ["train"] * 30 + ["valid", "test"]
    kinds = {"push": b"\x50", "pop": b"\x58", "inc": b"\x40"}
    save_family_tables(tmp_path, [(s, k, program(b * 60), [k] * 60) for s in splits for k, b in kinds.items()])
    out = tmp_path / "bundle"
    assert cli.main(["family", str(tmp_path), "--calibrate", str(pair[0]), "--hold-out", "--out", str(out)]) == 0
    assert "test rows that have them all: 3 of 3" in capsys.readouterr().out
    assert json.loads((out / "manifest.json").read_text())["settings"]["families"] == sorted(kinds)


def test_the_default_model_skips_junk_rows_and_is_evidence_only(tmp_path, capsys):
    for n, split in enumerate(["train", "calibrate", "report"]):
        (tmp_path / split).mkdir()
        (tmp_path / split / "a.exe").write_bytes(program(b"\x50" * (600 + n)))
    zeros = {f"op_{name}": 0 for name in [*COMMON, *default.JUNK]}
    kinds = [{"label": 0, "op_push": 600}, {"label": 1, "op_xor": 600}, {"label": 0, "op_xor": 600, "op_invalid": 99}]
    rows = [{"split": s, "label": 0} | zeros | kind for s in ["train"] * 20 + ["valid", "test"] for kind in kinds]
    table, out = tmp_path / "table.csv.zst", tmp_path / "bundle"
    save_table(table, rows)
    assert cli.main(["opcodes-default", str(table), str(tmp_path), "--out", str(out)]) == 0
    report = capsys.readouterr().out
    assert "44 of 66 rows look like code" in report and "0 false alarms in 1; 1 of 1 attacks found" in report
    assert json.loads((out / "manifest.json").read_text())["settings"]["evidence_only"]
