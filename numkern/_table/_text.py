"""A column whose wording matters: free text, or categories that are often new or misspelt."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self
from unicodedata import normalize

import numpy as np

from .._blocks import spaced_rows
from .._typing import Array
from ._categories import Categories
from ._column import BLANK, RawColumn, Texts
from ._encoder import ENCODERS
from ._levels import level_key
from ._ngrams import LONGEST_TEXT
from ._verbatim import Verbatim, text_digests

_FEWEST_TEXTS = 10  # fewer say nothing of what wording means
# Levels gain from like ones if there are many, and if some of the rows are in rare ones.
_FEWEST_LEVELS = 30
_RARE_ROWS = 3
_RARE_SHARE = 0.05
_SENTENCE = 60  # characters; a text this long is no mere label, however often it was repeated

# A word that ends in a number or has two digits in a row, or a group of hexadecimal digits.
_SERIAL = re.compile(r"\b(?:[^\W\d]*\d+|\w*?\d\d\w*|[\da-f]{4,}|[\dA-F]{4,})\b")
_GLANCE = 512  # texts
_MOST = 0.85  # of them
_TEXTS_PER_SERIES = 16


@ENCODERS.tagged("free_text")
@dataclass(frozen=True)
class FreeText(Verbatim):
    """Texts that hardly ever repeat."""

    is_text: bool = True

    def wording(self, column: RawColumn) -> Texts:
        """Return the column's texts. Every word for a gap is the empty one."""
        texts, rows = column.texts
        return Texts(list(map(_canonical, texts)), rows)

    def parse(self, column: RawColumn) -> Array:
        texts, rows = self.wording(column)
        return np.asarray(text_digests(texts)[rows])


@ENCODERS.tagged("worded_categories")
@dataclass(frozen=True)
class WordedCategories(Categories):
    """Categories whose levels are also alike by their wording, so that a new one says something."""

    @classmethod
    def of(cls, categories: Categories) -> Self:
        """Return the encoder of the same levels."""
        return cls(categories.levels, expects_new_levels=True)

    def wording(self, column: RawColumn) -> Texts:
        """Return the column's texts, with a known level in its usual spelling."""
        texts, rows = column.texts
        pairs = zip(texts, self._look_up(texts), strict=True)
        usual = (text if np.isnan(code) else self.levels[int(code)] for text, code in pairs)
        return Texts(list(map(_canonical, usual)), rows)


Worded = FreeText | WordedCategories


def worded_encoder(
    column: RawColumn, counts: Array, categories: Categories | None
) -> Worded | None:
    """Return an encoder if the wording is worth reading, given the column's categories if any."""
    if column.cells.dtype != object:
        return None
    if categories is not None and not _gain_from_wording(column, counts, categories):
        return None
    if not all(issubclass(kind, str | bytes) for kind in set(map(type, column.cells))):
        return None
    texts = list(filter(_canonical, column.texts.distinct))
    if len(texts) < _FEWEST_TEXTS or _are_identifiers(texts):
        return None
    return FreeText() if categories is None else WordedCategories.of(categories)


def _gain_from_wording(column: RawColumn, counts: Array, categories: Categories) -> bool:
    if len(categories.levels) < _FEWEST_LEVELS:
        return False
    totals = column.texts.totals(counts)
    are_rare = totals[totals <= _RARE_ROWS].sum() >= _RARE_SHARE * totals.sum()
    return bool(are_rare or np.median(list(map(len, categories.levels))) >= _SENTENCE)


def _are_identifiers(texts: Sequence[str]) -> bool:
    """Return whether distinct texts differ only in serial numbers, or are words of one length.

    The targets cannot tell: in a file that is sorted by class, a serial number predicts it.
    """
    ordered = sorted(texts)
    glance = [ordered[k][:LONGEST_TEXT] for k in spaced_rows(len(texts), _GLANCE)]
    words = [text for text in glance if " " not in text]
    most = _MOST * len(glance)
    if max(Counter(map(len, words)).values(), default=0) >= most:
        return True
    # Codes come in several series, such as A-1 and B-1. Phrases that differ in a word are text.
    series = max(len(glance) // _TEXTS_PER_SERIES, 1) if len(words) >= most else 1
    forms = Counter(_SERIAL.sub("0", text) for text in glance)
    return sum(count for _, count in forms.most_common(series)) >= most


def _canonical(text: str) -> str:
    """Blank a word for a gap, and join letters to their accents, which macOS may store apart."""
    return normalize("NFC", text) if len(text) > _SENTENCE or level_key(text) else BLANK
