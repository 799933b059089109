"""The spectrum kernel of strings (Leslie, Eskin and Noble, 2002), normalised to a cosine."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from .._inputs import Domain, Objects
from .._memory import FLOAT
from .._state import Record, check_fields, require
from .._typing import Array, Matrix
from ..backends import Backend
from ._pairwise import PAIRWISE, Evaluator, Pairwise, tile_from_host

# BLAS on dense counts beats the sparse loop once about one entry in this many is not zero.
_DENSE_FROM = 8
# While counting: the hash table, the counts with their index, and the places of the k-mers.
_FLOATS_PER_LETTER = 9


@PAIRWISE.tagged("spectrum")
@dataclass(frozen=True)
class KmerCosine(Pairwise):
    """The cosine between two strings' counts of each run of k letters."""

    k: int

    def evaluator(self, reference: Matrix, backend: Backend) -> Evaluator:
        return _KmerCosines(self.k, reference, backend)

    def prepared_bytes(self, X: Matrix) -> float:
        letters = int(_lengths(X).sum())
        return FLOAT * letters * (_FLOATS_PER_LETTER + self.k / 2)

    def state(self) -> Record:
        return {"k": self.k}

    @classmethod
    def restore(cls, saved: Record, domain: Domain) -> Self:
        require(isinstance(domain, Objects), "input")
        check_fields(saved, {"k": "index"}, {})
        require(saved["k"] > 0, "k")
        return cls(saved["k"])


class _KmerCosines(Evaluator):
    """Prepared rows hold the unit vector of counts, in the k-mers of the reference alone.

    Other k-mers add nothing to an inner product with a reference row, so only the length sees them.
    """

    def __init__(self, k: int, reference: Array, backend: Backend) -> None:
        self._k = k
        self._backend = backend
        self._reference = reference
        counts, kmers = self._count(reference)
        self._order = np.argsort(kmers)
        self._vocabulary = kmers[self._order]
        self._dense = counts.shape[0] * counts.shape[1] < _DENSE_FROM * counts.nnz
        self._prepared_reference = self._unit_rows(counts, counts)

    def prepare(self, X: Matrix) -> "_Spectra":
        if X is self._reference:
            return self._prepared_reference
        counts, kmers = self._count(X)
        places = np.searchsorted(self._vocabulary, kmers)
        known = np.flatnonzero(places < len(self._vocabulary))
        known = known[self._vocabulary[places[known]] == kmers[known]]
        shared = counts[:, known]
        columns = self._order[places[known]][shared.indices]
        shape = (len(X), len(self._vocabulary))
        in_vocabulary = sparse.csr_array((shared.data, columns, shared.indptr), shape)
        return self._unit_rows(in_vocabulary, counts)

    def tile(self, A: "_Spectra", B: "_Spectra") -> Array:
        if self._dense:
            return self._backend.xp.ascontiguousarray(A.vectors @ B.vectors.T)
        return tile_from_host(self._backend.host.sparse_inner, A.vectors, B.vectors, self._backend)

    def diag(self, A: "_Spectra") -> Array:
        return A.has_kmers.astype(np.float64)

    def _count(self, strings: Array) -> tuple[Matrix, Array]:
        """Return the counts, and the k-mer of each of their columns."""
        bounds = np.append(0, np.cumsum(_lengths(strings)))
        text = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), "<u4")
        k = min(self._k, len(text) + 1)  # no longer run exists either
        counts, places = self._backend.host.count_kmers(text, bounds, k)
        if not len(places):
            return counts, np.empty(0, "U1")
        letters = np.lib.stride_tricks.sliding_window_view(text, k)[places]
        return counts, letters.view(f"<U{k}").ravel()

    def _unit_rows(self, shared: Matrix, counts: Matrix) -> "_Spectra":
        """Divide the `shared` counts by the lengths of all `counts`."""
        squares = sparse.csr_array((counts.data**2, counts.indices, counts.indptr), counts.shape)
        lengths = np.sqrt(squares.sum(axis=1))
        values = shared.data / np.repeat(lengths, np.diff(shared.indptr))
        vectors = sparse.csr_array((values, shared.indices, shared.indptr), shared.shape)
        if self._dense:
            vectors = self._backend.put(vectors.toarray())
        return _Spectra(vectors, lengths > 0)


@dataclass(frozen=True)
class _Spectra:
    vectors: Matrix
    has_kmers: Array  # a string shorter than k has none, and so no direction

    @property
    def shape(self) -> tuple[int, ...]:
        return self.has_kmers.shape

    def __getitem__(self, index: slice | Array) -> "_Spectra":
        return _Spectra(self.vectors[index], self.has_kmers[index])


def _lengths(strings: Array) -> Array:
    for item in strings:
        if not isinstance(item, str):
            raise TypeError(
                f"Spectrum reads strings, but X holds a {type(item).__name__}: {item!r:.40}. "
                "Convert each row with str, or bytes with their decode method."
            )
    return np.fromiter(map(len, strings), np.int64, len(strings))
