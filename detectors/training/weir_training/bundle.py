"""Writes model bundles, which the Go package detectors/bundle reads."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

FORMAT = 1


@dataclass
class Source:
    """The training values from one origin."""

    name: str
    benign: int
    attacks: int


@dataclass
class Rate:
    """What the model did at its threshold on data that it was not fitted to."""

    name: str
    false_alarms: int
    benign: int
    detected: int
    attacks: int


@dataclass
class Manifest:
    detector: str
    version: str
    features: str
    threshold: float
    doubt: float = 0
    data: list[Source] = field(default_factory=list)
    rates: list[Rate] = field(default_factory=list)
    settings: dict[str, object] = field(default_factory=dict)


def write(folder: Path, manifest: Manifest, files: dict[str, bytes]) -> None:
    """Write the files, then the manifest that vouches for them."""
    folder.mkdir(mode=0o750, parents=True, exist_ok=True)
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    text = json.dumps({"format": FORMAT, **asdict(manifest), "files": hashes}, indent=1) + "\n"
    for name, content in {**files, "manifest.json": text.encode()}.items():
        (folder / name).touch(mode=0o640)
        (folder / name).write_bytes(content)
