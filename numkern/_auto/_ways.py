"""The ways in which a new point can be new, and the trials that stand for each.

A point may belong to a new group, or be a new point of a known one, or come after the last date.
Training points are held out in each of these ways, and a new point is treated like those that were
as new as it is.
"""

from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple, Self

import numpy as np

from .._holdout import (
    GroupKey,
    Split,
    find_subjects,
    find_twins,
    possible_traits,
    split_later,
    split_units,
)
from .._state import Record, check_fields, require
from .._table import Dates, Quantities
from .._typing import Array
from ._members import Job
from ._pilot import SMOOTH_RIDGE, pilot_predictions
from ._points import PointMap
from ._runs import find_runs, is_sorted

_MOST_SEARCHED = 16_000  # points, among which subjects are sought
_FEWEST_UNLEARNED = 500  # groups; a large table's members can learn fewer by heart
_MOST_TWINS = 4  # points of a group, which is then about one point
_MOST_OF_A_CELL = 0.1
_REFITS = 3
_ENOUGH_GROUPS = 100  # that are held out, after which no more folds are fitted
_FEWEST_REFITTED = 10


class Trial(NamedTuple):
    """Points that are `held` out. `units` numbers all points, and equal ones leave together.

    Either the members are fitted again to each of some `refits`, or their own held-out predictions
    are taken, in that `way` of `TrainingSet`.
    """

    held: Array
    units: Array
    way: int = -1
    refits: tuple[Split, ...] = ()

    @property
    def is_alone(self) -> bool:
        return self.way == -1 and not self.refits

    @property
    def is_later(self) -> bool:
        return self.way == -1 and bool(self.refits)


class Timeline(NamedTuple):
    """The number that is the date, its last value, and how far ahead the trial looked."""

    column: int
    end: float
    horizon: float


@dataclass(frozen=True)
class Ways:
    """They are numbered in this order: a new group if there are groups, a new point, and a later
    date if there are dates.

    A point's group is known if the `key` says so, or if its spread is below the `reach`. With
    neither, every group is new.
    """

    has_groups: bool
    key: GroupKey | None
    reach: float | None
    timeline: Timeline | None

    def __len__(self) -> int:
        return self.undated + (self.timeline is not None)

    @property
    def undated(self) -> int:
        """How many there are, but for the later date."""
        return 1 + self.has_groups

    def by_group(self, points: Array, spreads: Array) -> Array:
        """Return the way that each new point resembles, whatever its date."""
        if self.key is None:
            return np.asarray(spreads[:, 0] < (self.reach or 0), int)
        return (self.key.groups(points) >= 0).astype(int)

    def leads(self, points: Array) -> Array:
        """Return how far each point lies after the last date, in horizons; 0 if it does not."""
        if self.timeline is None:
            return np.zeros(len(points))
        column, end, horizon = self.timeline
        return np.asarray((points[:, column].astype(float) - end).clip(0) / horizon)

    def state(self) -> Record:
        """Return the fields to save."""
        return {
            "has_groups": self.has_groups,
            "key": None if self.key is None else self.key.state(),
            "reach": self.reach,
            "timeline": None if self.timeline is None else self.timeline._asdict(),
        }

    @classmethod
    def restore(cls, saved: Record, width: int) -> Self:
        """Undo `state`, for points of that width."""
        declared = {"column": "index", "end": "real", "horizon": "real"}
        check_fields(saved, {"has_groups": "flag", "reach": "real?", "timeline": declared}, {})
        key = None if saved["key"] is None else GroupKey.restore(saved["key"], width)
        require(saved["has_groups"] or (key, saved["reach"]) == (None, None), "has_groups")
        timeline = None
        if saved["timeline"] is not None:
            timeline = Timeline(*(saved["timeline"][name] for name in declared))
            require(timeline.column < width and timeline.horizon > 0, "timeline")
        return cls(saved["has_groups"], key, saved["reach"], timeline)


