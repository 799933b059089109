"""How one column becomes numbers: as numbers with gaps, as dates, or as categories.

scikit-learn's encoders and imputers take no weights, and could be saved only by pickle.
"""

import math
import re
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from typing import Self

import numpy as np

from ..._state import Record, Registry, check_fields, require
from ..._typing import Array
from ..._warnings import warn
from .._weights import weighted_quantile
from ._raw import MISSING, RawColumn

ENCODERS = Registry()

_LARGEST = 1e300  # the difference of two values must be finite
# A column of text holds numbers if at most this many different words, such as "?", mark its gaps,
_MOST_MARKERS = 10
# and if each comes with this many different numbers, unless it is one sign alone.
_NUMBERS_PER_MARKER = 5
_MOST_LEVELS = 128  # each takes a column; the rarer ones count as unseen
_FEW_LEVELS = 32  # a column of more, each in one distinct row, is an identifier
_NOTABLE_LOSS = 0.2  # of a column's rows, whose texts get no level
_LOOKS_NUMERIC = re.compile(r"\W*\d[\d\W]*")  # as prices, percentages and dates do
_DAY = 86_400
_CYCLES = np.array([365.2425 * _DAY, 7 * _DAY, _DAY])
_MONDAY = 4 * _DAY  # the first one of 1970


class Encoder(ABC):
    """Reads a column as one number a row, and expands those into `width` finite columns."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of columns."""

    @abstractmethod
    def parse(self, column: RawColumn) -> Array:
        """Return a number for each row, equal only for equal values; NaN is a gap."""

    @abstractmethod
    def fitted(self, values: Array, weights: Array) -> Self | None:
        """Learn from the parsed values of the distinct rows. None drops the column."""

    @abstractmethod
    def expand(self, values: Array) -> Array:
        """Return the columns for some parsed values."""

    @abstractmethod
    def state(self) -> Record:
        """Return the fields to save."""


@ENCODERS.tagged("numbers")
@dataclass(frozen=True)
class Numbers(Encoder):
    """A gap becomes the median, and is flagged in a second column if the training rows had any."""

    markers: tuple[str, ...] = ()  # the words that stand for gaps
    median: float = 0.0
    flags_gaps: bool = False

    @property
    def width(self) -> int:
        return self._features(np.zeros(1)).shape[1] + self.flags_gaps

    @staticmethod
    def read(text: str) -> float | None:
        """Return the number that a text stands for, if any."""
        with suppress(ValueError):
            return None if "_" in text else float(text)
        return None

    def parse(self, column: RawColumn) -> Array:
        values = column.values if column.is_numeric else self._parse_texts(column)
        if np.isinf(values).any():
            raise column.error("contains infinity; replace it, with NaN if it is missing")
        if (np.abs(values) > _LARGEST).any():
            raise column.error(f"holds values beyond {_LARGEST:g}; scale it down")
        return values

    def fitted(self, values: Array, weights: Array) -> Self:
        known = ~np.isnan(values)
        median = float(weighted_quantile(values[known], weights[known], 0.5))
        return replace(self, median=median, flags_gaps=not known.all())

    def expand(self, values: Array) -> Array:
        gaps = np.isnan(values)
        features = self._features(np.where(gaps, self.median, values))
        return np.column_stack([features, gaps]) if self.flags_gaps else features

    def state(self) -> Record:
        return {"markers": list(self.markers), "median": self.median, "flags_gaps": self.flags_gaps}

    @classmethod
    def restore(cls, saved: Record) -> Self:
        """Undo `state`."""
        check_fields(saved, {"median": "real", "flags_gaps": "flag"}, {})
        return cls(_strings(saved, "markers"), saved["median"], saved["flags_gaps"])

    def _features(self, values: Array) -> Array:
        return values[:, None]

    def _parse_texts(self, column: RawColumn) -> Array:
        texts, rows = column.texts()
        values = np.full(len(texts), np.nan)
        for k, text in enumerate(texts):
            if text == MISSING or text in self.markers:
                continue
            values[k] = self._require(self.read(text), text, column)
        return values[rows]

    def _require(self, value: float | None, text: str, column: RawColumn) -> float:
        if value is None:
            kind = type(self).__name__.lower()
            raise column.error(f"held {kind} in training, but now {text[:40]!r}; use NaN for a gap")
        return value


@ENCODERS.tagged("dates")
class Dates(Numbers):
    """The time in seconds, and its place in the year, the week and the day, all in UTC."""

    @staticmethod
    def read(text: str) -> float | None:
        if re.match(r"\d{4}-\d\d-\d\d", text):
            with suppress(ValueError):
                moment = datetime.fromisoformat(text)
                return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        return None

    def parse(self, column: RawColumn) -> Array:
        return self._parse_texts(column)

    def _features(self, values: Array) -> Array:
        return np.column_stack([values, (values[:, None] - [0, _MONDAY, 0]) % _CYCLES])


