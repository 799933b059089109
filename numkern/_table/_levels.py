"""Which spellings are one level of a category."""

import re
from collections import defaultdict
from collections.abc import Sequence
from unicodedata import normalize

from .._typing import Array
from ._column import BLANK, GAP_WORDS

TRUTHS = {"true": 1, "false": 0, "yes": 1, "no": 0}

_INTEGER = re.compile(r"\+?(-?)0*(\d+)(?:\.0*)?")
_FLOAT = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d\d?)?")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?:[t ](\d\d:\d\d:\d\d))?")
# "unknown" and "missing" stay text in every reader, so they need not match a gap.
_READ_AS_GAPS = GAP_WORDS - {"unknown", "missing"}
# A spelling is common with this many rows, or with a few that are this share of its level's.
_COMMON_ROWS = 20
_COMMON_SHARE = 0.15


def level_key(text: str) -> str:
    """Return what a cell has in common with its other spellings, as other readers may give it."""
    key = " ".join(normalize("NFKC", text).casefold().split())
    if key in _READ_AS_GAPS:
        return BLANK
    if key in TRUTHS:
        return str(TRUTHS[key])
    if match := _INTEGER.fullmatch(key):
        return match[1] + match[2]
    if _FLOAT.fullmatch(key):
        number = float(key)
        return str(int(number)) if number.is_integer() else f"{number:.7g}"  # float32's digits
    if match := _MOMENT.fullmatch(key):
        return f"{match[1]} {match[2] or '00:00:00'}"
    return key


def find_levels(texts: Sequence[str], counts: Array) -> dict[str, float]:
    """Return the rows of each level, the commonest first, under its commonest spelling.

    Other spellings join that one, unless they are common too, as are the genotypes AA and Aa.
    """
    spellings = defaultdict[str, list[tuple[float, str]]](list)
    for count, text in sorted(zip(-counts, texts, strict=True)):
        spellings[level_key(text)].append((-count, text))
    levels: dict[str, float] = {}
    for (count, usual), *others in spellings.values():
        total = count + sum(other for other, _ in others)
        least = min(_COMMON_ROWS, max(_COMMON_SHARE * total, 2))
        levels[usual] = count
        for other, text in others:
            own = text if other >= least or _is_finer_number(text, usual) else usual
            levels[own] = levels.get(own, 0) + other
    return dict(sorted(levels.items(), key=lambda item: (-item[1], level_key(item[0]), item[0])))


def _is_finer_number(text: str, other: str) -> bool:
    """Return whether two texts are numbers that differ beyond the digits of their key."""
    return all(map(_FLOAT.fullmatch, (text, other))) and float(text) != float(other)
