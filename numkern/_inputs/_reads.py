"""What kernels can read, and from that, as what to take X."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from .._typing import Matrix
from ._columns import ColumnIndex, Columns, column_names
from ._domains import Domain, Objects, Table
from ._tables import are_tables, is_table


@dataclass(frozen=True)
class Reads:
    """The input that a kernel takes."""

    tables: bool
    objects: bool
    #: Returns the columns that it reads of a table.
    columns: Callable[[ColumnIndex], Columns] = lambda index: None
    #: Whether it refuses negative numbers.
    non_negative: bool = False

    @classmethod
    def common_to(cls, parts: Sequence["Reads"]) -> "Reads":
        """Return the input that all of several kernels take."""

        def columns(index: ColumnIndex) -> Columns:
            is_read = np.zeros(index.width, bool)
            for part in parts:
                own = part.columns(index)
                if own is None:
                    return None
                is_read[list(own)] = True
            return tuple(np.flatnonzero(is_read).tolist())

        tables = all(part.tables for part in parts)
        objects = all(part.objects for part in parts)
        if not (tables or objects):
            raise ValueError(
                "Some kernels read strings and others a numeric table, so no X suits them all. "
                "Use kernels of one kind, or compute their matrices and pass 'precomputed'."
            )
        return cls(tables, objects, columns, any(part.non_negative for part in parts))

    def between(self, X: Any, Y: Any) -> "Reads":
        """Return the input of a call on X and Y, which must be of one kind."""
        if self.objects and Y is not None and not are_tables(X, Y):
            return replace(self, tables=False)
        return self

    def check_training(
        self, X: Any, model: BaseEstimator | None = None
    ) -> tuple[Matrix, Domain, ColumnIndex | None]:
        """Return the checked rows, their domain and their columns, which `model` records too."""
        if self.objects and not (self.tables and is_table(X)):
            return Objects().check(X), Objects(), None
        rows = Table.check_training(X, self.columns, model)
        names = getattr(model, "feature_names_in_", column_names(X))
        index = ColumnIndex(rows.shape[1], names)
        return rows, Table(index.width, self.columns(index)), index
