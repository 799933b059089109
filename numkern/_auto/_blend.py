"""Fitting a list of members, and blending them by how well they predict held-out points."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from operator import call
from typing import Any, Self

import numpy as np

from .._blocks import total
from .._gp import Layout
from .._history import History
from .._holdout import Split, split_units
from .._parallel import map_in_batches
from .._state import Record, check_fields, require
from .._typing import Array
from ..backends import Backend
from ._members import PREDICTORS, Fitted, Guide, Job, Member, Predictor
from ._ways import Trial
from ._wide import is_wide

# The later dates are one draw of the future, in which errors may cancel by luck. So their shares
# go this far toward the usual ones, unless that multiplies their loss by more than luck would.
_PULLS = (0.5, 0.25, 0.1)
_TOLERATED_LOSS = 1.5


@dataclass(frozen=True)
class Blend:
    """A weighted sum of predictors, of which the first is the guide.

    `shares` has a row for each way of holding points out. On a wide table the guide may see far
    less than the others do, so the blend's own held-out `errors` limit the guide's posterior.
    """

    points: Array
    predictors: tuple[Predictor, ...]
    shares: Array
    errors: Array | None  # the root mean square for each target

    @property
    def guide(self) -> Guide:
        guide = self.predictors[0]
        assert isinstance(guide, Guide)
        return guide

    def values(self, points: Array, ways: Array | int, backend: Backend) -> Array:
        """Return the standardised predictions, given the way that each new point resembles."""
        shares = np.atleast_2d(self.shares[ways])
        used = np.flatnonzero(shares.any(axis=0))
        return total(
            shares[:, [k]] * self.predictors[k].values(self.points, points, backend) for k in used
        )

    def state(self) -> Record:
        """Return the fields to save, but for the points."""
        members = [
            {"kind": PREDICTORS.tag_of(predictor, "this member"), **predictor.state()}
            for predictor in self.predictors
        ]
        return {"members": members, "shares": self.shares, "errors": self.errors}

    @classmethod
    def restore(cls, saved: Record, points: Array, layout: Layout, targets: int, ways: int) -> Self:
        """Undo `state`, for points of that layout, and that many targets and ways."""
        sizes = {"ways": ways, "members": len(saved["members"]), "targets": targets}
        check_fields(saved, {"shares": "real ways members", "errors": "real? targets"}, sizes)
        require(saved["shares"].any(axis=1).all(), "shares")
        predictors = tuple(
            PREDICTORS[member["kind"]].restore(member, layout, len(points), targets)
            for member in saved["members"]
        )
        require(isinstance(predictors[0], Guide), "members")
        return cls(points, predictors, saved["shares"], saved["errors"])


def fit_blend(members: list[Member], job: Job, trials: list[Trial]) -> tuple[Blend, list[Array]]:
    """Return the blend, and its predictions of the points that each trial holds out."""
    suited = [member for member in members if member.suits(job)]
    relearning = any(member.relearns for member in suited)
    splits = split_units(job.data.units[0], job.response.folds) if relearning else []
    fits = _fit_members(suited, job, splits)
    shares = np.zeros((len(trials), len(fits)))
    held_out = []
    for way, trial in enumerate(trials):
        is_tried = [trial.is_later or not member.only_forecasts for member in fits]
        by_member = _held_out(dict(compress(fits.items(), is_tried)), job, trial)
        usual = shares[way - 1] if trial.is_later else None
        shares[way, is_tried] = own = _shares(job, trial, by_member, usual)
        held_out.append(total(share * each for share, each in zip(own, by_member, strict=True)))
    kept: Array = shares.max(axis=0) > 0
    kept[0] = True
    predictors = tuple(fit.predictor for fit, keep in zip(fits.values(), kept, strict=True) if keep)
    errors = None
    if is_wide(job.data):
        is_judged = np.isin(trials[0].held, job.sample)
        judged = trials[0].held[is_judged]
        squares = (held_out[0][is_judged] - job.data.Y[judged]) ** 2
        errors = np.sqrt(np.average(squares, axis=0, weights=job.data.mass[judged]))
    return Blend(job.data.points, predictors, shares[:, kept], errors), held_out


def _shares(job: Job, trial: Trial, by_member: list[Array], usual: Array | None) -> Array:
    """Return the shares that predict a trial best, moved toward any `usual` ones that it allows."""
    is_judged = np.isin(trial.held, job.sample)
    judged = replace(job.data, points=job.data.points[:, :0]).take(trial.held[is_judged])
    predictions = np.array([own[is_judged] for own in by_member])
    best = job.response.shares(judged, predictions)
    if usual is None:
        return best

    def loss(shares: Array) -> float:
        return job.response.loss(judged, np.tensordot(shares, predictions, 1))

    mixes = (best + pull * (usual - best) for pull in _PULLS)
    return next((mix for mix in mixes if loss(mix) <= _TOLERATED_LOSS * loss(best)), best)


def _held_out(fits: dict[Member, Fitted], job: Job, trial: Trial) -> list[Array]:
    """Return each member's predictions of the points that a trial holds out."""
    if not trial.refits:
        return [fit.held_out[trial.way] for fit in fits.values()]
    predictions = [np.empty((len(trial.held), job.data.Y.shape[1])) for _ in fits]
    for split in trial.refits:
        part = job.restricted(split.train)
        places = np.searchsorted(trial.held, split.held)
        new = job.data.points[split.held]
        for own, fit in zip(predictions, _fit_members(list(fits), part, []).values(), strict=True):
            own[places] = fit.predictor.values(part.data.points, new, job.backend)
    return predictions


def _fit_members(members: list[Member], job: Job, splits: list[Split]) -> dict[Member, Fitted]:
    """Fit the members in rounds: in each, all that need only what earlier rounds have learned."""
    # A large table's members each use all the threads and all the memory.
    at_once = job.plan.at_once if job.is_small else 1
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
    return {member: fits[member] for member in members if member in fits}


def _run(member: Member, job: Job, needed: Any, split: Split | None) -> tuple[Any, Fitted]:
    """Learn without the points that a split holds out, and then fit all points."""
    learning = job
    if split is not None:
        learning = replace(job, data=job.data.take(split.train), history=History())
    settings = member.learn(learning, needed)
    return settings, member.condition(job, settings)
