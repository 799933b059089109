"""Turning a kernel's `columns` into positions."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np

#: Positions of columns. None is all of them.
Columns: TypeAlias = tuple[int, ...] | None


def as_frame(X: Any) -> nw.DataFrame[Any] | None:
    """Return a frame of polars, Arrow or the like in one form. That of pandas needs none."""
    is_other = nw.dependencies.is_into_dataframe(X) and not hasattr(X, "iloc")
    return nw.from_native(X, eager_only=True) if is_other else None


def column_names(X: Any) -> Any:
    """Return the names of a frame's columns, or None for anything else."""
    frame = as_frame(X)
    return getattr(X, "columns", None) if frame is None else frame.columns


class ColumnIndex:
    """The columns of a table: how many there are, and their names if they have any."""

    def __init__(
        self, width: int, names: Sequence[Any] | None = None, argument: str = "columns"
    ) -> None:
        self.width = width
        self._argument = argument  # that errors name
        self._names = None if names is None else list(names)

    def positions(self, columns: Any) -> Columns:
        """Return the positions that a slice, a mask, or a list of positions or names stands for."""
        if columns is None:
            return None
        chosen = self._slice(columns) if isinstance(columns, slice) else self._list(columns)
        if not chosen:
            raise ValueError(
                f"{self._argument}={columns!r} selects none of the {self.width} columns of X."
            )
        return tuple(self._position(column) for column in chosen)

    def _list(self, columns: Any) -> list[Any]:
        chosen: list[Any] = np.asarray(columns, dtype=object).ravel().tolist()
        is_mask = chosen and all(isinstance(column, bool | np.bool_) for column in chosen)
        if not is_mask:
            return chosen
        if len(chosen) != self.width:
            raise ValueError(
                f"{self._argument} has {len(chosen)} flags, but X has {self.width} columns."
            )
        return [position for position, flag in enumerate(chosen) if flag]

    def _slice(self, columns: slice) -> list[int]:
        start = columns.start
        stop = columns.stop
        if isinstance(start, str):
            start = self._position(start)
        if isinstance(stop, str):  # includes its end, as in pandas
            stop = self._position(stop) + 1
        if not all(end is None or isinstance(end, Integral) for end in (start, stop)):
            raise TypeError(
                f"{self._argument}={columns!r} must be a slice of positions or of names."
            )
        if stop is not None and stop > self.width:
            raise ValueError(
                f"{self._argument}={columns!r} reaches past the {self.width} columns of X."
            )
        return list(range(self.width)[start : stop : columns.step])

    def _position(self, column: Any) -> int:
        if isinstance(column, str):
            if self._names is None:
                raise ValueError(
                    f"{self._argument} names {column!r}, but X has no column names; pass a "
                    "DataFrame, or give positions."
                )
            if column not in self._names:
                raise ValueError(f"{self._argument} names {column!r}, which is not a column of X.")
            return self._names.index(column)
        if not isinstance(column, Integral):
            raise TypeError(
                f"{self._argument} must be a slice, positions or names; it holds {column!r}."
            )
        if not -self.width <= int(column) < self.width:
            raise ValueError(
                f"{self._argument} holds position {column}, but X has {self.width} columns."
            )
        return int(column) % self.width
