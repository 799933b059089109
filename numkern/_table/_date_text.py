"""Dates as people type them: ``2021-03-04T10:00Z``, ``03/04/2021``, ``4 Mar 21, 9:30 PM``."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._typing import Array
from ._number_text import clock_seconds
from ._patterns import PatternGroup, group_by_pattern

#: The orders in which the numbers of a date such as 03/04/05 may stand.
ORDERS = ("dmy", "mdy", "ymd")

_MONTHS = (
    "january february march april may june july august september october november december".split()  # noqa: SIM905
)
_MONTH_OF = {name[:end]: k + 1 for k, name in enumerate(_MONTHS) for end in (3, 4, None)}
_NAME = rf"(?P<name>{'|'.join(_MONTH_OF)})\.?"
_DAY = r"(?P<day>99?)(?:st|nd|rd|th)?"
_DATES = (
    r"(?P<year>9999)(?P<mark>[-/.])(?P<month>99?)(?P=mark)(?P<day>99?)",
    # 1.2.10 is a version.
    r"(?!9\.99?\.99$|99\.9\.99$)"
    r"(?P<first>99?)(?P<mark>[-/.])(?P<second>99?)(?P=mark)(?P<last>9999|99)",
    rf"{_DAY}[-/. ]*{_NAME}[-/, ]*(?P<year>9999|99)",
    rf"{_NAME}[-/ ]*{_DAY}[-/, ]+(?P<year>9999|99)",
    rf"(?P<year>9999)[-/ ]{_NAME}[-/ ]{_DAY}",
    rf"{_NAME}[-/, ]*(?P<year>9999)",
    r"(?P<year>9999)[-/](?P<month>99)",
    r"(?P<month>99?)[-/](?P<year>9999)",
    r"(?P<year>9999)[- ]?q(?P<quarter>9)",
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+)?"
_TIME = (
    r"(?:(?:t|,?\s+(?:at )?)(?P<hours>99?)(?::?(?P<minutes>99)(?::?(?P<seconds>99)"
    r"(?:[.,](?P<fraction>9+))?)?)?\s*(?P<half>[ap]m)?\s*"
    r"(?P<zone>z|utc|gmt|(?:utc|gmt)?(?P<east>[-+])(?P<zone_hours>99):?(?P<zone_minutes>99)?)?)?"
)
_PATTERNS = [re.compile(_WEEKDAY + date + _TIME) for date in _DATES]
_USUAL_YEARS = (1700, 2200)  # beyond them, 1234-05 is a code and not a month
_DAY_SECONDS = 86_400


class TypedDates(NamedTuple):
    """For each text its time in seconds or else NaN, and what its spelling shows."""

    seconds: Array
    is_zoned: Array
    needs_order: Array
    short_years: Array  # those of two digits, or else NaN


def read_dates(texts: Sequence[str], order: str, first_year: int) -> TypedDates:
    """Read texts in one of `ORDERS`. Years of two digits are in the century from `first_year`."""
    count = len(texts)
    flags = np.zeros((2, count), bool)
    read = TypedDates(np.full(count, np.nan), flags[0], flags[1], np.full(count, np.nan))
    for group in group_by_pattern(texts):
        match = next(filter(None, (each.fullmatch(group.pattern) for each in _PATTERNS)), None)
        if match is None:
            continue
        spans = _spans(match, order)
        years = group.integers(spans["year"])
        if spans["year"][1] - spans["year"][0] <= 2:
            read.short_years[group.positions] = years
            years = first_year + (years - first_year) % 100
        days = _days(group, match, spans, years)
        read.seconds[group.positions] = _DAY_SECONDS * days + _time(group, match)
        read.is_zoned[group.positions] = match["zone"] is not None
        read.needs_order[group.positions] = "first" in match.groupdict()
    return read


def _spans(match: re.Match[str], order: str) -> dict[str, tuple[int, int]]:
    """Return the spans of a match's fields, with a year among them."""
    spans = {name: match.span(name) for name in match.groupdict()}
    if "first" in spans:
        fields = {"d": "day", "m": "month", "y": "year"}
        for letter, place in zip(order, ("first", "second", "last"), strict=True):
            spans[fields[letter]] = spans[place]
    return spans


def _days(
    group: PatternGroup, match: re.Match[str], spans: dict[str, tuple[int, int]], years: Array
) -> Array:
    """Return the days since 1970, or NaN where the calendar has no such day."""
    if "name" in spans:
        months = np.full(len(years), _MONTH_OF[match["name"]])
    elif "quarter" in spans:
        months = 3 * group.integers(spans["quarter"]) - 2
    else:
        months = group.integers(spans["month"])
    exists = (months >= 1) & (months <= 12)
    month = (12 * (years - 1970) + months - 1).astype("M8[M]")
    day = month.astype("M8[D]")
    if "day" in spans:
        day += group.integers(spans["day"]) - 1
        exists &= day.astype("M8[M]") == month
    else:
        exists &= (years >= _USUAL_YEARS[0]) & (years <= _USUAL_YEARS[1])
    return np.where(exists, day.astype(np.int64), np.nan)


def _time(group: PatternGroup, match: re.Match[str]) -> Array:
    """Return the seconds after midnight in UTC, or NaN where the clock has no such time."""
    local = clock_seconds(group, match)
    hours, minutes = (group.integers(match.span(name)) for name in ("zone_hours", "zone_minutes"))
    offset = (60 * hours + minutes) * (-60 if match["east"] == "-" else 60)
    return np.where(local <= _DAY_SECONDS, local - offset, np.nan)
