"""What numbers and dates share: words that stand for gaps, and how a gap is filled."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import ClassVar, Self

import numpy as np

from .._state import Record, check_fields
from .._typing import Array
from .._warnings import warn
from .._weights import weighted_quantile
from ._column import BLANK, GAP_WORDS, RawColumn
from ._encoder import Encoder, quoted, saved_strings

#: The difference of two values must be finite.
LARGEST = 1e300
# A column may have this many different texts that cannot be read, or this share of those that can,
_MOST_MARKERS = 10
_MARKERS_SHARE = 0.05
# if each comes with this many that can.
_VALUES_PER_MARKER = 5


@dataclass(frozen=True)
class Quantities(Encoder):
    """A gap becomes the median, and is flagged in another column if the training rows had any."""

    markers: tuple[str, ...] = ()  # the texts that stand for gaps, beside `GAP_WORDS`
    median: float = 0.0
    flags_gaps: bool = False

    #: What the column holds, for messages.
    _noun: ClassVar[str]
    _feature_count: ClassVar[int] = 1

    @property
    def width(self) -> int:
        return self._feature_count + self.flags_gaps

    def fitted(self, values: Array, weights: Array) -> Self:
        """Learn how to fill gaps from parsed values."""
        known = ~np.isnan(values)
        median = (
            float(weighted_quantile(values[known], weights[known], 0.5)) if known.any() else 0.0
        )
        return replace(self, median=median, flags_gaps=not known.all())

    def parse(self, column: RawColumn) -> Array:
        if column.cells.dtype == object or not len(column.cells):
            values = self._parse_texts(column)
        else:
            values = column.by_row(self._read_typed(column))
        if np.isinf(values).any():
            raise column.error("contains infinity; replace it, with NaN if it is missing")
        if (np.abs(values) > LARGEST).any():
            raise column.error(f"holds values beyond {LARGEST:g}; scale it down")
        return values

    def expand(self, values: Array) -> Array:
        features = self._features(self.filled(values))
        return np.column_stack([features, np.isnan(values)]) if self.flags_gaps else features

    def filled(self, values: Array) -> Array:
        """Return parsed values without gaps."""
        return np.where(np.isnan(values), self.median, values)

    def unknown(self, column: RawColumn) -> list[str]:
        if column.cells.dtype != object:
            return [] if column.present.all() else [BLANK]
        texts = column.texts.distinct
        return list(compress(texts, np.isnan(self._read(texts))))

    def including(self, texts: Collection[str], name: object) -> Self:
        markers = sorted(self._without_gaps(list(texts)))
        mistyped = [text for text in markers if any(map(str.isdigit, text))]
        if mistyped:
            warn(
                f"Column {name!r} of X holds {self._noun}, but {quoted(mistyped)} cannot be read "
                "like the others, and so count as missing. Spell all of its cells in one way."
            )
        flags_gaps = self.flags_gaps or bool(texts)
        return replace(self, markers=(*self.markers, *markers), flags_gaps=flags_gaps)

    def state(self) -> Record:
        return {"markers": list(self.markers), "median": self.median, "flags_gaps": self.flags_gaps}

    @staticmethod
    def _restored_fields(saved: Record) -> tuple[tuple[str, ...], float, bool]:
        check_fields(saved, {"median": "real", "flags_gaps": "flag"}, {})
        return saved_strings(saved, "markers"), saved["median"], saved["flags_gaps"]

    @abstractmethod
    def _read(self, texts: Sequence[str]) -> Array:
        """Return the values of texts in the training spelling, and NaN for the others."""

    @abstractmethod
    def _read_batch(self, texts: Sequence[str], column: RawColumn) -> Array:
        """Like `_read`, for a column that may have another spelling, if that leaves no doubt."""

    @abstractmethod
    def _read_typed(self, column: RawColumn) -> Array:
        """Return the values of cells that are no text."""

    def _features(self, values: Array) -> Array:
        return values[:, None]

    def _without_gaps(self, texts: Sequence[str]) -> list[str]:
        return list(compress(texts, ~self._are_gaps(texts)))

    def _are_gaps(self, texts: Sequence[str]) -> Array:
        is_word = map(GAP_WORDS.__contains__, map(str.lower, texts))
        is_marker = map(frozenset(self.markers).__contains__, texts)
        return np.fromiter(is_word, bool, len(texts)) | np.fromiter(is_marker, bool, len(texts))

    def _parse_texts(self, column: RawColumn) -> Array:
        distinct, rows = column.texts
        has_value = ~self._are_gaps(distinct)
        texts = list(compress(distinct, has_value))
        read = self._read_batch(texts, column)
        if np.isnan(read).any():
            raise self._refusal(column, repr(texts[np.isnan(read).argmax()][:40]))
        values = np.full(len(distinct), np.nan)
        values[has_value] = read
        return np.asarray(values[rows])

    def _refusal(self, column: RawColumn, found: str) -> ValueError:
        return column.error(
            f"held {self._noun} in training, but now {found}; spell it as it was then, and use "
            "NaN for a gap"
        )


def are_mostly_readable(texts: Sequence[str], readable: Array) -> bool:
    """Return whether so few of a column's distinct texts are not `readable` that they mark gaps."""
    count = int(readable.sum())
    markers = len(texts) - count
    if markers > max(_MOST_MARKERS, _MARKERS_SHARE * count):
        return False
    # One sign alone, such as "*", is taken for a gap however few the values are.
    words = sum(any(map(str.isalnum, marker)) for marker in compress(texts, ~readable))
    return count > _VALUES_PER_MARKER * max(words, markers - 1)
