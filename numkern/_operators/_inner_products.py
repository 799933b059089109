"""Inner products, from which the polynomial and the Euclidean kernels are made."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._blocks import blocks
from .._inputs import Domain, Table, dense, squared_lengths, with_values
from .._state import Record, as_array, check_fields
from .._typing import Array, Matrix
from ..backends import Backend, namespace, to_device_of
from ._column_values import ColumnValues
from ._origins import ZERO, median_origin
from ._pairwise import PAIRWISE, Evaluator, OnColumns, tile_from_host

_OFFSET_COLUMNS = 2**15  # at a time, as sparse rows may have millions
# Inner products over fewer columns are faster to compute again than to fetch.
_WORTH_STORING = 48


@PAIRWISE.tagged("inner")
@dataclass(frozen=True)
class InnerProduct(OnColumns):
    """The inner product of some columns, each multiplied by its scale."""

    scales: ColumnValues | None = None
    #: Whether it is evaluated about zero, and not about an origin inside the data.
    about_zero: bool = False

    def evaluator(self, reference: Matrix, backend: Backend) -> "InnerProducts":
        return InnerProducts(self, reference, backend)

    def working_floats(self, X: Matrix) -> int:
        return super().working_floats(X) if sparse.issparse(X) else 0

    def frequencies(self, link: Any, width: int, count: int, random: Any) -> Array:
        scales = np.ones(1) if self.scales is None else np.asarray(self.scales)
        factors = scales[:, None] * link.frequency_scales(count, random)
        draws: Array = random.standard_normal((self.columns_read(width), count))
        draws *= factors
        return draws

    def state(self) -> Record:
        return super().state() | {"scales": as_array(self.scales)}

    @classmethod
    def restore(cls, saved: Record, domain: Domain) -> Self:
        unscaled = super().restore(saved, domain)
        assert isinstance(domain, Table)
        # A link's center is in these columns too.
        fields = {"scales": "real? read"} | ({"center": "real? read"} if "center" in saved else {})
        check_fields(saved, fields, {"read": unscaled.columns_read(domain.width)})
        return replace(unscaled, scales=ColumnValues.restore(saved["scales"]))


class InnerProducts(Evaluator):
    """Works about an origin inside the data, so that far-off data keeps its digits."""

    def __init__(self, pairwise: InnerProduct, reference: Matrix, backend: Backend) -> None:
        self._pairwise = pairwise
        self._backend = backend
        self._scales = None if pairwise.scales is None else np.asarray(pairwise.scales)
        self._origin = ZERO if pairwise.about_zero else median_origin(pairwise, reference, backend)
        self._squared_offsets: dict[ColumnValues | None, float] = {}

    def prepare(self, X: Matrix) -> Matrix:
        return self.moved(self._pairwise.select(X, self._backend))

    def moved(self, X: Matrix) -> Matrix:
        """Return rows of the selected columns about the origin, times their scales."""
        A = self._origin.subtract_from(X) if sparse.issparse(X) else None
        if A is not None:
            return scaled(A, self._scales, self._backend)
        put = self._backend.put
        A = put(dense(X)) - put(self._origin.at(slice(0, X.shape[1])))
        if self._scales is not None:
            A *= put(self._scales)
        return A

    def tile(self, A: Matrix, B: Matrix) -> Array:
        if sparse.issparse(A) and sparse.issparse(B):
            return tile_from_host(self._backend.host.sparse_inner, A, B, self._backend)
        if sparse.issparse(A) or sparse.issparse(B):
            return tile_from_host(_inner_products, A, B, self._backend)
        return _inner_products(A, B)

    def diag(self, A: Matrix) -> Array:
        return squared_lengths(A)

    def origin_shift(self, A: Matrix, center: ColumnValues | None) -> Array:
        if sparse.issparse(A):
            products = with_values(A, A.data * self._offset(center, A.indices)).sum(axis=1)
        else:
            products = A @ to_device_of(self._offset(center, slice(0, A.shape[1])), A)
        if center not in self._squared_offsets:
            parts = (self._offset(center, part) for part in blocks(A.shape[1], _OFFSET_COLUMNS))
            self._squared_offsets[center] = sum(float(part @ part) for part in parts)
        shift: Array = products + self._squared_offsets[center] / 2
        return shift

    def worth_storing(self, A: Matrix) -> bool:
        return bool(sparse.issparse(A) or A.shape[1] >= _WORTH_STORING)

    def _offset(self, center: ColumnValues | None, columns: Array | slice) -> Array:
        """Return the origin as a prepared row about `center`, in some columns."""
        offset = self._origin.at(columns)
        if center is not None:
            offset = offset - np.asarray(center)[columns]
        return offset if self._scales is None else offset * self._scales[columns]


def scaled(X: Matrix, scales: Array | ColumnValues | None, backend: Backend) -> Matrix:
    """Return X with each column times its scale, if there are any."""
    if scales is None:
        return X
    if sparse.issparse(X):
        return with_values(X, X.data * np.asarray(scales)[X.indices])
    return X * backend.put(np.asarray(scales))


def _inner_products(A: Matrix, B: Matrix) -> Array:
    # Broadcasting is far faster than a matrix product of depth one.
    inner = dense(A) * dense(B).T if A.shape[1] == 1 else dense(A @ B.T)
    return namespace(inner).ascontiguousarray(inner)
