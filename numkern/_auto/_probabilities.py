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


@dataclass(frozen=True)
class Logits:
    """slope·scores + offsets, for each way of holding out. A copy has its point's own logits."""

    slopes: Array
    offsets: Array
    copies: Copies | None

    @classmethod
    def calibrate(cls, held_out: HeldOut, response: ClassResponse, factors: Array) -> Self:
        """Fit them, for a population in which each class is `factors` times more common."""
        data = held_out.data
        classes = response.classes(replace(data, points=data.points[:, :0]).take(held_out.sample))
        scores = response.scores(held_out.predictions)
        fits = [classes.calibrate_one(own[held_out.sample]) for own in scores]
        slopes = np.array([fit.slopes[0] for fit in fits])
        offsets = np.array([fit.power * classes.log_shares for fit in fits])

        rows = held_out.rows
        if not rows.has_copies:
            return cls(slopes, offsets + np.log(factors), None)
        Y = all_classes(rows.Y.astype(np.float32))
        priors = softmax(slopes[-1] * scores[-1] + offsets[-1], axis=1)
        chances = Shrinkage.estimate(rows, Y, priors, pooled=True).estimates(rows, Y, priors)
        logits = np.log(chances.clip(np.finfo(float).tiny)) + np.log(factors)
        copies = Copies.of(held_out.digests, logits, rows.may_recur())
        return cls(slopes, offsets + np.log(factors), copies)

    def __call__(self, new: Predicted, response: ClassResponse) -> Array:
        logits = self.slopes[new.ways, None] * response.scores(new.values) + self.offsets[new.ways]
        if self.copies is not None:
            is_copy, own = self.copies.look_up(new.digests)
            logits[is_copy] = own
        return np.asarray(logits)

    def state(self) -> Record:
        """Return the fields to save."""
        copies = None if self.copies is None else self.copies.state()
        return {"slopes": self.slopes, "offsets": self.offsets, "copies": copies}

    @classmethod
    def restore(cls, saved: Record, ways: int, classes: int) -> Self:
        """Undo `state`, for that many ways and classes."""
        declared = {"slopes": "real ways", "offsets": "real ways classes"}
        check_fields(saved, declared, {"ways": ways, "classes": classes})
        copies = None if saved["copies"] is None else Copies.restore(saved["copies"], classes)
        return cls(saved["slopes"], saved["offsets"], copies)
