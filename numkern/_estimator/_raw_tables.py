"""Raw tables as the input of an estimator that was given no kernels."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from .._checks import check_weights
from .._holdout import observation_counts
from .._inputs import DOMAINS, ColumnIndex, Table, dense, with_values
from .._operators import float64_bytes
from .._parallel import is_dask, is_dask_frame
from .._state import Record, check_fields
from .._table import Header, RawTable, TableFeatures, read_table
from .._typing import Array, Matrix
from ..backends import to_host
from ..kernels import Kernel
from ._training import EvaluatedRows, Outline

# A sparse matrix of more columns holds words or bits, which share a unit. It is taken as it is.
_WIDEST_SPARSE = 1024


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
    """The features of a raw table. Rows of no weight are not read, and are left as zeros."""

    domain: RawTables
    table: RawTable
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
        """Encode X, as is `known` or else as it suggests, and record its columns in `model`."""
        table = _opened(X)
        header = Header.of(table.names, table.shape[1])
        (header if known is None else known.header).record_in(model)
        weights = check_weights(to_host(sample_weight), len(table))
        kept = np.flatnonzero(weights)
        used = table if len(kept) == len(table) else table.rows(kept)
        if known is None:
            counts = observation_counts(weights[kept])
            features = TableFeatures.learn(
                used.rows(slice(None)), weights[kept], counts, for_outliers
            )
            ones = np.ones(features.width, np.float32)
            known = RawTables(features.width, header=header, features=features, factors=ones)
        else:
            used = known.header.align(used, known.features.encoding.encoders, type(model).__name__)
        unscaled = known.features(used)
        if len(kept) < len(table):
            ones = np.ones(len(kept), np.float32)
            places = sparse.csr_array((ones, (kept, np.arange(len(kept)))), (len(table), len(kept)))
            unscaled = places @ unscaled
        names = [kernel._label() for kernel in kernels]
        scaled = _times(unscaled, known.factors)
        return cls(scaled, known, names, kernels, ColumnIndex(known.width), table, unscaled)

    @property
    def _identities(self) -> Matrix:
        return self.unscaled

    def scaled(self, factors: Array) -> Self:
        """Return the rows with other factors on their features."""
        domain = replace(self.domain, factors=factors)
        return replace(self, X=_times(self.unscaled, factors), domain=domain)

    def sample(self, rows: Array) -> Array:
        """Return some rows' features without their factors, dense and in float64."""
        return dense(self.unscaled[rows]).astype(float)

    def kernel_bytes(self, outline: Outline, copies: int, threads: int) -> int:
        # Unlike a user's X, the features count: with their factors and without, in float32.
        return float64_bytes(self.X) + super().kernel_bytes(outline, copies, threads)

    def as_given(self, positions: Array) -> Matrix:
        return self.table.rows(positions).as_matrix()


def _opened(X: Any) -> RawTable:
    return read_table(X.compute() if is_dask(X) or is_dask_frame(X) else X)


def _times(X: Matrix, factors: Array) -> Matrix:
    return with_values(X, X.data * factors[X.indices]) if sparse.issparse(X) else X * factors
