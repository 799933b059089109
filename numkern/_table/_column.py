"""One column of a raw table, in the same form whichever library or file it came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import repeat
from numbers import Integral, Real
from operator import methodcaller
from typing import Any, NamedTuple, Self

import numpy as np

from .._inputs import GAP_TYPES
from .._typing import Array

#: The text of a cell that has no value.
BLANK = ""
#: What people and programs write for a missing value, in lower case.
GAP_WORDS = frozenset(
    {BLANK, "?", "-", "--", "---", "–", "—", ".", "na", "n/a", "n.a.", "nan", "nat", "null", "none"}
    | {"<na>", "\\n", "#n/a", "#na", "#div/0!", "#value!", "#num!", "#ref!", "missing", "unknown"}
)
#: Up to here a float holds every whole number.
EXACT_FLOATS = 2**53

_SECOND = np.timedelta64(1, "s")


class Texts(NamedTuple):
    """A column's distinct cells as text, and each row's position among them."""

    distinct: list[str]
    rows: Array

    def totals(self, weights: Array) -> Array:
        """Return the weight of each text's rows."""
        return np.bincount(self.rows, weights, len(self.distinct))


@dataclass(frozen=True)
class RawColumn:
    """The cells that are present: booleans, numbers, moments in UTC, or any objects."""

    name: Any
    cells: Array
    present: Array  # a flag for each row
    is_declared_category: bool = False
    is_zoned: bool = False
    is_duration: bool = False  # whose cells are seconds
    is_probe: bool = False  # of a row that only tests whether a model is fitted

    @classmethod
    def of(cls, name: Any, cells: Array, present: Array | None = None, **traits: bool) -> Self:
        """Find the gaps that remain among the cells, and the type that objects have in common."""
        present = np.ones(len(cells), bool) if present is None else present.copy()
        if cells.dtype.kind in "SUT":
            cells = cells.astype(object)
        is_gap = _gaps(cells)
        if is_gap.any():
            present[present] = ~is_gap
            cells = cells[~is_gap]
        if cells.dtype == object:
            cells = _narrowed(cells)
        if cells.dtype.kind == "c":
            raise ValueError(f"Complex data not supported, as in column {name!r} of X.")
        if cells.dtype.kind == "m":
            return cls(name, cells / _SECOND, present, is_duration=True)
        return cls(name, cells, present, **traits)

    @property
    def is_numeric(self) -> bool:
        return self.cells.dtype.kind in "biuf"

    @property
    def is_temporal(self) -> bool:
        return self.cells.dtype.kind == "M"

    def by_row(self, values: Array) -> Array:
        """Return a float for each row, given one for each cell; NaN is a gap."""
        if len(values) == len(self.present):
            return values.astype(float)
        spread = np.full(len(self.present), np.nan)
        spread[self.present] = values
        return spread

    @cached_property
    def texts(self) -> Texts:
        """Equal values of different types, as two files may give them, have the same text."""
        if self.cells.dtype == object:
            spelled = np.empty(len(self.cells), object)
            kinds, kind_of = _factorize(list(map(type, self.cells)))
            for k, kind in enumerate(kinds):
                spelled[kind_of == k] = list(_spell_objects(kind, self.cells[kind_of == k]))
            places: Array | slice = slice(None)
        else:
            values, places = np.unique(self.cells, return_inverse=True)
            spelled = np.array(list(_spell_array(values)), object)
        blanks = [] if self.present.all() else [BLANK]
        distinct, positions = _factorize([*spelled, *blanks])
        rows = np.full(len(self.present), positions[-1])
        rows[self.present] = positions[: len(spelled)][places]
        return Texts(distinct, rows)

    def error(self, fault: str) -> ValueError:
        """Return an error that names this column."""
        return ValueError(self.message(fault))

    def message(self, fault: str) -> str:
        """Return a sentence about this column."""
        return f"Column {self.name!r} of X {fault}."


def _factorize(items: Sequence[Any]) -> tuple[list[Any], Array]:
    """Return the distinct items, and each item's position among them."""
    distinct = list(dict.fromkeys(items))
    positions = dict(zip(distinct, range(len(distinct)), strict=True))
    return distinct, np.fromiter(map(positions.__getitem__, items), np.intp, len(items))


def _gaps(cells: Array) -> Array:
    if cells.dtype != object:
        return np.asarray(cells != cells)
    is_gap = np.zeros(len(cells), bool)
    kinds, kind_of = _factorize(list(map(type, cells)))
    for k, kind in enumerate(kinds):
        own = kind_of == k
        if kind.__name__ in GAP_TYPES:
            is_gap[own] = True
        elif issubclass(kind, float | np.floating | np.datetime64 | np.timedelta64):
            is_gap[own] = cells[own] != cells[own]
    return is_gap


def _narrowed(objects: Array) -> Array:
    """Return objects that are all numbers, or all NumPy's times, as an array of their type."""
    kinds = set(map(type, objects))
    if kinds == {Decimal}:
        floats = objects.astype(float)
        are_whole = np.isfinite(floats).all() and (floats == floats.round()).all()
        return np.array(list(map(int, objects))) if are_whole else floats
    for family in (Real | np.bool_, np.datetime64):
        if all(issubclass(kind, family) for kind in kinds):
            return np.array(objects.tolist())
    return objects


def _spell_array(values: Array) -> Iterable[str]:
    if values.dtype.kind == "M":
        return map(str, np.datetime_as_string(values, "s"))
    return _spell_objects(float if values.dtype.kind == "f" else int, values.tolist())


def _spell_objects(kind: type, objects: Any) -> Iterable[str]:
    """Return the texts of objects of one type. Built-in maps keep the loop out of Python."""
    if issubclass(kind, str):
        return map(str.strip, objects)
    if issubclass(kind, bytes):
        return map(str.strip, map(methodcaller("decode", errors="replace"), objects))
    if issubclass(kind, timedelta | np.timedelta64):
        return _spell_objects(float, np.array(list(objects), "m8[us]") / _SECOND)
    if issubclass(kind, Integral | np.bool_):
        return map(str, map(int, objects))
    if issubclass(kind, Real):
        floats = np.array(objects, float) + 0.0  # −0.0 becomes 0.0
        return map(str.removesuffix, map(repr, floats.tolist()), repeat(".0"))
    if issubclass(kind, time):
        return _spell_objects(timedelta, map(_since_midnight, objects))
    if hasattr(kind, "to_timestamp"):  # a pandas Period
        return _spell_objects(date, map(methodcaller("to_timestamp"), objects))
    return map(methodcaller("isoformat") if issubclass(kind, date) else str, objects)


def _since_midnight(moment: time) -> timedelta:
    return timedelta(hours=moment.hour, minutes=moment.minute, seconds=moment.second)
