"""The Tanimoto kernel Σ min / Σ max: on packed bits where it can be, and on counts otherwise."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._blocks import blocks
from .._typing import Array, Matrix
from ..backends import Backend, to_host
from ._distances import check_non_negative, distances
from ._pairwise import PAIRWISE, Evaluator, OnColumns

_WORD_BITS = 64
# Packing sparse rows of more columns would take more than 2 kB a row, however few bits are set.
_WIDEST_PACKED = 2**14
_LARGEST_SUM = np.finfo(np.float64).max / 8  # two sums and a distance must add up


@PAIRWISE.tagged("tanimoto")
class MinMaxRatio(OnColumns):
    """Σ min(x, x′) / Σ max(x, x′), and 1 between two zero rows."""

    def evaluator(self, reference: Matrix, backend: Backend) -> Evaluator:
        return _MinMaxRatios(self, self.columns_read(reference.shape[1]), backend)

    def prepared_bytes(self, X: Matrix) -> float:
        packed = X.shape[0] * min(self.columns_read(X.shape[1]), _WIDEST_PACKED) // 8
        return max(super().prepared_bytes(X), packed)


@dataclass
class _MinMaxRatios(Evaluator):
    """Prepared rows are bits in uint64, or counts in float64."""

    pairwise: MinMaxRatio
    width: int
    backend: Backend

    def prepare(self, X: Matrix) -> Matrix:
        X = self.pairwise.columns_of(to_host(X))
        if sparse.issparse(X):
            X = X.astype(np.float64)
            X.sum_duplicates()
            X.eliminate_zeros()
            if self.width <= _WIDEST_PACKED and (X.data == 1).all():
                return self.backend.put(self._pack_sparse(X))
        else:
            ones = X == 1
            if np.array_equal(X, ones):
                return self.backend.put(self._pack_dense(ones))
            X = self.backend.put(X).astype(np.float64, copy=False)
        if not float(X.max()) < _LARGEST_SUM / self.width:
            raise ValueError("X is too large: its sums overflow float64. Scale it down.")
        return check_non_negative(X, "Tanimoto")

    def tile(self, A: Matrix, B: Matrix) -> Array:
        if A.dtype == B.dtype == np.uint64:
            return self.backend.tanimoto(A, B)
        if A.dtype == B.dtype:
            return self._ratios(A, B)
        out: Array = self.backend.xp.empty((A.shape[0], B.shape[0]))
        bits, counts, by_bits = (A, B, out) if A.dtype == np.uint64 else (B, A, out.T)
        # Unpacked rows take 64 times the memory, so only a few exist at a time.
        for part in blocks(len(bits), self.backend.host.tile_rows(self.width, len(bits))):
            by_bits[part] = self._ratios(self._unpacked(bits[part]), counts)
        return out

    def diag(self, A: Matrix) -> Array:
        return np.ones(A.shape[0])

    def _ratios(self, A: Matrix, B: Matrix) -> Array:
        # Σ min and Σ max are half of the two rows' sums, less and plus their Manhattan distance.
        apart = distances("manhattan", A, B, self.backend)
        together = self._sums(A)[:, None] + self._sums(B)
        empty = together == 0
        ratios = (together - apart + empty) / (together + apart + empty)
        return self.backend.xp.where(ratios > 0, ratios, 0.0)

    def _blank_bytes(self, rows: int) -> Array:
        words = -(-self.width // _WORD_BITS)
        return np.zeros((rows, words), np.uint64).view(np.uint8)

    def _pack_dense(self, ones: Array) -> Array:
        packed = np.packbits(ones, axis=1, bitorder="little")
        padded = self._blank_bytes(len(ones))
        padded[:, : packed.shape[1]] = packed
        return padded.view(np.uint64)

    def _pack_sparse(self, X: Matrix) -> Array:
        entries = X.tocoo()
        byte, bit = np.divmod(entries.col, 8)
        padded = self._blank_bytes(X.shape[0])
        np.add.at(padded, (entries.row, byte), (1 << bit).astype(np.uint8))
        return padded.view(np.uint64)

    def _unpacked(self, A: Array) -> Array:
        packed = np.ascontiguousarray(to_host(A)).view(np.uint8)
        return np.unpackbits(packed, axis=1, count=self.width, bitorder="little").astype(np.float64)

    def _sums(self, A: Matrix) -> Array:
        sums = A.sum(axis=1)
        return self.backend.put(np.ravel(sums) if sparse.issparse(A) else sums)
