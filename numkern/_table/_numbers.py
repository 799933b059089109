"""A column of numbers, which may be typed with a unit."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, repeat
from typing import Self

import numpy as np

from .._state import Record, require
from .._typing import Array
from .._warnings import warn
from ._column import RawColumn
from ._encoder import ENCODERS, AmbiguousColumn, quoted
from ._levels import TRUTHS
from ._number_text import CURRENCY, MARKS, MULTIPLIERS, SECONDS, TypedNumbers, read_numbers
from ._quantities import Quantities, are_mostly_readable

# So few different cells, such as "<=50K" and ">50K", or "2h" and "1d", name classes.
_FEW_CLASSES = 4
# With this many cells such as V51 and E888 among them, numbers are codes too.
_FEWEST_CODES = 3
_CODE = re.compile(r"[^\W\d_]+[-_ ./]?\d.*")
_SUFFIXES = set("abcde")  # of codes such as 4 and 4B
_OTHER_SCALE = 100  # times the training median; bare numbers this large have been multiplied out


@ENCODERS.tagged("numbers")
@dataclass(frozen=True)
class Numbers(Quantities):
    """A bound, such as "<2" or "20+", is read as its number."""

    mark: str = MARKS[0]
    unit: str = ""

    _noun = "numbers"

    @classmethod
    def for_texts(cls, texts: Sequence[str]) -> Self | None:
        """Return the encoder for a column's distinct texts, or None if they are no numbers."""
        texts = cls()._without_gaps(texts)
        readings = {mark: read_numbers(texts, mark) for mark in MARKS}
        mark = min(MARKS, key=lambda mark: np.isnan(readings[mark].values).sum())
        # Euros seldom have three decimals, so 1.250 € is over a thousand if it can be.
        if (readings[","].units == "€").any() and not np.isnan(readings[","].values).any():
            mark = ","
        read = readings[mark]
        unreadable = compress(texts, np.isnan(read.values))
        if sum(map(bool, map(_CODE.fullmatch, unreadable))) >= _FEWEST_CODES:
            return None
        units = Counter(read.units[read.units != ""])
        if units.keys() & _SUFFIXES and (read.units == "").sum() >= _FEWEST_CODES:
            return None
        is_few = len(texts) <= _FEW_CLASSES
        if is_few and (read.is_bound.any() or len(units) > 1):
            return None
        encoder = cls(mark=mark, unit=max(sorted(units), key=units.__getitem__, default=""))
        if are_mostly_readable(texts, ~np.isnan(encoder._in_own_unit(read))):
            return encoder
        in_any_way = ~np.isnan(np.fmax(*(each.values for each in readings.values())))
        if is_few or not are_mostly_readable(texts, in_any_way):
            return None
        examples = dict(zip(read.units[in_any_way], np.array(texts)[in_any_way], strict=True))
        if are_mostly_readable(texts, ~np.isnan(read.values)):
            shown = quoted([str(text) for text in examples.values()])
            raise AmbiguousColumn(f"holds numbers in different units, such as {shown}")
        shown = quoted(
            [texts[int(np.argmax(np.isnan(r.values) & in_any_way))] for r in readings.values()]
        )
        raise AmbiguousColumn(f"has both decimal commas and decimal points, as in {shown}")

    def state(self) -> Record:
        return super().state() | {"mark": self.mark, "unit": self.unit}

    @classmethod
    def restore(cls, saved: Record) -> Self:
        """Undo `state`."""
        require(saved["mark"] in MARKS, "mark")
        require(type(saved["unit"]) is str, "unit")
        return cls(*cls._restored_fields(saved), saved["mark"], saved["unit"])

    def _read(self, texts: Sequence[str]) -> Array:
        return self._in_own_unit(read_numbers(texts, self.mark))

    def _read_batch(self, texts: Sequence[str], column: RawColumn) -> Array:
        read = read_numbers(texts, self.mark)
        if np.isnan(read.values).any():
            # The other decimal mark is taken only if it changes no cell that both can read.
            other = read_numbers(texts, MARKS[self.mark == MARKS[0]])
            agrees = np.isnan(read.values) | (read.values == other.values)
            read = other if agrees.all() and not np.isnan(other.values).any() else read
        unit = next(filter(None, read.units), "")
        if not unit:
            values = self._checked_scale(read.values, column)
        elif self.unit or MULTIPLIERS.fullmatch(unit) or (unit == "%" and self._holds_shares):
            values = self._in_own_unit(read)
        else:
            values = replace(self, unit=unit)._in_own_unit(read)
            if not re.fullmatch(f"{CURRENCY}|%|second", unit):
                warn(
                    column.message(f"had no unit in training; it is assumed to have been {unit!r}")
                )
        for k in np.flatnonzero(np.isnan(values)).tolist():
            values[k] = TRUTHS.get(texts[k].lower(), np.nan)
        return values

    def _read_typed(self, column: RawColumn) -> Array:
        if not column.is_numeric:
            raise self._refusal(column, "dates")
        if not (column.is_duration and self.unit):
            return self._checked_scale(column.cells, column)
        if self.unit not in SECONDS:
            raise self._refusal(column, "durations")
        return np.asarray(column.cells / SECONDS[self.unit])

    def _checked_scale(self, values: Array, column: RawColumn) -> Array:
        """Return bare numbers, unless a unit such as % or k has plainly been multiplied out."""
        sizes = np.abs(values.astype(float))
        if self.unit == "%" and not self._holds_shares and (sizes <= 1).all() and (sizes % 1).any():
            raise column.error("held percentages in training, but now shares; multiply it by 100")
        is_large = (sizes > _OTHER_SCALE * abs(self.median)).sum() > len(sizes) / 2
        if MULTIPLIERS.fullmatch(self.unit) and is_large:
            raise self._refusal(column, f"larger ones without the {self.unit!r}")
        return values

    @property
    def _holds_shares(self) -> bool:
        return abs(self.median) <= 1

    def _in_own_unit(self, read: TypedNumbers) -> Array:
        """Return the values, with NaN for those of another unit. A bare one has the column's."""
        if self.unit in SECONDS:
            own = SECONDS[self.unit]
            seconds = map((SECONDS | {"": own}).get, read.units, repeat(np.nan))
            return np.asarray(read.values * np.fromiter(seconds, float, len(read.units)) / own)
        is_bare = (read.units == "") & (not MULTIPLIERS.fullmatch(self.unit))
        is_own = (read.units == self.unit) | is_bare | (read.values == 0)
        return np.where(is_own, read.values, np.nan)
