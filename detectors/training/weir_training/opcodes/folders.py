"""Turns two folders of PE files into distinct samples, split so that no near-duplicates are parted."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.neighbors import radius_neighbors_graph

from weir_training.corpus import TrainingError
from weir_training.opcodes import COMMON, Labels
from weir_training.opcodes.export import GramSet, Program, Vocabulary, matrix, survey

log = logging.getLogger(__name__)

LEAST_FILES = 20
# One fold is tested on, and one chooses the model and its threshold.
FOLDS = 7
# Files are near-duplicates if the shares of their common mnemonics differ by less than this in all.
NEAR = 0.02


@dataclass
class Samples:
    paths: list[Path]
    labels: Labels
    splits: NDArray[np.str_]
    notes: list[str]


def gather(weir: str, folders: Sequence[Path], method: str, seed: int) -> Samples:
    """The files of the first folder get label 0, and those of the second 1."""
    vocabulary = Vocabulary(method, [GramSet("mnemonics", 1, COMMON)])
    for folder in folders:
        if not folder.is_dir():
            raise TrainingError(f"{folder} is not a folder")
    found = [survey(weir, [folder], vocabulary) for folder in folders]
    contested = {p.code_sha256 for p in found[0]} & {p.code_sha256 for p in found[1]}
    kept: list[Program] = []
    labels, notes = [], []
    names: dict[str, list[str]] = defaultdict(list)
    for label, (folder, programs) in enumerate(zip(folders, found, strict=True)):
        distinct, note = deduplicate(programs, contested)
        notes.append(f"{folder}: {note}")
        if len(distinct) < LEAST_FILES:
            raise TrainingError(f"{notes[-1]}. Each folder needs at least {LEAST_FILES}")
        log.info(notes[-1])
        kept += distinct
        labels += [label] * len(distinct)
        for program in programs:
            names[program.code_sha256].append(str(Path(program.path).relative_to(folder.absolute())).casefold())
    y = np.array(labels)
    return Samples([Path(p.path) for p in kept], y, split(y, groups(kept, names), seed), notes)


def deduplicate(programs: Sequence[Program], contested: set[str]) -> tuple[list[Program], str]:
    distinct: dict[str, Program] = {}
    dropped: Counter[str] = Counter()
    for program in programs:
        if program.skipped:
            dropped[program.skipped] += 1
        elif program.code_sha256 in contested:
            dropped["same code in the other folder"] += 1
        elif distinct.setdefault(program.code_sha256, program) is not program:
            dropped["same code as another"] += 1
    notes = [f"{len(distinct)} distinct programs", *(f"{n} left out ({why})" for why, n in dropped.most_common())]
    return list(distinct.values()), ", ".join(notes)


def groups(programs: Sequence[Program], names: Mapping[str, list[str]]) -> Labels:
    """Join near-duplicates, and files with the same path in both folders, such as a program and its packed copy."""
    links = radius_neighbors_graph(matrix(programs), NEAR, metric="manhattan").tolil()
    first: dict[str, int] = {}
    for row, program in enumerate(programs):
        for name in names[program.code_sha256]:
            links[row, first.setdefault(name, row)] = 1
    return np.asarray(sparse.csgraph.connected_components(links, directed=False)[1])


def split(labels: Labels, group: Labels, seed: int) -> NDArray[np.str_]:
    splits = np.full(len(labels), "train")
    if len(set(group)) >= FOLDS:
        folds = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed).split(labels, labels, group)
        # The largest groups of near-duplicates are fitted to, so that none of them decides a figure.
        mixed = sorted((rows for _, rows in folds if len(set(labels[rows])) == 2), key=lambda r: -len(set(group[r])))
        for name, rows in zip(("test", "valid"), mixed, strict=False):
            splits[rows] = name
    if any(len(set(labels[splits == name])) < 2 for name in ("train", "valid", "test")):
        raise TrainingError("the files of one folder are too much alike to keep some apart for testing")
    return splits
