"""The kernels that a user gives for some columns.

Each becomes a block of features whose inner products are its values (Nyström's method), so that
members need to know no kernel but the linear one.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from .._blocks import spaced_rows
from .._digests import row_digests
from .._estimator import check_finite
from .._inputs import ColumnIndex, Columns, Reads
from .._operators import (
    CHECKED_ROWS,
    Functions,
    GramStack,
    Landmarks,
    Mixture,
    Sample,
    check_consistent,
    orthonormal_basis,
    restore_kernel,
)
from .._state import Record, check_fields, require
from .._table import (
    Categories,
    Chooser,
    Dates,
    Encoder,
    Encoding,
    Numbers,
    OneHot,
    Quantities,
    RawColumn,
    RawTable,
    Verbatim,
    choose_encoder,
)
from .._typing import Array
from ..backends import Backend, get_backend
from ..kernels import Kernel

_LEAST_VARIANCE = 1e-8  # of a feature, as a share of all; float32 would lose a smaller one
_DAY = 86_400


class GivenKernel(NamedTuple):
    """A kernel, the positions of its columns, and their names if they have any."""

    kernel: Kernel
    columns: tuple[int, ...]
    names: list[Any] | None


def resolve_kernels(kernels: Any, width: int, names: Any) -> list[GivenKernel]:
    """Check the parameter `kernels`, for a table of that width and those names."""
    if kernels is None:
        return []
    if not isinstance(kernels, Mapping):
        raise TypeError(
            "kernels must be a dict from a column, or a tuple of columns, to a kernel, such as "
            f"{{'peptide': Spectrum(3)}}; got {kernels!r}."
        )
    index = ColumnIndex(width, names, "kernels")
    given = []
    for key, kernel in kernels.items():
        columns = index.positions(key if isinstance(key, tuple) else [key]) or ()
        kernel = Kernel._of(kernel, f"kernels[{key!r}]")
        if len(columns) > 1 and not kernel._reads().tables:
            raise ValueError(f"kernels[{key!r}] reads one column of strings; give one to each.")
        own_names = None if names is None else [names[j] for j in columns]
        given.append(GivenKernel(kernel, columns, own_names))
    return given


class _GivenColumns(ColumnIndex):
    """Finds a kernel's own `columns` among those that it is given. A category takes several."""

    def __init__(self, given: GivenKernel, encoding: Encoding) -> None:
        super().__init__(len(given.columns), given.names)
        encoders = (encoding.encoders[j] for j in given.columns)
        widths = [each.width if isinstance(each, OneHot) else 1 for each in encoders]
        self._inputs = np.split(np.arange(sum(widths)), np.cumsum(widths)[:-1])

    def positions(self, columns: Any) -> Columns:
        chosen = super().positions(columns)
        return None if chosen is None else tuple(int(k) for j in chosen for k in self._inputs[j])


def choosers(given: list[GivenKernel]) -> dict[int, Chooser]:
    """Return how each of the kernels' columns gets its encoder."""
    columns = sorted({j for each in given for j in each.columns})
    kernels = {j: [each.kernel for each in given if j in each.columns] for j in columns}
    return {j: partial(_choose, Kernel._common_reads(kernels[j])) for j in columns}


def _choose(reads: Reads, column: RawColumn, counts: Array, is_category: bool) -> Encoder:
    is_typed = column.is_numeric or column.is_temporal
    if reads.objects and not (reads.tables and is_typed):
        return Verbatim(is_typed or all(issubclass(t, str) for t in set(map(type, column.cells))))
    encoder = choose_encoder(column, counts, is_category) if len(column.cells) else Numbers()
    if encoder is None:
        raise column.error(
            "holds neither numbers nor categories, so its kernel cannot read it. Spread vectors "
            "over a tuple of columns, and give strings a kernel such as Spectrum"
        )
    if isinstance(encoder, Categories):
        return OneHot(encoder.levels, expects_new_levels=encoder.expects_new_levels)
    return encoder


