"""Parsing many texts at once.

A text's pattern has a 9 for each digit, as in ``$9,999.99``. A column has few patterns however long
it is, so a regular expression reads each pattern once, and NumPy cuts the fields out of its texts.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from .._typing import Array

_LONGEST = 48  # characters; a longer text is neither a number nor a date
_ZERO, _NINE, _COMMA, _POINT = map(ord, "09,.")


class PatternGroup(NamedTuple):
    """The texts of one pattern, which is in lower case."""

    pattern: str
    positions: Array
    characters: Array  # a row of code points for each text

    def digits(self, span: tuple[int, int]) -> Array:
        """Return the code points of the digits within a span of the pattern."""
        return self.characters[:, [k for k in range(*span) if self.pattern[k].isdigit()]]

    def integers(self, span: tuple[int, int]) -> Array:
        """Return the whole numbers that a span's digits spell, or zeros if it has none."""
        digits = self.digits(span).astype(np.int64) - _ZERO
        return np.asarray(digits @ 10 ** np.arange(digits.shape[1])[::-1])

    def floats(self, *parts: str | tuple[int, int]) -> Array:
        """Return the numbers that some literal texts and the digits of some spans spell."""
        columns = [
            np.tile(np.array(list(map(ord, part)), np.uint32), (len(self.positions), 1))
            if isinstance(part, str)
            else self.digits(part)
            for part in parts
        ]
        with np.errstate(over="ignore"):
            return _as_text(np.hstack(columns)).astype(float)


def group_by_pattern(texts: Sequence[str]) -> Iterator[PatternGroup]:
    """Yield the texts of each pattern. A lone zero before a comma or a point stays a zero."""
    texts = list(map(partial(normalize, "NFKC"), texts))  # as for digits of full width
    lengths = np.fromiter(map(len, texts), int, len(texts))
    short = np.flatnonzero((lengths > 0) & (lengths <= _LONGEST))
    if not len(short):
        return
    fixed = np.array(texts, object)[short].astype(f"U{lengths[short].max()}")
    characters = fixed.view(np.uint32).reshape(len(short), -1)
    is_digit = (characters >= _ZERO) & (characters <= _NINE)
    follows_digit = np.pad(is_digit[:, :-1], ((0, 0), (1, 0)))
    before_mark = np.pad(np.isin(characters[:, 1:], (_COMMA, _POINT)), ((0, 0), (0, 1)))
    is_lone_zero = (characters == _ZERO) & before_mark & ~follows_digit
    masked = np.where(is_digit & ~is_lone_zero, np.uint32(_NINE), characters)
    patterns, pattern_of = np.unique(_as_text(masked), return_inverse=True)
    by_pattern = np.split(np.argsort(pattern_of), np.bincount(pattern_of).cumsum()[:-1])
    for pattern, own in zip(patterns.tolist(), by_pattern, strict=True):
        if len(pattern.lower()) == len(pattern):
            yield PatternGroup(pattern.lower(), short[own], characters[own])


def _as_text(characters: Array) -> Array:
    return np.ascontiguousarray(characters).view(f"U{characters.shape[1]}").ravel()
