"""From the blend's scores to the logits of classes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from .._holdout import Copies, Shrinkage
from .._state import Record, check_fields
from .._typing import Array
from ._outcomes import HeldOut, Predicted
from ._response import ClassResponse, all_classes

_PROBIT = np.pi / 8  # of a logit's variance, in MacKay's approximation of the mean probability


@dataclass(frozen=True)
class Logits:
    """slope·scores + offsets, for each way of holding out. A copy has its point's own logits.

    A doubt moves them toward those of the classes' shares. The `log_factors` are added last.
    """

    slopes: Array
    offsets: Array
    log_factors: Array
    copies: Copies | None

    @classmethod
    def calibrate(cls, held_out: HeldOut, response: ClassResponse, factors: Array) -> Self:
        """Fit them, for a population in which each class is `factors` times more common."""
        without_points = replace(held_out.data, points=held_out.data.points[:, :0])
        fits = []
        for trial, predictions in zip(held_out.trials, held_out.predictions, strict=True):
            is_judged = np.isin(trial.held, held_out.sample)
            classes = response.classes(without_points.take(trial.held[is_judged]))
            fits.append(classes.calibrate_one(response.scores(predictions[is_judged])))
        slopes = np.array([fit.slopes[0] for fit in fits])
        offsets = np.array([fit.power * np.log(response.overall) for fit in fits])

        rows = held_out.rows
        if not held_out.expects_copies:
            return cls(slopes, offsets, np.log(factors), None)
        alone = held_out.alone
        Y = all_classes(rows.Y.astype(np.float32))
        scores = response.scores(held_out.predictions[alone])
        priors = softmax(slopes[alone] * scores + offsets[alone], axis=1)
        chances = Shrinkage.estimate(rows, Y, priors, pooled=True).estimates(rows, Y, priors)
        logits = np.log(chances.clip(np.finfo(float).tiny))
        copies = Copies.of(held_out.digests, logits, rows.may_recur())
        return cls(slopes, offsets, np.log(factors), copies)

    def __call__(self, new: Predicted, response: ClassResponse) -> Array:
        # A later row of a new group is no surer than either trial was.
        is_later = (new.leads > 0) & (self.slopes[-1] <= self.slopes[new.ways])
        ways = np.where(is_later, -1, new.ways)
        slopes = self.slopes[ways, None]
        logits = slopes * response.scores(new.values) + self.offsets[ways]
        if new.doubts.any():
            # The variance of the difference of two logits, as each class gains what another loses.
            doubts = (new.doubts * response.standardiser.scale**2).max(axis=1, keepdims=True)
            kept = 1 / np.sqrt(1 + _PROBIT * (2 * slopes) ** 2 * doubts)
            logits = kept * logits + (1 - kept) * np.log(response.overall)
        if self.copies is not None:
            is_copy, own = self.copies.look_up(new.digests)
            logits[is_copy] = own
        return np.asarray(logits + self.log_factors)

    def state(self) -> Record:
        """Return the fields to save."""
        copies = None if self.copies is None else self.copies.state()
        return {name: getattr(self, name) for name in _FIELDS} | {"copies": copies}

    @classmethod
    def restore(cls, saved: Record, ways: int, classes: int) -> Self:
        """Undo `state`, for that many ways and classes."""
        check_fields(saved, _FIELDS, {"ways": ways, "classes": classes})
        copies = None if saved["copies"] is None else Copies.restore(saved["copies"], classes)
        return cls(**{name: saved[name] for name in _FIELDS}, copies=copies)


_FIELDS = {"slopes": "real ways", "offsets": "real ways classes", "log_factors": "real classes"}
