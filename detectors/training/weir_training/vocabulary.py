"""Chooses the terms that a model knows, and turns values into its input."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import xlogy

from weir_training.corpus import Value

MIN_DOCUMENTS = 3


def repeated_sums(weights: NDArray[np.float32], times: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each weight added so many times, as the sensor does. A product rounds otherwise, which shows at a threshold."""
    sums, adding, done = np.zeros_like(weights), np.arange(len(weights)), 0
    while (adding := adding[times[adding] > done]).size:
        sums[adding] += weights[adding]
        done += 1
    return sums


def term_counts(values: Sequence[Value], hashes: NDArray[np.uint32]) -> sparse.csr_array:
    """How often each of the sorted hashes occurs in each value."""
    terms = np.concatenate([value.terms for value in values])
    rows = np.repeat(np.arange(len(values), dtype=np.int32), [len(value.terms) for value in values])
    columns = np.minimum(np.searchsorted(hashes, terms), len(hashes) - 1).astype(np.int32)
    known = hashes[columns] == terms
    ones = np.ones(known.sum(), dtype=np.float32)
    return sparse.csr_array((ones, (rows[known], columns[known])), shape=(len(values), len(hashes)))


def information(
    inside: NDArray[np.float64], total: NDArray[np.float64], members: int, size: int
) -> NDArray[np.float64]:
    """Mutual information, up to a constant, between holding a term and belonging to a group."""
    cells = (inside, total - inside, members - inside, size - members - total + inside)
    gain = sum(xlogy(cell, cell) for cell in cells) - xlogy(total, total) - xlogy(size - total, size - total)
    return np.asarray(gain)


@dataclass
class Vocabulary:
    hashes: NDArray[np.uint32]
    idf: NDArray[np.float32]

    @classmethod
    def choose(cls, values: Sequence[Value], groups: Sequence[str], size: int) -> "Vocabulary":
        """Take the terms that say most about each group in turn, so that a rare class gets its share."""
        hashes, occurrences = np.unique(np.concatenate([value.terms for value in values]), return_counts=True)
        hashes = hashes[occurrences >= MIN_DOCUMENTS]
        present = term_counts(values, hashes).sign()
        documents = present.sum(axis=0).astype(np.float64)
        rank = np.full(len(hashes), len(hashes), dtype=np.float64)
        group_of = np.array(groups)
        for group in np.unique(group_of):
            members = group_of == group
            gain = information(members.astype(np.float64) @ present, documents, members.sum(), len(values))
            rank = np.minimum(rank, np.argsort(np.argsort(-gain, kind="stable")) / np.sqrt(members.sum()))
        chosen = np.sort(np.argsort(rank, kind="stable")[:size])
        idf = 1 + np.log((1 + len(values)) / (1 + documents[chosen]))
        return cls(hashes[chosen], idf.astype(np.float32))

    def matrix(self, values: Sequence[Value]) -> sparse.csr_matrix:
        """The counts, then TF-IDF. Rows are not scaled to unit length, or padding would dilute an attack."""
        counts = sparse.csr_array(np.array([value.counts for value in values], dtype=np.float32))
        weighted = sparse.csr_array(term_counts(values, self.hashes), dtype=np.float32)
        weighted.data = repeated_sums(self.idf[weighted.indices], weighted.data)
        return sparse.csr_matrix(sparse.hstack([counts, weighted], format="csr"))

    def encode(self) -> bytes:
        return np.rec.fromarrays([self.hashes, self.idf], formats="<u4,<f4").tobytes()
