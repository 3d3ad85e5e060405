"""Fills FOLDER/{train,calibrate,report}/PROJECT with distinct PE files, and lists them in FOLDER/index.tsv.

Needs Debian's apt and makensis, pip and npm. Nothing that is fetched is installed or run.
"""

import argparse
import hashlib
import logging
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

LARGEST = 64 << 20
# Many projects ship Microsoft's runtime. It would stand in every split, so only the first keeps it.
RUNTIME = re.compile(r"(api-ms-|vcruntime|msvc[prm]|concrt|vcomp|vcamp|vccorlib|ucrtbase|mfc\d)", re.IGNORECASE)
INSTALLER = """Target {target}
SetCompressor {compressor}
RequestExecutionLevel {level}
Name "{name}"
OutFile "{out}"
InstallDir "$PROGRAMFILES\\{name}"
Page directory
Page instfiles
Section
SetOutPath $INSTDIR
File "{content}"
SectionEnd
"""
INSTALLER_KINDS = [
    {"target": "x86-unicode", "compressor": "lzma", "level": "admin"},
    {"target": "x86-ansi", "compressor": "zlib", "level": "user"},
    {"target": "x86-unicode", "compressor": "/SOLID bzip2", "level": "user"},
    {"target": "amd64-unicode", "compressor": "/SOLID lzma", "level": "admin"},
]


def run(command: list[str], folder: Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        logging.warning("left out: %s: %s", " ".join(command[-3:]), done.stderr.strip()[-160:])


def apt(lists: Path) -> list[str]:
    """apt-get with package lists of its own, which also cover 32-bit packages."""
    options = [f"Dir::State::Lists={lists}", f"Dir::Cache={lists}", "APT::Architectures::=i386"]
    return ["apt-get", *(f"-o{option}" for option in options)]


def download(kind: str, names: list[str], folder: Path, lists: Path) -> None:
    if kind == "source":
        pattern = f"?source-package(^{names[0]}$)"
        shown = subprocess.check_output(["apt-cache", *apt(lists)[1:], "show", pattern], text=True)
        portable = {entry.split()[1] for entry in shown.split("\n\n") if "\nArchitecture: all\n" in entry}
        download("deb", sorted(portable), folder, lists)
    elif kind == "deb":
        run([*apt(lists), "download", *names], folder)
    elif kind == "npm":
        run(["npm", "pack", "--ignore-scripts", *names], folder)
    else:
        for bits, python in (build.split("/") for build in names[1:]):
            platform = "win32" if bits == "32" else "win_amd64"
            wanted = ["--only-binary=:all:", f"--platform={platform}", f"--python-version={python}", names[0]]
            run([sys.executable, "-m", "pip", "download", "--no-deps", *wanted], folder)


def tar_members(archive: tarfile.TarFile) -> Iterator[tuple[str, bytes]]:
    for member in archive:
        if member.isfile() and member.size <= LARGEST and (content := archive.extractfile(member)):
            yield member.name, content.read()


def members(package: Path) -> Iterator[tuple[str, bytes]]:
    if package.suffix == ".whl":
        with zipfile.ZipFile(package) as wheel:
            for entry in wheel.infolist():
                if entry.file_size <= LARGEST and not entry.filename.endswith((".py", ".pyi", ".h", ".lib")):
                    yield entry.filename, wheel.read(entry)
    elif package.suffix == ".deb":
        with (
            subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE) as dpkg,
            tarfile.open(fileobj=dpkg.stdout, mode="r|") as archive,
        ):
            yield from tar_members(archive)
    else:
        with tarfile.open(package, mode="r|gz") as archive:
            yield from tar_members(archive)


def is_pe(content: bytes) -> bool:
    return content.startswith(b"MZ") and content.startswith(b"PE\0\0", int.from_bytes(content[60:64], "little"))


class Collection:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.seen: set[str] = set()
        (root / "index.tsv").write_text("sha256\tsplit\tproject\tpackage\tpath\n")

    def add(self, split: str, project: str, package: str, path: str, content: bytes) -> None:
        name = PurePosixPath(path).name
        if not is_pe(content) or (split != "train" and RUNTIME.match(name)):
            return
        if (digest := hashlib.sha256(content).hexdigest()) in self.seen:
            return
        self.seen.add(digest)
        folder = self.root / split / project
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{digest[:12]}-{name}").write_bytes(content)
        with (self.root / "index.tsv").open("a") as index:
            print(digest, split, project, package, path, sep="\t", file=index)

    def add_installers(self, scratch: Path) -> None:
        """Wrap one file of each project. All share Debian's NSIS stubs, so no split is new to those."""
        for number, folder in enumerate(sorted(self.root.glob("*/*/"))):
            if content := next((file for file in sorted(folder.iterdir()) if file.stat().st_size < 1 << 20), None):
                out = scratch / f"{folder.name}-setup.exe"
                kind = INSTALLER_KINDS[number % len(INSTALLER_KINDS)]
                (scratch / "setup.nsi").write_text(INSTALLER.format(name=folder.name, out=out, content=content, **kind))
                subprocess.run(["makensis", "-V1", scratch / "setup.nsi"], check=True)
                self.add(folder.parent.name, folder.name, "makensis", out.name, out.read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    root = parser.parse_args().folder.resolve()
    root.mkdir(parents=True, exist_ok=True)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    collection = Collection(root)
    lines = Path(__file__).with_name("packages.txt").read_text().splitlines()
    with tempfile.TemporaryDirectory() as scratch:
        lists = Path(scratch)
        (lists / "partial").mkdir()
        run([*apt(lists), "update"], lists)
        for split, project, kind, *names in (line.split() for line in lines if not line.startswith("#")):
            with tempfile.TemporaryDirectory() as downloads:
                download(kind, names, Path(downloads), lists)
                for package in sorted(Path(downloads).iterdir()):
                    for path, content in members(package):
                        collection.add(split, project, package.name, path, content)
            logging.info("%s %s: %d files so far", split, project, len(collection.seen))
        collection.add_installers(lists)


if __name__ == "__main__":
    main()