def plan_trials(
    job: Job, point_map: PointMap, order: Array, has_labels: bool
) -> tuple[Ways, list[Trial], Job]:
    """Return the ways, a trial for each, and the job with the groups and the time of its members.

    The job comes with any groups that the user has named, and a column may have their labels.
    `order` is that of its points in the table. A `reach` is left at 0, since it needs the kernel.
    """
    data = job.data
    everything = np.arange(len(data))
    time = _time_column(point_map, data.points[job.sample])
    groups, key = _find_groups(job, has_labels)
    reach = None
    if groups is None and (time is None or not is_sorted(data.points[order, time])):
        groups = find_runs(job, order)
        reach = None if groups is None else 0.0
    trials = [Trial(everything, everything)]
    if groups is not None:
        refits = _folds(groups, job.sample) if _need_refits(groups, job) else []
        held = np.sort(np.concatenate([split.held for split in refits] or [everything]))
        trials.insert(0, Trial(held, groups, 0, tuple(refits)))
        data = replace(data, groups=None if refits and _fill_cells(groups, job) else groups)

    timeline = None
    later = None if time is None else split_later(data.points[job.sample, time])
    if time is not None and later is not None:
        later = Split(job.sample[later.train], job.sample[later.held])
        times = data.points[:, time]
        timeline = Timeline(time, float(times.max()), float(times.max() - times[later.train].max()))
        trials.append(Trial(later.held, everything, refits=(later,)))

    data = replace(data, time=time if timeline else None)
    return Ways(groups is not None, key, reach, timeline), trials, replace(job, data=data)


def _find_groups(job: Job, has_labels: bool) -> tuple[Array | None, GroupKey | None]:
    """Return the points' groups and their key."""
    data = job.data
    columns = data.layout.identifying
    if data.groups is not None:
        key = GroupKey.for_groups(data.points, columns, data.groups) if has_labels else None
        return data.groups, key
    twins = find_twins(data.points, columns, data.Y)
    found = [key for key in (twins, _find_subjects(job)) if key is not None]
    if not found:
        return None, None
    coarsest = min(found, key=lambda key: len(key.keys))
    return coarsest.groups(data.points), coarsest


def _find_subjects(job: Job) -> GroupKey | None:
    data = job.data
    traits = possible_traits(data.points, data.layout.identifying)
    if not len(traits):
        return None
    sample = job.sample[np.random.RandomState(0).permutation(len(job.sample)) < _MOST_SEARCHED]
    errors = data.Y[sample] - pilot_predictions(job, sample, SMOOTH_RIDGE)
    codes = range(data.layout.width)[data.layout.codes]
    return find_subjects(data.points, traits, codes, sample, errors)


def _need_refits(groups: Array, job: Job) -> bool:
    """Return whether the members' own held-out predictions of groups cannot be trusted."""
    are_few = len(np.unique(groups)) < min(_FEWEST_UNLEARNED, len(groups) / _MOST_TWINS)
    return not job.is_small and (are_few or _fill_cells(groups, job))


def _fill_cells(groups: Array, job: Job) -> bool:
    """Return whether a large table's cells would keep too little once a group is left out."""
    return bool(np.bincount(groups)[groups].mean() > _MOST_OF_A_CELL * job.plan.cell_size)


def _folds(groups: Array, sample: Array) -> list[Split]:
    splits = split_units(groups[sample], _REFITS)
    if any(len(split.train) < _FEWEST_REFITTED for split in splits):
        return []
    needed = ceil(_REFITS * _ENOUGH_GROUPS / len(np.unique(groups[sample])))
    return [Split(sample[split.train], sample[split.held]) for split in splits[:needed]]


def _time_column(point_map: PointMap, points: Array) -> int | None:
    """Return the number that is a date; of several, the one with the most values."""
    encoders = point_map.encoding.encoders
    dates = [k for j, k in number_columns(point_map).items() if isinstance(encoders[j], Dates)]
    return max(dates, key=lambda k: len(np.unique(points[:, k])), default=None)


def number_columns(point_map: PointMap) -> dict[int, int]:
    """Return, for each of the table's columns of numbers or dates, the smooth number that it is."""
    encoders = point_map.encoding.encoders
    origins = list(enumerate(point_map.origins()[point_map.layout.smooth]))
    return {j: k for k, (j,) in reversed(origins) if isinstance(encoders[j], Quantities)}
