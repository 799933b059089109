"""Inner products, from which the polynomial and the Euclidean kernels are made."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._blocks import spaced_rows
from .._inputs import Domain, Table, dense, squared_lengths
from .._state import Record, as_array, as_tuple, check_fields
from .._typing import Array, Matrix
from ..backends import Backend, namespace, to_device_of, to_host
from ._pairwise import PAIRWISE, Evaluator, OnColumns, tile_from_host

_ORIGIN_ROWS = 31  # whose median is the origin
# A sparse column is far from zero if its median is this many times its median deviation.
_FAR = 16
# Inner products over fewer columns are faster to compute again than to fetch.
_WORTH_STORING = 48


@PAIRWISE.tagged("inner")
@dataclass(frozen=True)
class InnerProduct(OnColumns):
    """The inner product of some columns, each multiplied by its scale."""

    scales: tuple[float, ...] | None = None
    #: Whether it is evaluated about zero, and not about an origin inside the data.
    about_zero: bool = False

    def evaluator(self, reference: Matrix, backend: Backend) -> "InnerProducts":
        return InnerProducts(self, reference, backend)

    def working_floats(self, X: Matrix) -> int:
        return 0

    def frequencies(self, link: Any, width: int, count: int, random: Any) -> Array:
        scales = np.array(self.scales or [1.0])[:, None] * link.frequency_scales(count, random)
        return np.asarray(scales * random.standard_normal((self.columns_read(width), count)))

    def state(self) -> Record:
        return super().state() | {"scales": as_array(self.scales)}

    @classmethod
    def restore(cls, saved: Record, domain: Domain) -> Self:
        unscaled = super().restore(saved, domain)
        assert isinstance(domain, Table)
        # A link's center is in these columns too.
        fields = {"scales": "real? read"} | ({"center": "real? read"} if "center" in saved else {})
        check_fields(saved, fields, {"read": unscaled.columns_read(domain.width)})
        return replace(unscaled, scales=as_tuple(saved["scales"]))


class InnerProducts(Evaluator):
    """Works about an origin inside the data, so that far-off data keeps its digits.

    The origin is a median: outliers do not move it, and integer data stays exact.
    """

    def __init__(self, pairwise: InnerProduct, reference: Matrix, backend: Backend) -> None:
        self._pairwise = pairwise
        self._backend = backend
        self._scales = None if pairwise.scales is None else np.array(pairwise.scales)
        some = spaced_rows(reference.shape[0], _ORIGIN_ROWS)
        sample = pairwise.select(to_host(reference[some]))
        self._sparse = sparse.issparse(sample)
        self._origin = _far_medians(sample) if self._sparse else _medians(sample)
        if pairwise.about_zero:
            self._origin = np.zeros(sample.shape[1])

    def prepare(self, X: Matrix) -> Matrix:
        return self.moved(self._pairwise.select(X, self._backend))

    def moved(self, X: Matrix) -> Matrix:
        """Return rows of the selected columns about the origin, times their scales."""
        if sparse.issparse(X) and (self._sparse or not self._origin.any()):
            return self._prepare_sparse(X)
        put = self._backend.put
        A = put(dense(X)) - put(self._origin)
        if self._scales is not None:
            A *= put(self._scales)
        return A

    def tile(self, A: Matrix, B: Matrix) -> Array:
        if sparse.issparse(A) or sparse.issparse(B):
            return tile_from_host(_inner_products, A, B, self._backend)
        return _inner_products(A, B)

    def diag(self, A: Matrix) -> Array:
        return squared_lengths(A)

    def origin_shift(self, A: Matrix, center: tuple[float, ...] | None) -> Array:
        offset = self._origin if center is None else self._origin - center
        if self._scales is not None:
            offset = offset * self._scales
        shift: Array = A @ to_device_of(offset, A) + offset @ offset / 2
        return shift

    def worth_storing(self, A: Matrix) -> bool:
        return bool(sparse.issparse(A) or A.shape[1] >= _WORTH_STORING)

    def _prepare_sparse(self, X: Matrix) -> Matrix:
        if self._origin.any():
            ones = sparse.csr_array(np.ones((X.shape[0], 1)))
            X = sparse.csr_array(X) - ones @ sparse.csr_array(self._origin[None])
        return X if self._scales is None else sparse.csr_array(X.multiply(self._scales))


def _inner_products(A: Matrix, B: Matrix) -> Array:
    # Broadcasting is far faster than a matrix product of depth one.
    inner = dense(A) * dense(B).T if A.shape[1] == 1 else dense(A @ B.T)
    return namespace(inner).ascontiguousarray(inner)


def _medians(sample: Array) -> Array:
    return np.asarray(np.sort(sample, axis=0)[(len(sample) - 1) // 2])


def _far_medians(sample: Matrix) -> Array:
    """Return the medians of the sparse columns that lie far from zero, and 0 for the others.

    Such a column is mostly stored already, so moving it adds few entries.
    """
    origin = np.zeros(sample.shape[1])
    full = np.flatnonzero(2 * np.bincount(sample.indices) > sample.shape[0])
    values = sample[:, full].toarray()
    medians = _medians(values)
    far = np.abs(medians) / _FAR > _medians(np.abs(values - medians))
    origin[full] = np.where(far, medians, 0)
    return origin
