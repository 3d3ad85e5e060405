import json
import os
import random
import struct
import subprocess

import numpy as np

from weir_training import cli
from weir_training.benign.__main__ import Collection
from weir_training.header import Rows

WEIR = os.environ["WEIR"]


def program(linker, code_size):
    """Headers alone."""
    optional = struct.pack("<HBBI", 0x10B, linker, 0, code_size).ljust(224, b"\0")
    coff = struct.pack("<4sHH12xHH", b"PE", 0x14C, 0, len(optional), 0x102)
    return (b"MZ".ljust(60, b"\0") + struct.pack("<I", 64) + coff + optional).ljust(1024, b"\0")


def test_trained_bundle_flags_in_weir_what_it_learnt(tmp_path):
    draw = random.Random(1)
    rows = [f"{n % 2},{'test' if n < 50 else 'train'},{9 if n % 2 else 14},0,{draw.randrange(999)}" for n in range(900)]
    (tmp_path / "table.csv").write_text(
        "\n".join(["label,split,MajorLinkerVersion,MinorLinkerVersion,SizeOfCode", *rows])
    )
    collection = Collection(tmp_path)
    for size, split in enumerate(["train", "calibrate", "report"]):
        collection.add(split, "project", "package", "a.exe", program(14, size))
    collection.add("report", "other", "package", "again.exe", program(14, 0))
    assert [path.name for path in (tmp_path / "report").iterdir()] == ["project"]

    out = tmp_path / "bundle"
    arguments = ["header", str(tmp_path / "table.csv"), "--benign", str(tmp_path), "--out", str(out), "--weir", WEIR]
    assert cli.main(arguments) == 0
    rate = json.loads((out / "manifest.json").read_text())["rates"][0]
    assert (rate["false_alarms"], rate["detected"], rate["attacks"]) == (0, 25, 25)

    (tmp_path / "weir.yaml").write_text("detectors: {files: {header: {bundle: bundle}, ember: {enabled: false}}}")
    (tmp_path / "suspect.exe").write_bytes(program(9, 500))
    command = [WEIR, "scan", "--json", "-c", tmp_path / "weir.yaml", tmp_path / "suspect.exe"]
    result = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    assert result["verdict"] == "found"


def test_installer_stubs_are_told_from_other_old_programs():
    columns = ["MajorLinkerVersion", "NumberOfSections", "SizeOfCode", "SizeOfUninitializedData"]
    x = np.array([[6, 5, 26112, 2048], [6, 3, 26112, 0], [6, 5, 900000, 2048]], np.float32)
    assert Rows("", columns, x, np.ones(3, bool), np.array([""] * 3)).installer_stubs().tolist() == [True, False, False]
