"""Raw tables as the input of an estimator that was given no kernels."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from .._checks import check_weights
from .._holdout import observation_counts
from .._inputs import DOMAINS, ColumnIndex, Table, dense, with_values
from .._memory import FLOAT
from .._operators import float64_bytes
from .._parallel import is_dask, is_dask_frame
from .._state import Record, check_fields
from .._table import MOST_KNOTS, Header, RawTable, TableFeatures, read_table
from .._typing import Array, Matrix
from ..backends import to_host
from ..kernels import Kernel
from ._training import EvaluatedRows, Outline

# A sparse matrix of more columns holds words or bits, which share a unit. It is taken as it is.
_WIDEST_SPARSE = 1024
_COLUMN_FLOATS = 256  # for its encoder and a block of its cells
_KNOT_COPIES = 6  # of its rank function, while that is learned


def is_raw_table(X: Any) -> bool:
    """Return whether X, for which no kernels were given, is encoded before kernels read it."""
    return not (sparse.issparse(X) and X.shape[-1] > _WIDEST_SPARSE)


@DOMAINS.tagged("raw_table")
@dataclass(frozen=True, kw_only=True)
class RawTables(Table):
    """Tables with the training table's columns. Kernels read their features, times `factors`."""

    header: Header
    features: TableFeatures
    factors: Array

    def check(self, X: Any, name: str = "X") -> Matrix:
        return self._encode(X, self.header, "the kernel")

    def check_for(self, model: BaseEstimator, X: Any) -> Matrix:
        header = replace(self.header, is_named=hasattr(model, "feature_names_in_"))
        return self._encode(X, header, type(model).__name__)

    def _encode(self, X: Any, header: Header, reader: str) -> Matrix:
        table = header.align(_opened(X), self.features.encoding.encoders, reader)
        return _times(self.features(table), self.factors)

    def state(self) -> Record:
        labels = None if self.header.labels is None else np.array(self.header.labels, object)
        return {"table": self.features.state() | {"labels": labels, "factors": self.factors}}

    @classmethod
    def restore(cls, state: Record) -> Self:
        check_fields(state, {"n_features_in_": "index"}, {})
        columns = state["n_features_in_"]
        saved = state["table"]
        features = TableFeatures.restore(saved, columns)
        declared = {"labels": "text? columns", "factors": "real width"}
        check_fields(saved, declared, {"columns": columns, "width": features.width})
        labels = None if saved["labels"] is None else tuple(saved["labels"])
        header = Header(columns, labels, state["feature_names_in_"] is not None)
        return cls(features.width, header=header, features=features, factors=saved["factors"])


@dataclass(frozen=True)
class EncodedRows(EvaluatedRows):
    """The features of a raw table. Rows of no weight are not read, and are left as zeros.

    Until they are `loaded`, a blank of the table's own shape stands for them.
    """

    table: RawTable
    weights: Array
    for_outliers: bool
    known: RawTables | None  # the encoding, once there is one
    unscaled: Matrix

    @classmethod
    def read(
        cls,
        X: Any,
        sample_weight: Any,
        kernels: list[Kernel],
        model: BaseEstimator,
        for_outliers: bool,
        known: RawTables | None = None,
    ) -> Self:
        """Open X, and record its columns in `model`."""
        table = _opened(X)
        if known is None:
            Header.of(table.names, table.shape[1]).record_in(model)
        else:
            known.header.record_in(model)
            needed = known.features.encoding.encoders
            table = known.header.align(table, needed, type(model).__name__)
        weights = check_weights(to_host(sample_weight), len(table))
        blank = (
            table.as_matrix() if table.is_sparse else np.broadcast_to(np.float32(0), table.shape)
        )
        names = [kernel._label() for kernel in kernels]
        width = table.shape[1]
        own = table, weights, for_outliers, known, blank
        return cls(blank, Table(width), names, kernels, ColumnIndex(width), *own)

    def loaded(self) -> Self:
        """Return the features, under the known encoding or else under one that is learned now."""
        n = len(self.table)
        kept = np.flatnonzero(self.weights)
        used = self.table.rows(slice(None) if len(kept) == n else kept)
        known = self.known or self._learn(used, self.weights[kept])
        unscaled = known.features(used)
        if len(kept) < n:
            places = np.ones(len(kept), np.float32), (kept, np.arange(len(kept)))
            unscaled = sparse.csr_array(places, (n, len(kept))) @ unscaled
        rows = replace(self, columns=ColumnIndex(known.width), known=known, unscaled=unscaled)
        return rows.scaled(known.factors)

    def _learn(self, used: RawTable, weights: Array) -> RawTables:
        features = TableFeatures.learn(
            used, weights, observation_counts(weights), self.for_outliers
        )
        header = Header.of(used.names, used.shape[1])
        ones = np.ones(features.width, np.float32)
        return RawTables(features.width, header=header, features=features, factors=ones)

    @property
    def _identities(self) -> Matrix:
        return self.unscaled

    def scaled(self, factors: Array) -> Self:
        """Return the rows with other factors on their features."""
        assert self.known is not None
        domain = replace(self.known, factors=factors)
        return replace(self, X=_times(self.unscaled, factors), domain=domain)

    def sample(self, rows: Array) -> Array:
        """Return some rows' features without their factors, dense and in float64."""
        return dense(self.unscaled[rows]).astype(float)

    def kernel_bytes(self, outline: Outline, copies: int, threads: int) -> int:
        # Unlike a user's X, the features count: with their factors and without, in float32.
        column = _COLUMN_FLOATS + _KNOT_COPIES * min(len(self), MOST_KNOTS)
        held = float64_bytes(self.X) + FLOAT * column * self.X.shape[1]
        return held + super().kernel_bytes(outline, copies, threads)

    def as_given(self, positions: Array) -> Matrix:
        return self.table.rows(positions).as_matrix()


def _opened(X: Any) -> RawTable:
    return read_table(X.compute() if is_dask(X) or is_dask_frame(X) else X)


def _times(X: Matrix, factors: Array) -> Matrix:
    return with_values(X, X.data * factors[X.indices]) if sparse.issparse(X) else X * factors
