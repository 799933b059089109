"""From held-out errors to the quantiles of each output, in standardised units."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from .._gp import Layout, TrainingSet
from .._holdout import LEVELS, Copies, Shrinkage, pinball_losses
from .._state import Record, check_fields, require
from .._typing import Array
from .._warnings import warn
from .._weights import evenly_drawn, tempered
from ..backends import Backend
from ._errors import Errors
from ._model import Model
from ._outcomes import HeldOut, Predicted

_ROWS = 4096  # that are judged, where the sample's points have more
_DRIFTS = 2.0 ** np.arange(-4.0, 1.5, 0.5)  # that are tried, in mean squared errors


class Judged(NamedTuple):
    """Held-out rows with their outputs, and what was said of them."""

    rows: TrainingSet
    said: Predicted


@dataclass(frozen=True)
class Noise:
    """The errors of each output, in each way but the later date.

    A later date adds a variance that grows with its lead, and is `drifts` halfway to the horizon.
    A copy has its point's own estimates and their deviations, and errors in those.
    """

    errors: tuple[tuple[Errors, ...], ...]
    drifts: Array
    copies: Copies | None
    copy_errors: tuple[Errors, ...]

    @classmethod
    def calibrate(
        cls, held_out: HeldOut, Y: Array, model: Model | None, backend: Backend
    ) -> tuple[Self, list[Judged]]:
        """Measure the errors on the rows' outputs Y.

        Return too what was judged in each way, and last as a copy.
        """
        judged = [_judge(held_out, way, Y, model, backend) for way in range(len(held_out.trials))]
        undated = judged[: held_out.alone + 1]
        errors = tuple(_learn_errors(own, held_out.worth, backend) for own in undated)
        noise = cls(errors, np.zeros(Y.shape[1]), None, ())
        if len(judged) > len(undated):
            noise = replace(noise, drifts=noise._fit_drifts(judged[-1], backend))
        if not held_out.expects_copies:
            return noise, judged

        rows = held_out.rows
        priors = held_out.predictions[held_out.alone]
        shrinkage = Shrinkage.estimate(rows, Y, priors, pooled=False)
        deviations = shrinkage.deviations(rows.totals(rows.count))
        answers = np.hstack([shrinkage.estimates(rows, Y, priors), deviations])
        known = Copies.of(held_out.digests, answers, rows.may_recur())
        judged.append(_judge_copies(held_out, Y, *shrinkage.held_out(rows, Y, priors)))
        copy_errors = _learn_errors(judged[-1], held_out.worth, backend)
        return replace(noise, copies=known, copy_errors=copy_errors), judged

    def with_copies(self, new: Predicted) -> Predicted:
        """Give the copies their points' own estimates."""
        if self.copies is None:
            return new
        is_copy, answers = self.copies.look_up(new.digests)
        values, spreads = new.values.copy(), np.zeros(new.values.shape)
        values[is_copy], spreads[is_copy] = np.hsplit(answers, 2)
        doubts = np.where(is_copy[:, None], 0, new.doubts)
        return new._replace(values=values, copy_spreads=spreads, doubts=doubts)

    def doubts(self, new: Predicted) -> Array:
        """Return the variance that the errors of the undated ways leave out."""
        return np.asarray(new.doubts + np.outer((new.leads > 0) * (0.5 + new.leads), self.drifts))

    def quantiles(self, new: Predicted, levels: Array, backend: Backend) -> Array:
        """Return those of each row and output, at levels between 0 and 1."""
        offsets = self._offsets(new, np.append(levels, 0.5), backend)
        return np.asarray(new.values[..., None] + widened(offsets, self.doubts(new), levels))

    def warn_of_few_rows(self, new: Predicted, levels: Array) -> None:
        """Say so if the levels are too far out for the errors that the rows get."""
        ways = np.unique(self._cases(new, levels))
        in_use = [own.residuals for way in ways for own in (*self.errors, self.copy_errors)[way]]
        if too_few := [own for own in in_use if not own.can_promise(levels)]:
            coverage = np.abs(2 * levels - 1).max()
            warn(
                f"A coverage of {coverage:g} needs {too_few[0].needed(levels):.0f} training rows, "
                f"but they are worth {too_few[0].observations:.0f} independent ones. The bounds "
                "are those of the largest held-out error, and may cover less."
            )

    def _cases(self, new: Predicted, levels: Array) -> Array:
        """Return each row's way, or −1 for a copy. With too few errors, copies are like others."""
        if not all(own.residuals.can_promise(levels) for own in self.copy_errors):
            return new.ways
        return np.where(new.is_copy, -1, new.ways)

    def _offsets(self, new: Predicted, levels: Array, backend: Backend) -> Array:
        cases = self._cases(new, levels)
        offsets = np.empty((*new.values.shape, len(levels)))
        for case in np.unique(cases):
            own = cases == case
            points, values = new.points[own], new.values[own]
            spreads = (new.copy_spreads if case < 0 else new.spreads)[own]
            for t, errors in enumerate((*self.errors, self.copy_errors)[case]):
                offsets[own, t] = errors.quantiles(
                    points, values[:, t], spreads[:, t], levels, backend
                )
        return offsets

    def _fit_drifts(self, later: Judged, backend: Backend) -> Array:
        """Return the variances that give the later rows' quantiles the least pinball loss."""
        rows, said = later
        errors = rows.Y - said.values
        offsets = self._offsets(said, np.append(LEVELS, 0.5), backend)
        candidates = np.outer(_DRIFTS, np.average(errors**2, axis=0, weights=rows.mass))
        doubts = (replace(self, drifts=drifts).doubts(said) for drifts in candidates)
        losses = [
            rows.mass @ pinball_losses(errors, widened(offsets, own, LEVELS), LEVELS)
            for own in doubts
        ]
        return np.asarray(np.take_along_axis(candidates, np.argmin(losses, axis=0)[None], 0)[0])

    def state(self) -> Record:
        """Return the fields to save."""
        return {
            "errors": [[own.state() for own in errors] for errors in self.errors],
            "drifts": self.drifts,
            "copies": None if self.copies is None else self.copies.state(),
            "copy_errors": [own.state() for own in self.copy_errors],
        }

    @classmethod
    def restore(cls, saved: Record, layout: Layout, ways: int, outputs: int) -> Self:
        """Undo `state`, for points of that layout, and that many undated ways and outputs."""
        check_fields(saved, {"drifts": "real outputs"}, {"outputs": outputs})
        copies = None if saved["copies"] is None else Copies.restore(saved["copies"], 2 * outputs)
        by_case = [*saved["errors"], saved["copy_errors"]]
        require(list(map(len, by_case)) == [outputs] * ways + [outputs if copies else 0], "errors")
        *errors, of_copies = (
            tuple(Errors.restore(own, layout) for own in case) for case in by_case
        )
        return cls(tuple(errors), saved["drifts"], copies, of_copies)