@ENCODERS.tagged("categories")
@dataclass(frozen=True)
class Categories(Encoder):
    """A 0/1 column for each level, or one for two. A gap is a level like any other."""

    levels: tuple[str, ...]

    @property
    def width(self) -> int:
        return 1 if len(self.levels) == 2 else len(self.levels)

    def parse(self, column: RawColumn) -> Array:
        texts, rows = column.texts()
        codes = {level: code for code, level in enumerate(self.levels)}
        return np.array([codes.get(text, math.nan) for text in texts], float)[rows]

    def fitted(self, values: Array, weights: Array) -> Self | None:
        # A level of one row says nothing about any other row.
        codes = values.astype(int)
        counts = np.bincount(codes)
        repeated = (np.bincount(codes, weights) >= 2) & (len(counts) <= _FEW_LEVELS)
        useful = np.flatnonzero((counts >= 2) | repeated)
        kept = np.sort(useful[np.argsort(-counts[useful], kind="stable")[:_MOST_LEVELS]])
        return replace(self, levels=tuple(self.levels[k] for k in kept)) if len(kept) else None

    def expand(self, values: Array) -> Array:
        if len(self.levels) == 2:
            return np.nan_to_num(values, nan=0.5)[:, None]
        return np.asarray(values[:, None] == np.arange(self.width))

    def state(self) -> Record:
        return {"levels": list(self.levels)}

    @classmethod
    def restore(cls, saved: Record) -> Self:
        """Undo `state`."""
        return cls(_strings(saved, "levels"))


def choose_encoder(column: RawColumn, categorical: bool, is_sample: bool) -> Encoder | None:
    """Return the unfitted encoder that suits a training column, or None if that is constant."""
    categorical = categorical or column.declared_categorical
    encoder: Encoder = Numbers()
    if categorical or not column.is_numeric:
        encoder = _for_texts(column, categorical)
    values = np.unique(encoder.parse(column))
    may_vary = is_sample and not np.isnan(values).all()
    return encoder if len(values) > 1 or may_vary else None


def warn_of_lost_levels(column: RawColumn, encoder: Encoder | None) -> None:
    """Warn if many rows of a column get no level."""
    lost = np.ones(len(column.values), bool) if encoder is None else np.isnan(encoder.parse(column))
    if lost.mean() < _NOTABLE_LOSS:
        return
    texts = column.texts()[0]
    if column.is_numeric or sum(map(bool, map(_LOOKS_NUMERIC.fullmatch, texts))) < len(texts) / 2:
        advice = "Group its rare levels, or encode it with scikit-learn's TargetEncoder."
        if encoder is None:
            advice = "Drop it if it only names the rows; if it is free text, turn it into numbers."
    else:
        advice = "If it holds numbers or dates, convert it first."
    warn(
        f"Column {column.name!r} of X is read as {len(texts)} categories, such as "
        f"{texts[-1][:40]!r}, and is ignored in the {lost.mean():.0%} of rows whose category is "
        f"too rare. {advice}"
    )


def widening_values(column: RawColumn, categorical: bool) -> set[str] | None:
    """Return enough of the texts that could become levels, or None if it holds plain numbers."""
    if column.is_numeric and not categorical:
        return None
    return set(column.texts()[0][:_MOST_LEVELS])


def widest_encoding(values: set[str] | None) -> int:
    """Return the most columns that one with those `widening_values` can be encoded in."""
    if values is None:
        return Numbers(flags_gaps=True).width
    return max(min(len(values), _MOST_LEVELS), Dates(flags_gaps=True).width)


def unreadable_rows(column: RawColumn) -> Array:
    """Return enough rows to show which words a column has beside numbers, and beside dates."""
    if column.is_numeric:
        return np.empty(0, int)
    texts, rows = column.texts()
    words: list[int] = []
    for kind in (Numbers, Dates):
        unreadable = (k for k, text in enumerate(texts) if text and kind.read(text) is None)
        words += islice(unreadable, _MOST_MARKERS + 1)
    return np.asarray(np.unique(rows, return_index=True)[1][words])


def _for_texts(column: RawColumn, categorical: bool) -> Encoder:
    texts = column.texts()[0]
    present = [text for text in texts if text != MISSING]
    for kind in () if categorical else (Numbers, Dates):
        markers = tuple(text for text in present if kind.read(text) is None)
        readable = len(present) - len(markers)
        words = sum(any(map(str.isalnum, marker)) for marker in markers)
        enough = readable > _NUMBERS_PER_MARKER * max(words, len(markers) - 1)
        if len(markers) <= _MOST_MARKERS and enough:
            return kind(markers)
    return Categories(tuple(texts))


def _strings(saved: Record, name: str) -> tuple[str, ...]:
    require(isinstance(saved[name], list) and all(type(item) is str for item in saved[name]), name)
    return tuple(saved[name])
