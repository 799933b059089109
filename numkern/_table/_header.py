"""Finding the training table's columns in a later one."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._typing import Array, Matrix
from .._warnings import warn
from ._column import RawColumn
from ._encoder import quoted
from ._raw import RawTable


@dataclass(frozen=True)
class Header:
    """A table's number of columns, and their labels as text if they have distinct ones."""

    width: int
    labels: tuple[str, ...] | None
    is_named: bool  # whether the labels were text already, and not a frame's numbers

    @classmethod
    def of(cls, names: list[object] | None, width: int) -> Self:
        """Return the header of a table with those names."""
        labels = tuple(map(str, names or ()))
        if len(set(labels)) < width:
            return cls(width, None, False)
        return cls(width, labels, all(isinstance(name, str) for name in names or ()))

    def record_in(self, model: Any) -> None:
        """Give a model that is being fitted scikit-learn's attributes for its columns."""
        model.n_features_in_ = self.width
        if self.is_named:
            model.feature_names_in_ = np.array(self.labels, object)

    def align(self, table: RawTable, needed: Collection[int], model: str) -> RawTable:
        """Return a table with the `needed` columns at their training positions.

        Columns go by name if both tables have names, and then others may be absent or extra.
        """
        given = Header.of(table.names, table.shape[1])
        if self.labels is not None and given.labels is not None:
            places = self._places_in(given.labels)
            missing = [self.labels[j] for j in needed if places[j] is None]
            if not missing and (self.is_named == given.is_named or None not in places):
                return _Reordered(table, places)
            if self.is_named and given.is_named:
                raise ValueError(
                    f"X lacks the column(s) {quoted(missing, 5)}, on which {model} was fitted; it "
                    f"has {quoted(given.labels, 5)}{' and more' * (given.width > 5)}."
                )
        if given.width != self.width:
            raise ValueError(
                f"X has {given.width} features, but {model} is expecting {self.width} features as "
                "input."
            )
        # In scikit-learn's words, for which users have filters.
        if self.is_named:
            warn(f"X does not have valid feature names, but {model} was fitted with feature names")
        elif given.is_named:
            warn(f"X has feature names, but {model} was fitted without feature names")
        return table

    def _places_in(self, labels: tuple[str, ...]) -> list[int | None]:
        """Find each label, or else one that differs in case or spaces and is no other's."""
        own = self.labels or ()
        exact = {label: j for j, label in enumerate(labels)}
        loose = {_folded(label): exact[label] for label in sorted(exact.keys() - own)}
        return [exact.get(label, loose.get(_folded(label))) for label in own]


def _folded(label: str) -> str:
    return " ".join(label.lstrip("\ufeff").casefold().split())


class _Reordered(RawTable):
    """A column that has no place holds only gaps."""

    def __init__(self, table: RawTable, places: list[int | None]) -> None:
        self.names = None
        self._table = table
        self._places = places

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._table), len(self._places)

    def rows(self, index: slice | Array) -> RawTable:
        return _Reordered(self._table.rows(index), self._places)

    def numbers(self) -> Array | None:
        is_in_order = self._places == list(range(self._table.shape[1]))
        return self._table.numbers() if is_in_order else None

    def numbers_at(self, columns: Array) -> Matrix | None:
        return self._table.numbers_at(np.array([self._places[j] for j in columns], int))

    def column(self, j: int) -> RawColumn:
        place = self._places[j]
        if place is None:
            return RawColumn.of(j, np.full(len(self), np.nan))
        return self._table.column(place)