def widened(offsets: Array, doubts: Array, levels: Array) -> Array:
    """Add a normal variance to quantiles that end in their median; exactly, if they are normal."""
    medians = offsets[..., -1:]
    squares = (offsets[..., :-1] - medians) ** 2 + doubts[..., None] * ndtri(levels) ** 2
    return np.asarray(medians + np.sign(levels - 0.5) * np.sqrt(squares))


def _learn_errors(judged: Judged, worth: float, backend: Backend) -> tuple[Errors, ...]:
    rows, said = judged
    return tuple(
        Errors.learn(replace(rows, Y=y[:, None]), values, spreads, worth, backend)
        for y, values, spreads in zip(rows.Y.T, said.values.T, said.spreads.T, strict=True)
    )


def _judge(held_out: HeldOut, way: int, Y: Array, model: Model | None, backend: Backend) -> Judged:
    """Return the rows of the sample's points that a trial held out."""
    trial = held_out.trials[way]
    rows = held_out.rows
    index = np.flatnonzero(np.isin(rows.point, np.intersect1d(trial.held, held_out.sample)))
    weights = (tempered(held_out.data.mass)[rows.point] * rows.shares())[index]
    most = max(len(held_out.sample), _ROWS)
    if len(index) > most:
        index = index[evenly_drawn(weights, most)]
        weights = np.full(most, weights.sum() / most)
    points, place = np.unique(rows.point[index], return_inverse=True)
    places = np.searchsorted(trial.held, points)
    values = held_out.predictions[way][places]
    if model is None:
        said = Predicted.familiar(held_out.data.points[points], values)
    else:
        said = model.describe(trial, places, values, backend)
    said = said.take(place)
    units = trial.units[points][place]
    return Judged(_rows(said, held_out.data.layout, Y[index], weights, units), said)


def _judge_copies(
    held_out: HeldOut, Y: Array, index: Array, estimates: Array, deviations: Array
) -> Judged:
    """Return single observations of the rows at `index`, each held out while its copies stayed."""
    rows = held_out.rows
    weights = rows.weight[index]
    observations = round(weights.sum() ** 2 / (weights**2 / rows.count[index]).sum())
    drawn = evenly_drawn(weights, min(observations, max(len(held_out.sample), _ROWS)))
    said = Predicted.familiar(held_out.data.points[rows.point[index[drawn]]], estimates[drawn])
    said = said._replace(spreads=deviations[drawn], copy_spreads=deviations[drawn])
    alone = np.arange(len(drawn))
    return Judged(
        _rows(said, held_out.data.layout, Y[index[drawn]], np.ones(len(drawn)), alone), said
    )


def _rows(said: Predicted, layout: Layout, Y: Array, weights: Array, units: Array) -> TrainingSet:
    return TrainingSet(said.points, layout, Y, weights, np.zeros((len(Y), 0)), units)
