"""Fitting a list of members, and blending them by how well they predict held-out points."""

from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import Any, Self

import numpy as np

from .._blocks import total
from .._gp import Layout
from .._history import History
from .._holdout import Split, Twins, split_units
from .._parallel import map_in_batches
from .._state import Record, check_fields, require
from .._typing import Array
from ..backends import Backend
from ._members import PREDICTORS, Fitted, Guide, Job, Member, Predictor


@dataclass(frozen=True)
class Blend:
    """A weighted sum of predictors, of which the first is the guide.

    `shares` has a row for each way of holding points out. A new point gets the row of the way that
    resembles it: the last if it is the twin of a training point, and otherwise the first.
    """

    points: Array
    predictors: tuple[Predictor, ...]
    shares: Array
    twins: Twins | None

    @property
    def guide(self) -> Guide:
        guide = self.predictors[0]
        assert isinstance(guide, Guide)
        return guide

    def ways(self, points: Array) -> Array:
        """Return the way of holding out that each new point resembles."""
        if self.twins is None:
            return np.zeros(len(points), int)
        return (self.twins.groups(points) >= 0).astype(int)

    def for_new_groups(self) -> Self:
        """Return the blend that takes no point for a twin."""
        return replace(self, shares=self.shares[:1], twins=None)

    def values(self, points: Array, backend: Backend) -> Array:
        """Return the standardised predictions."""
        shares = self.shares[self.ways(points)]
        used = np.flatnonzero(shares.any(axis=0))
        return total(
            shares[:, [k]] * self.predictors[k].values(self.points, points, backend) for k in used
        )

    def spreads(self, points: Array, backend: Backend, skip: int = 0) -> Array:
        """Return the guide's sizes of the errors."""
        return self.guide.spreads(self.points, points, backend, skip)

    def state(self) -> Record:
        """Return the fields to save."""
        members = [
            {"kind": PREDICTORS.tag_of(predictor, "this member"), **predictor.state()}
            for predictor in self.predictors
        ]
        twins = None if self.twins is None else self.twins.state()
        return {"points": self.points, "members": members, "shares": self.shares, "twins": twins}

    @classmethod
    def restore(cls, saved: Record, layout: Layout, targets: int) -> Self:
        """Undo `state`, for points of that layout and that many targets."""
        twins = None if saved["twins"] is None else Twins.restore(saved["twins"], layout.width)
        sizes = {"width": layout.width, "ways": 2 if twins else 1, "members": len(saved["members"])}
        check_fields(saved, {"points": "real points width", "shares": "real ways members"}, sizes)
        require(saved["shares"].any(axis=1).all(), "shares")
        predictors = tuple(
            PREDICTORS[member["kind"]].restore(member, layout, sizes["points"], targets)
            for member in saved["members"]
        )
        require(isinstance(predictors[0], Guide), "members")
        return cls(saved["points"], predictors, saved["shares"], twins)


def fit_blend(members: list[Member], job: Job, twins: Twins | None) -> tuple[Blend, Array]:
    """Return the blend, and its held-out predictions."""
    fits = _fit_members([member for member in members if member.suits(job)], job)
    sample = replace(job.data, points=job.data.points[:, :0]).take(job.sample)
    by_way = np.stack([fit.held_out[:, job.sample] for fit in fits], axis=1)
    shares = np.array([job.response.shares(sample, held_out) for held_out in by_way])
    held_out = total(shares[:, k, None, None] * fit.held_out for k, fit in enumerate(fits))
    kept = [k for k in range(len(fits)) if k == 0 or shares[:, k].any()]
    predictors = tuple(fits[k].predictor for k in kept)
    return Blend(job.data.points, predictors, shares[:, kept], twins), held_out


def _fit_members(members: list[Member], job: Job) -> list[Fitted]:
    """Fit the members in rounds: in each, all that need only what earlier rounds have learned."""
    relearning = any(member.relearns for member in members)
    splits = split_units(job.data.units[0], job.response.folds) if relearning else []
    # A large table's members each use all the threads and all the memory.
    at_once = job.plan.at_once if job.plan.cell_size == len(job.data) else 1
    learned: dict[type | None, Any] = {None: None}
    fits: dict[Member, Fitted] = {}
    while ready := [member for member in members if member not in fits and member.needs in learned]:
        # The fits on all points go first, and the threads share out the folds meanwhile.
        runs: list[tuple[Member, Split | None]] = [(member, None) for member in ready]
        runs += [(member, split) for member in ready if member.relearns for split in splits]
        tasks = [partial(_run, member, job, learned[member.needs], split) for member, split in runs]
        results = map_in_batches(job.backend, call, tasks, at_once)
        for (member, split), (settings, fit) in zip(runs, results, strict=True):
            if split is None:
                learned[type(member)] = settings
                fits[member] = fit
            else:
                fits[member].held_out[:, split.held] = fit.held_out[:, split.held]
    return [fits[member] for member in members if member in fits]


def _run(member: Member, job: Job, needed: Any, split: Split | None) -> tuple[Any, Fitted]:
    """Learn without the points that a split holds out, and then fit all points."""
    learning = job
    if split is not None:
        learning = replace(job, data=job.data.take(split.train), history=History())
    settings = member.learn(learning, needed)
    return settings, member.condition(job, settings)