@dataclass(frozen=True)
class KernelFeatures:
    """A kernel's features, centred and of total variance 1."""

    columns: tuple[int, ...]
    landmarks: Landmarks
    coefficients: Array
    mean: Array

    @classmethod
    def learn(
        cls, given: GivenKernel, encoding: Encoding, table: RawTable, most: int, backend: Backend
    ) -> Self:
        """Take at `most` so many rows of a table as landmarks. On those the kernel is exact."""
        host = backend.host
        parsed = [encoding.encoders[j].parse(table.column(j)) for j in given.columns]
        distinct = np.sort(np.unique(row_digests(np.column_stack(parsed)), return_index=True)[1])
        rows = table.rows(distinct[spaced_rows(len(distinct), most)])
        X = _inputs(given.columns, encoding, rows)
        # The kernel's own `columns` are looked up later, among those that it was given.
        reads = replace(given.kernel._reads(), columns=lambda _: None)
        X, domain, index = reads.check_training(X)
        if index is not None:
            index = _GivenColumns(given, encoding)
        fixed = given.kernel._fix(Sample(X, domain, index, host))
        name = given.kernel._label()
        check_consistent(name, fixed, X, host)
        # Building the stack refuses a kernel that is asymmetric or indefinite.
        GramStack.of([fixed], [name], X[spaced_rows(len(X), CHECKED_ROWS)], host, host.budget // 2)
        kernel = Mixture([fixed], np.ones(1), domain)
        basis, values = orthonormal_basis(kernel, X, kernel._map(check_finite, X, X, host))
        assert isinstance(basis.expansion, Landmarks)

        variances = values.var(axis=0)
        order = np.argsort(-variances, kind="stable")
        kept = order[: max(np.count_nonzero(variances > _LEAST_VARIANCE * variances.sum()), 1)]
        deviation = np.sqrt(variances.sum()) or 1
        coefficients = basis.coefficients[:, kept] / deviation
        return cls(given.columns, basis.expansion, coefficients, values.mean(0)[kept] / deviation)

    @property
    def width(self) -> int:
        return len(self.mean)

    def __call__(self, encoding: Encoding, table: RawTable) -> Array:
        """Return the features of a block of rows, on this thread alone."""
        X = self.landmarks.kernel._domain.check(_inputs(self.columns, encoding, table))
        with get_backend(rows=1) as backend:
            values = Functions(self.landmarks, self.coefficients).at(X, backend)
        return check_finite((values - self.mean).astype(np.float32))

    def state(self) -> Record:
        """Return the fields to save."""
        rows = self.landmarks.rows
        own = {"columns": np.array(self.columns), "coefficients": self.coefficients}
        own |= {"mean": self.mean, "landmarks": rows}
        width = {"n_features_in_": rows.shape[1] if rows.ndim == 2 else None}
        return own | width | self.landmarks.kernel._state()

    @classmethod
    def restore(cls, saved: Record, encoding: Encoding) -> Self:
        """Undo `state`."""
        declared = {
            "columns": "index columns",
            "coefficients": "real landmarks features",
            "mean": "real features",
        }
        sizes: dict[str, int] = {}
        check_fields(saved, declared, sizes)
        columns = tuple(saved["columns"].tolist())
        require(encoding.encoders.keys() >= set(columns), "columns")
        landmarks = Landmarks.restore(saved, restore_kernel(saved, 1), sizes["landmarks"])
        return cls(columns, landmarks, saved["coefficients"], saved["mean"])


def _inputs(columns: tuple[int, ...], encoding: Encoding, table: RawTable) -> Array:
    """Return what a kernel reads: numbers, or else an object a row, which may be a tuple."""
    parts = [_input(encoding.encoders[j], table.column(j)) for j in columns]
    joined = np.column_stack(parts)
    if joined.dtype != object:
        return joined
    return parts[0] if len(parts) == 1 else np.fromiter(map(tuple, joined), object, len(joined))


def _input(encoder: Encoder, column: RawColumn) -> Array:
    if isinstance(encoder, Verbatim):
        return encoder.objects(column)
    values = encoder.parse(column)
    if isinstance(encoder, Quantities):
        return encoder.filled(values) / (_DAY if isinstance(encoder, Dates) else 1)
    return encoder.expand(values)
