"""Finding the repeated measures of subjects, such as patients, when nobody names them.

A subject's rows agree in its traits, such as its age and sex, and a smooth model errs alike on
them. So the traits are the columns for which the errors of the pairs that agree in them are most
significantly correlated. A trait that is left out adds pairs of strangers, and a column that is no
trait loses true pairs; either lowers the significance.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from .._typing import Array
from ._groups import correlation_within
from ._key import GroupKey

_MOST_COLUMNS = 64
_MOST_DISTINCT = 0.6  # values of a trait, for each point
_FIRST_TRAITS = 3  # the most significant columns, from each of which a search starts
_CLEARLY_MORE = 1.02  # significance, that another trait must bring
# A column is a trait too if this share of the subjects' pairs agree in it, and at most that of all.
_IMPLIED = 0.9
_MOST_BY_CHANCE = 0.2

_LEAST_SIGNIFICANCE = 6.0  # in deviations, as many sets of columns are tried
_LEAST_CORRELATION = 0.15
_FEWEST_SUBJECTS = 8
_FEWEST_REPEATED = 0.85  # of the points; with more that are alone, a point will do as the unit
# Subjects are a sample, and so take at most this share of their traits' combinations. The cells of
# a design take nearly all, and no new one will come.
_MOST_OCCUPIED = 0.3
_SURPRISE = 3.0  # how much more often several traits agree than independent columns would


class _Candidate(NamedTuple):
    """Some columns, the groups that agree in them, and how alike the errors are in those."""

    significance: float
    correlation: float
    traits: list[int]
    groups: Array

    @classmethod
    def of(cls, traits: list[int], groups: Array, errors: Array) -> "_Candidate":
        correlation = correlation_within(groups, errors)
        return cls(correlation * np.sqrt(_pairs(groups)), correlation, traits, groups)


def possible_traits(points: Array, columns: Array) -> Array:
    """Return the `columns` whose values repeat, the most varied first."""
    distinct = np.array([len(np.unique(points[:, j])) for j in columns])
    order = np.argsort(-distinct, kind="stable")
    repeating = order[distinct[order] <= _MOST_DISTINCT * len(points)]
    return np.asarray(columns[repeating[:_MOST_COLUMNS]])


def find_subjects(
    points: Array, columns: Array, codes: range, sample: Array, errors: Array
) -> GroupKey | None:
    """Return the key of the subjects, if there are any, given the `possible_traits`.

    `errors` are those of a `sample` of the points, and `codes` are the columns that hold codes.
    """
    ranks = rankdata(errors, axis=0)  # or a few large errors would decide
    ranks -= ranks.mean(axis=0)
    levels = {j: np.unique(points[sample, j], return_inverse=True)[1] for j in columns}
    firsts = sorted((_Candidate.of([j], levels[j], ranks) for j in columns), key=_falling)
    candidates = [each for first in firsts[:_FIRST_TRAITS] for each in _grow(first, levels, ranks)]
    for candidate in sorted(candidates, key=_falling):
        if candidate.significance < _LEAST_SIGNIFICANCE:
            break
        traits = np.sort(candidate.traits)
        combinations = np.prod([_possible_values(points[sample, j], j in codes) for j in traits])
        if not _are_subjects(candidate, levels, float(combinations)):
            continue
        key = GroupKey.of(points, np.union1d(traits, _implied_traits(candidate, levels)))
        groups = key.groups(points)
        if np.mean(np.bincount(groups)[groups] > 1) >= _FEWEST_REPEATED:
            return key
    return None


def _falling(candidate: _Candidate) -> float:
    return -candidate.significance


def _grow(candidate: _Candidate, levels: dict[int, Array], errors: Array) -> Iterator[_Candidate]:
    """Yield a candidate, and then add the best trait for as long as that helps."""
    while True:
        yield candidate
        finer = [
            _Candidate.of([*candidate.traits, j], _crossed(candidate.groups, own), errors)
            for j, own in levels.items()
        ]
        best = min(finer, key=_falling)
        if best.significance <= _CLEARLY_MORE * abs(candidate.significance):
            return
        candidate = best


def _are_subjects(candidate: _Candidate, levels: dict[int, Array], combinations: float) -> bool:
    all_pairs = _pairs(np.zeros_like(candidate.groups))
    by_chance = all_pairs * np.prod([_pairs(levels[j]) / all_pairs for j in candidate.traits])
    go_together = len(candidate.traits) == 1 or _pairs(candidate.groups) >= _SURPRISE * by_chance
    are_a_sample = _FEWEST_SUBJECTS <= candidate.groups.max() + 1 <= _MOST_OCCUPIED * combinations
    return bool(go_together and are_a_sample and candidate.correlation >= _LEAST_CORRELATION)


def _implied_traits(candidate: _Candidate, levels: dict[int, Array]) -> Array:
    """Return the varied columns in which subjects agree anyway. They keep strangers apart."""
    least = _IMPLIED * _pairs(candidate.groups)
    most = _MOST_BY_CHANCE * _pairs(np.zeros_like(candidate.groups))
    varied = (j for j, own in levels.items() if _pairs(own) <= most)
    return np.array(
        [j for j in varied if _pairs(_crossed(candidate.groups, levels[j])) >= least], int
    )


def _crossed(groups: Array, levels: Array) -> Array:
    return np.unique(groups * (levels.max() + 1) + levels, return_inverse=True)[1]


def _pairs(groups: Array) -> float:
    sizes = np.bincount(groups)
    return float(sizes @ (sizes - 1)) / 2


def _possible_values(values: Array, are_codes: bool) -> float:
    """Return how many a column could take. One with many levels may get any number of new ones."""
    distinct = np.unique(values).astype(float)
    if are_codes:
        return len(distinct) if len(distinct) < 2 * _FEWEST_SUBJECTS else np.inf
    return float(1 + np.ptp(distinct) / np.diff(distinct).min(initial=np.inf))
