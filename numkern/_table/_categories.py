"""A column of categories: as codes, or as 0/1 columns for what needs numbers."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import compress, repeat
from typing import Self

import numpy as np

from .._state import Record, check_fields
from .._typing import Array
from .._warnings import warn
from ._column import BLANK, EXACT_FLOATS, GAP_WORDS, RawColumn
from ._encoder import ENCODERS, Encoder, quoted, saved_strings
from ._levels import find_levels, level_key

#: The code of every level that training has not seen.
UNSEEN = -1
#: Fewer rows than this may all have different levels by chance, and the next rows repeat them.
FEWEST_NAMES = 10

_FEWEST_REPEATS = 0.05  # of the rows, that share their text with another; or it only names them
_OFTEN_NEW = 0.25  # of the rows; if so many have a level of their own, new levels are no surprise
_MOST_OF_A_BATCH = 0.5


@ENCODERS.tagged("categories")
@dataclass(frozen=True)
class Categories(Encoder):
    """A code for each level, the commonest first. A gap is a level like any other.

    Two levels are the numbers 0 and 1, and anything else then lies halfway.
    """

    levels: tuple[str, ...]
    matches_spellings: bool = True  # whether another spelling of a level counts as that level
    expects_new_levels: bool = False
    _codes: dict[str, int] = field(init=False, repr=False, compare=False)
    _codes_by_key: dict[str, int] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        codes = {level: code for code, level in enumerate(self.levels)}
        # In reverse, so that of two levels with one key the commoner gets it.
        by_key = {level_key(level): codes[level] for level in reversed(self.levels)}
        for key, alias in _aliases(by_key.keys() - {BLANK}):
            by_key.setdefault(alias, by_key[key])
        object.__setattr__(self, "_codes", codes)
        object.__setattr__(self, "_codes_by_key", by_key if self.matches_spellings else {})

    @classmethod
    def learn(cls, column: RawColumn, counts: Array) -> Self | None:
        """Return the levels of rows that occur so many times, or None if they only name rows."""
        totals = column.texts.totals(counts)
        are_names = totals[totals > 1].sum() < _FEWEST_REPEATS * totals.sum()
        if are_names and len(totals) >= FEWEST_NAMES:
            return None
        found = find_levels(column.texts.distinct, totals)
        levels = sorted(found, key=level_key) if len(found) == 2 else found
        # The share of rows that are alone in their level is Good and Turing's chance of a new one.
        alone = sum(count for count in found.values() if count <= 1)
        return cls(tuple(levels), expects_new_levels=bool(alone > _OFTEN_NEW * totals.sum()))

    @property
    def width(self) -> int:
        return 1

    @property
    def is_coded(self) -> bool:
        return len(self.levels) > 2

    @property
    def gap_code(self) -> float:
        """The code of a gap, or NaN if training had none."""
        return float(self._look_up([BLANK])[0])

    def parse(self, column: RawColumn) -> Array:
        self._check_digits(column)
        texts, rows = column.texts
        codes = self._look_up(texts)
        is_new = np.isnan(codes)
        if is_new.any() and not self.expects_new_levels:
            self._warn_of_new_levels(column, is_new)
        return np.asarray(codes[rows])

    def expand(self, values: Array) -> Array:
        return np.nan_to_num(values, nan=UNSEEN if self.is_coded else 0.5)[:, None]

    def unknown(self, column: RawColumn) -> list[str]:
        texts = column.texts.distinct
        return list(compress(texts, np.isnan(self._look_up(texts))))

    def including(self, texts: Collection[str], name: object) -> Self:
        new = find_levels(list(texts), np.ones(len(texts)))
        return replace(self, levels=(*self.levels, *new))

    def state(self) -> Record:
        return {
            "levels": list(self.levels),
            "matches_spellings": self.matches_spellings,
            "expects_new_levels": self.expects_new_levels,
        }

    @classmethod
    def restore(cls, saved: Record) -> Self:
        """Undo `state`."""
        flags = ("matches_spellings", "expects_new_levels")
        check_fields(saved, dict.fromkeys(flags, "flag"), {})
        return cls(saved_strings(saved, "levels"), *(saved[flag] for flag in flags))

    def _look_up(self, texts: list[str]) -> Array:
        codes = np.fromiter(map(self._codes.get, texts, repeat(np.nan)), float, len(texts))
        for k in np.flatnonzero(np.isnan(codes)):
            codes[k] = self._codes_by_key.get(level_key(texts[k]), np.nan)
        return codes

    def _check_digits(self, column: RawColumn) -> None:
        """Refuse long codes that a reader has rounded, as pandas does if one of them is missing."""
        if column.cells.dtype.kind != "f" or not (np.abs(column.cells) >= EXACT_FLOATS).any():
            return
        if any(level.isdecimal() and int(level) != float(level) for level in self.levels):
            raise column.error(
                "holds codes that are too long for floats, and have lost their last digits; read "
                "it as text, or as integers that may be missing"
            )

    def _warn_of_new_levels(self, column: RawColumn, is_new: Array) -> None:
        texts, rows = column.texts
        is_new = is_new & (np.array(texts, object) != BLANK)
        if is_new[rows].mean() > _MOST_OF_A_BATCH:
            warn(
                column.message(
                    f"mostly holds levels that training has not seen, such as "
                    f"{quoted(list(compress(texts, is_new)))}, and so says little. Training had "
                    f"{quoted(self.levels[:3])}; if those are meant, spell them so"
                )
            )


def _aliases(keys: set[str]) -> list[tuple[str, str]]:
    """Return pairs of a level's key and another that can only mean it, given all the keys."""
    gaps = [(word, BLANK) for word in sorted(keys & GAP_WORDS)]
    for true, false in ("yn", "tf"):
        if keys - {word for word, _ in gaps} == {true, false}:
            return [*gaps, (true, "1"), (false, "0")]
    return gaps


@ENCODERS.tagged("one_hot")
@dataclass(frozen=True)
class OneHot(Categories):
    """A 0/1 column for each level, or one for two."""

    @property
    def width(self) -> int:
        return 1 if len(self.levels) == 2 else len(self.levels)

    @property
    def is_coded(self) -> bool:
        return False

    def expand(self, values: Array) -> Array:
        if len(self.levels) == 2:
            return super().expand(values)
        return np.asarray(values[:, None] == np.arange(len(self.levels)), float)
