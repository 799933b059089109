"""Numbers as people type them: ``$1,200.50``, ``3,5 €``, ``12%``, ``<2``, ``(40)`` or ``12:30``."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._typing import Array
from ._patterns import PatternGroup, group_by_pattern

#: The decimal marks, the more usual first.
MARKS = (".", ",")
#: Units that may scale their number, which then cannot be compared with a bare one.
MULTIPLIERS = re.compile(r"\W?(k|m|b|bn|mn|mio|million|billion)\W?")
#: The units of time, in seconds. Unlike others, they are converted into each other.
SECONDS = {"second": 1, "sec": 1, "minute": 60, "min": 60, "hour": 3600, "hr": 3600, "h": 3600}
SECONDS |= {"day": 86_400, "week": 604_800}
CURRENCY = r"[a-z]{0,2}[$€£¥₹₩₽₺₪]|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|rs\.?|kr\.?"
_UNIT = r"(?:[^\W\d_]|[%‰°$€£¥₹₩₽₺₪\"'])(?:[^\W\d_]|[ ./°$€]){0,15}(?:(?<=m)9)?"
_ORDINALS = {"st", "nd", "rd", "th"}
_MINUS = "-−–"


def _number_pattern(mark: str) -> re.Pattern[str]:
    other = re.escape("," if mark == "." else ".")
    # Groups of three digits, or in India of two and then three.
    whole = rf"9{{1,3}}(?:[{other}\s'’]999)+|99?(?:{other}99)+{other}999|[09]*"
    return re.compile(
        rf"(?P<bound>[<>≤≥]=?|[~≈])?\s*(?P<bracket>\()?(?P<sign>[{_MINUS}+])?"
        rf"(?:(?P<currency>{CURRENCY})\s*(?P<late_sign>[{_MINUS}])?)?"
        rf"(?=[{mark}]?[09])(?P<whole>{whole})(?:[{mark}](?P<fraction>9*))?"
        r"(?:e(?P<exponent_sign>[-+]?)(?P<exponent>9+))?"
        rf"(?P<plus>\+)?\s*(?P<unit>{_UNIT})?(?P<late_plus>\+)?(?(bracket)\))"
    )


_NUMBER = {mark: _number_pattern(mark) for mark in MARKS}
_INFINITY = re.compile(r"[-+]?inf(?:inity)?")
_CLOCK = re.compile(
    r"(?:(?P<days>9+) days?,? )?(?P<hours>9{1,3}):(?P<minutes>99)"
    r"(?::(?P<seconds>99)(?:\.(?P<fraction>9+))?)?\s*(?P<half>[ap]m)?"
)


class TypedNumbers(NamedTuple):
    """For each text its number or else NaN, its unit or else "", and whether it is a bound."""

    values: Array
    units: Array
    is_bound: Array


def read_numbers(texts: Sequence[str], mark: str) -> TypedNumbers:
    """Read texts that have this decimal mark. A time of day or a duration is in seconds."""
    count = len(texts)
    read = TypedNumbers(np.full(count, np.nan), np.full(count, "", object), np.zeros(count, bool))
    for group in group_by_pattern(texts):
        if match := _NUMBER[mark].fullmatch(group.pattern):
            read.values[group.positions] = _values(group, match)
            read.units[group.positions] = (match["currency"] or "") + _unit(match["unit"] or "")
            read.is_bound[group.positions] = any(match.group("bound", "plus", "late_plus"))
        elif match := _CLOCK.fullmatch(group.pattern):
            days = group.integers(match.span("days"))
            read.values[group.positions] = 86_400 * days + clock_seconds(group, match)
            read.units[group.positions] = "second"
        elif _INFINITY.fullmatch(group.pattern):
            read.values[group.positions] = np.inf
    return read


def clock_seconds(group: PatternGroup, match: re.Match[str]) -> Array:
    """Return the seconds in a match's hours, minutes, seconds, fraction and half of the day."""
    hours = group.integers(match.span("hours"))
    if match["half"]:
        hours = hours % 12 + 12 * (match["half"] == "pm")
    minutes = 60 * hours + group.integers(match.span("minutes"))
    seconds = group.floats("0", match.span("seconds"), ".", match.span("fraction"))
    return np.asarray(60 * minutes + seconds)


def _values(group: PatternGroup, match: re.Match[str]) -> Array:
    signs = [sign for sign in match.group("sign", "late_sign") if sign]
    is_negative = match["bracket"] or any(sign in _MINUS for sign in signs)
    return group.floats(
        "-0" if is_negative else "0",
        match.span("whole"),
        ".",
        match.span("fraction"),
        f"e{match['exponent_sign'] or ''}0",
        match.span("exponent"),
    )


def _unit(text: str) -> str:
    """Return the same name for "Years", "year" and "year.", and none for an ordinal."""
    unit = text.replace(" ", "").removesuffix(".")
    if unit in _ORDINALS:
        return ""
    return unit.removesuffix("s") if len(unit) > 2 else unit
