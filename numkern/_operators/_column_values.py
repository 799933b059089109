"""A number for each column of a table, as a kernel's description holds it."""

from typing import Any, Self

import numpy as np

from .._blocks import spaced_rows
from .._typing import Array

_HASHED = 64  # of the values; equality compares them all


class ColumnValues:
    """A vector that hashes and compares by value. As a tuple it would take four times the memory.

    It shares its array, which must not change afterwards.
    """

    def __init__(self, values: Array) -> None:
        self._values = np.asarray(values, np.float64)
        self._hash = hash(tuple(self._values[spaced_rows(len(values), _HASHED)].tolist()))

    @classmethod
    def restore(cls, saved: Array | None) -> Self | None:
        """Undo `as_array`."""
        return None if saved is None else cls(saved)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._values, dtype, copy=copy)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ColumnValues):
            return NotImplemented
        return self is other or np.array_equal(self._values, other._values)
