"""A column of dates or moments, which may be text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from .._state import Record, check_fields, require
from .._typing import Array
from .._warnings import warn
from ._column import RawColumn
from ._date_text import ORDERS, TypedDates, read_dates
from ._encoder import ENCODERS, AmbiguousColumn, quoted
from ._quantities import Quantities, are_mostly_readable

_DAY = 86_400
_CYCLES = np.array([365.2425 * _DAY, 7 * _DAY, _DAY])
_MONDAY = 4 * _DAY  # the first one of 1970
_POSIX_FIRST_YEAR = 1969
_DATES_PER_ORDER = 20  # a column of fewer may have more years than days by chance


@ENCODERS.tagged("dates")
@dataclass(frozen=True)
class Dates(Quantities):
    """The time in seconds, and its place in the year, the week and the day; if zoned, in UTC."""

    order: str | None = None  # None if no training date had to be told
    first_year: int = _POSIX_FIRST_YEAR  # of the century in which years of two digits lie
    is_zoned: bool | None = None  # None takes either

    _noun = "dates"
    _feature_count = 1 + len(_CYCLES)

    @classmethod
    def for_texts(cls, texts: Sequence[str]) -> Self | None:
        """Return the encoder for a column's distinct texts, or None if they are no dates."""
        texts = cls()._without_gaps(texts)
        readings = _in_each_order(texts)
        in_any_way = ~np.isnan(np.fmax.reduce([read.seconds for read in readings.values()]))
        if not are_mostly_readable(texts, in_any_way):
            return None
        order = _settled_order(texts, readings)
        read = readings[order or ORDERS[0]]
        is_zoned = bool(read.is_zoned[in_any_way].mean() > 0.5)
        encoder = cls(order=order, first_year=_first_year(read.short_years), is_zoned=is_zoned)
        if are_mostly_readable(texts, ~np.isnan(encoder._read(texts))):
            return encoder
        if are_mostly_readable(texts, ~np.isnan(read.seconds)):
            raise AmbiguousColumn("has times with a zone and times without one")
        raise AmbiguousColumn("has dates with the day first and dates with the month first")

    def state(self) -> Record:
        own = {"order": self.order, "first_year": self.first_year, "is_zoned": self.is_zoned}
        return super().state() | own

    @classmethod
    def restore(cls, saved: Record) -> Self:
        """Undo `state`."""
        check_fields(saved, {"first_year": "index", "is_zoned": "flag?"}, {})
        require(saved["order"] in (None, *ORDERS), "order")
        own = saved["order"], saved["first_year"], saved["is_zoned"]
        return cls(*cls._restored_fields(saved), *own)

    def _read(self, texts: Sequence[str]) -> Array:
        read = read_dates(texts, self.order or ORDERS[0], self.first_year)
        is_foreign = read.needs_order & (self.order is None)
        if self.is_zoned is not None:
            is_foreign |= read.is_zoned != self.is_zoned
        return np.where(is_foreign, np.nan, read.seconds)

    def _read_batch(self, texts: Sequence[str], column: RawColumn) -> Array:
        read = read_dates(texts, self.order or ORDERS[0], self.first_year)
        if self.order is None and read.needs_order.any():
            try:
                order = _settled_order(texts, _in_each_order(texts))
            except AmbiguousColumn as error:
                raise column.error(f"{error}; spell them as in training") from None
            return replace(self, order=order)._read_batch(texts, column)
        self._check_zones(read.is_zoned[~np.isnan(read.seconds)], column)
        return read.seconds

    def _read_typed(self, column: RawColumn) -> Array:
        if column.is_probe:
            warn(column.message("held dates in training, so its 0 counts as missing"))
            return np.array([np.nan])
        if not column.is_temporal:
            raise self._refusal(column, "numbers")
        self._check_zones(np.array([column.is_zoned]), column)
        return np.asarray(column.cells.astype("M8[us]").astype(np.int64) / 1e6)

    def _check_zones(self, are_zoned: Array, column: RawColumn) -> None:
        if self.is_zoned is not None and (are_zoned != self.is_zoned).any():
            then, now = ("a", "none") if self.is_zoned else ("no", "one")
            raise column.error(
                f"had {then} time zone in training, but now has {now}, so its hours cannot be "
                "compared; convert it to the times of training"
            )

    def _features(self, values: Array) -> Array:
        return np.column_stack([values, (values[:, None] - [0, _MONDAY, 0]) % _CYCLES])


def _in_each_order(texts: Sequence[str]) -> dict[str, TypedDates]:
    return {order: read_dates(texts, order, _POSIX_FIRST_YEAR) for order in ORDERS}


def _settled_order(texts: Sequence[str], readings: dict[str, TypedDates]) -> str | None:
    """Return the one order that reads the most texts, or None if none needs an order."""
    needs_order = readings["dmy"].needs_order
    if not needs_order.any():
        return None
    failures = {order: np.isnan(read.seconds).sum() for order, read in readings.items()}
    # Nearly every 25/03/21 can be read year first too. That is rare, and shows in the last number,
    # which then takes more values than the first.
    last, first = (len(np.unique(readings[order].short_years)) for order in ("dmy", "ymd"))
    if last <= first or len(texts) < _DATES_PER_ORDER:
        del failures["ymd"]
    best, *others = sorted(failures, key=failures.__getitem__)
    for other in others:
        same = np.array_equal(readings[other].seconds, readings[best].seconds, equal_nan=True)
        if failures[other] == failures[best] and not same:
            shown = quoted(list(compress(texts, needs_order)))
            raise AmbiguousColumn(f"has dates that do not show which number is the day: {shown}")
    return best


def _first_year(short_years: Array) -> int:
    """Return the start of the century that has its ends in the widest gap between the years."""
    years = np.unique(short_years[~np.isnan(short_years)])
    if not len(years):
        return _POSIX_FIRST_YEAR
    gaps = np.diff(years, append=years[0] + 100)
    return 1900 + int(years[gaps.argmax()] + (gaps.max() + 1) // 2) % 100
