"""From the blend's held-out errors to intervals, in standardised units."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._holdout import Copies, Residuals, Shrinkage
from .._state import Record, require
from .._typing import Array
from .._warnings import warn
from .._weights import tempered
from ._outcomes import HeldOut, Predicted


@dataclass(frozen=True)
class Noise:
    """The errors over their spreads, for each way of holding out.

    A copy has its point's own estimates and their deviations, and errors in those.
    """

    errors: tuple[Residuals, ...]
    copies: Copies | None
    copy_errors: Residuals | None

    @classmethod
    def calibrate(cls, held_out: HeldOut, Y: Array, spreads: Callable[[Array, int], Array]) -> Self:
        """Measure the errors on the rows' targets Y.

        `spreads` takes points, and how many of the nearest training points to leave out.
        """
        data = held_out.data
        rows = held_out.rows
        sample = held_out.sample
        is_judged = np.isin(rows.point, sample)
        point = rows.point[is_judged]
        weights = tempered(data.mass)[point] * rows.shares()[is_judged]
        errors = []
        for predictions, units in zip(held_out.predictions, data.units, strict=True):
            skip = int(np.median(np.bincount(units)[units]))
            own_spreads = spreads(data.points[sample], skip)[np.searchsorted(sample, point)]
            scaled = (Y[is_judged] - predictions[point]) / own_spreads[:, None]
            errors.append(Residuals.of(scaled, weights, units[point]))
        if not rows.has_copies:
            return cls(tuple(errors), None, None)

        priors = held_out.predictions[-1]
        shrinkage = Shrinkage.estimate(rows, Y, priors, pooled=False)
        deviations = shrinkage.deviations(rows.totals(rows.count))
        answers = np.hstack([shrinkage.estimates(rows, Y, priors), deviations])
        copies = Copies.of(held_out.digests, answers, rows.may_recur())
        return cls(tuple(errors), copies, shrinkage.residuals(rows, Y, priors))

    def means(self, new: Predicted) -> Array:
        """Return the predictions."""
        if self.copies is None:
            return new.values
        is_copy, answers = self.copies.look_up(new.digests)
        means = new.values.copy()
        means[is_copy] = np.hsplit(answers, 2)[0]
        return means

    def half_widths(self, new: Predicted, coverage: float) -> Array:
        """Return how far the bounds lie from the `means`."""
        widths = np.empty(new.values.shape)
        is_copy = np.zeros(len(widths), bool)
        # With too few errors of their own, copies get the wider bounds of other rows.
        if self.copies and self.copy_errors and self.copy_errors.can_promise(coverage):
            is_copy, answers = self.copies.look_up(new.digests)
            widths[is_copy] = np.hsplit(answers, 2)[1] * self.copy_errors.bounds(coverage)
        for way in np.unique(new.ways[~is_copy]):
            errors = self.errors[way]
            if not errors.can_promise(coverage) and errors.sizes.any():
                warn(
                    f"A coverage of {coverage:g} needs {coverage / (1 - coverage):.0f} training "
                    f"rows, but their weight is that of {errors.observations:.0f}. The bounds are "
                    "those of the largest held-out error, and may cover less."
                )
            own = ~is_copy & (new.ways == way)
            widths[own] = np.outer(new.spreads[own], errors.bounds(coverage))
        return widths

    def state(self) -> Record:
        """Return the fields to save."""
        return {
            "errors": [errors.state() for errors in self.errors],
            "copies": None if self.copies is None else self.copies.state(),
            "copy_errors": None if self.copy_errors is None else self.copy_errors.state(),
        }

    @classmethod
    def restore(cls, saved: Record, ways: int, targets: int) -> Self:
        """Undo `state`, for that many ways and targets."""
        require(len(saved["errors"]) == ways, "errors")
        errors = tuple(Residuals.restore(own, targets) for own in saved["errors"])
        if saved["copies"] is None:
            return cls(errors, None, None)
        copies = Copies.restore(saved["copies"], 2 * targets)
        return cls(errors, copies, Residuals.restore(saved["copy_errors"], targets))
