"""Telling what a training column holds."""

import re

import numpy as np

from .._blocks import spaced_rows
from .._typing import Array
from .._warnings import warn
from ._categories import Categories
from ._column import EXACT_FLOATS, GAP_WORDS, RawColumn
from ._dates import Dates
from ._encoder import AmbiguousColumn, Encoder, quoted
from ._numbers import Numbers
from ._quantities import Quantities
from ._text import worded_encoder

_GLANCE = 64  # texts, which tell whether the whole column is worth parsing
_LONG_INTEGER = re.compile(r"-?\d{16,99}").fullmatch
_COMMON_WORD = 0.05  # of the rows
_HAS_TWO_NUMBERS = re.compile(r"\d\D+\d").search
_HAS_DIGIT = re.compile(r"\d").search
# What programs call the index that they write, which starts again in files that were joined,
_WRITTEN_INDEX = re.compile(r"|index|level_0|unnamed: ?\d+(\.\d+)?|__index_level_\d+__", re.I)
# and what people call one. NO is a gas.
_TYPED_INDEX = re.compile(
    r"(?!NO$)(?i:#|idx|(s|sl|sr)?[ ._]*n[or]\.?"
    r"|(row|record|serial)[ ._]?(n[or]\.?|num|number|names?|index)?"
    r"|(row|.*[ ._-])?id)|.*[a-z]I[dD]"
)
_NEARLY_ALL = 0.9
# Fewer rows than this may all differ by chance, so they must also fill a third of their range.
_ENOUGH_ROWS = 30


def choose_encoder(
    column: RawColumn, counts: Array, is_category: bool, reads_text: bool = False
) -> Encoder | None:
    """Return the encoder that suits a column of rows that occur so many times, if any does.

    One of numbers or dates has yet to be `fitted`. Wording counts only if the caller `reads_text`.
    """
    if not len(column.cells):
        return None
    is_declared = is_category or column.is_declared_category
    if is_declared or _holds_codes(column):
        categories = Categories.learn(column, counts)
        if categories or is_declared or column.cells.dtype.kind == "b":
            may_be_worded = reads_text and not is_category
            return (may_be_worded and worded_encoder(column, counts, categories)) or categories
    try:
        quantities = _as_quantities(column)
    except AmbiguousColumn as doubt:
        advice = "It is read as text; convert it first to make full use of it"
        warn(column.message(f"{doubt}. {advice}"))
        return Categories.learn(column, counts)
    if quantities is None:
        return _as_text(column, counts, reads_text)
    quantities = quantities.including(quantities.unknown(column), column.name)
    _warn_of_merged_words(column, quantities.markers, counts)
    return quantities


def warn_of_ignored_text(column: RawColumn) -> None:
    """Say why a column that has cells got no encoder."""
    warn(
        column.message(
            f"is ignored, as its cells, such as {quoted(column.texts.distinct, 1)}, hardly ever "
            "repeat. Drop it if it only names the rows; if it holds sequences or text, it needs a "
            "kernel such as Spectrum"
        )
    )


def _as_text(column: RawColumn, counts: Array, reads_text: bool) -> Encoder | None:
    categories = Categories.learn(column, counts)
    if reads_text and (worded := worded_encoder(column, counts, categories)):
        return worded
    if categories and categories.expects_new_levels:
        glance = categories.levels[:_GLANCE]
        if 2 * sum(map(bool, map(_HAS_TWO_NUMBERS, glance))) > len(glance):
            advice = "If it holds numbers or dates, convert it first"
            warn(column.message(f"is read as categories, such as {quoted(glance, 1)}. {advice}"))
    return categories


def _warn_of_merged_words(column: RawColumn, markers: tuple[str, ...], counts: Array) -> None:
    if len(markers) < 2:
        return
    totals = dict(zip(column.texts.distinct, column.texts.totals(counts), strict=True))
    common = [word for word in markers if totals[word] >= _COMMON_WORD * counts.sum()]
    if len(common) > 1:
        warn(
            column.message(
                f"holds numbers, so {quoted(common)} all count as missing. If they differ in "
                "meaning, replace them by numbers, or name it in categorical_features"
            )
        )


def names_an_index(name: object) -> bool:
    """Return whether a row number would have this name. Under another, a count may be time."""
    patterns = (_WRITTEN_INDEX, _TYPED_INDEX)
    return isinstance(name, str) and any(pattern.fullmatch(name.strip()) for pattern in patterns)


def counts_rows(name: str, values: Array, distinct_rows: int) -> bool:
    """Return whether numbers under an index's name number the rows, and so say nothing."""
    is_written = _WRITTEN_INDEX.fullmatch(name.strip())
    values = values[~np.isnan(values)]
    if (values != values.round()).any():
        return False
    numbers = np.unique(values)
    if len(numbers) >= _NEARLY_ALL * distinct_rows:
        return len(numbers) >= _ENOUGH_ROWS or np.ptp(numbers) < 3 * len(numbers)
    return bool(is_written and np.mean(np.diff(values) == 1) >= _NEARLY_ALL)


def _as_quantities(column: RawColumn) -> Quantities | None:
    if column.is_numeric:
        return Numbers(unit="second" if column.is_duration else "")
    if column.is_temporal:
        return Dates(is_zoned=column.is_zoned)
    texts = column.texts.distinct
    glance = [texts[k] for k in spaced_rows(len(texts), _GLANCE)]
    has_digit = [bool(_HAS_DIGIT(text)) for text in glance if text.lower() not in GAP_WORDS]
    if 2 * sum(has_digit) < len(has_digit):
        return None
    return Dates.for_texts(texts) or Numbers.for_texts(texts)


def _holds_codes(column: RawColumn) -> bool:
    """Return whether it holds booleans, or whole numbers that floats could not tell apart."""
    cells = column.cells
    if cells.dtype.kind == "b":
        return True
    if cells.dtype == object:
        numbers = set(map(int, filter(_LONG_INTEGER, column.texts.distinct)))
    elif cells.dtype.kind in "iu" and np.abs(cells.astype(float)).max() >= EXACT_FLOATS:
        numbers = set(cells.tolist())
    else:
        return False
    return len(set(map(float, numbers))) < len(numbers)
