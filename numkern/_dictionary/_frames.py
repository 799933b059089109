"""Near-orthogonality for more atoms than their space has dimensions."""

import numpy as np

from .._optim import Penalty
from .._typing import Array
from ..regularizers import DPP, LogDet, _Bregman, _OfCosines


class FrameDivergence(_OfCosines):
    """D((C + I) / 2) for the atoms' cosines C, less its least value in `rank` dimensions.

    A divergence from the identity may be infinite on a singular C, but never half-way to it. As
    the trace of C is fixed, the least value is where all its non-zero eigenvalues are equal: at a
    tight frame, which is what becomes of an orthonormal basis when atoms outnumber dimensions.
    """

    def __init__(self, divergence: _Bregman, count: int, rank: int) -> None:
        self._divergence = divergence
        tight = np.where(np.arange(count) < rank, count / rank, 0.0)
        self._at_tight_frame = divergence._evaluate(np.diag(tight + 1) / 2)[0]

    def _of_cosines(self, C: Array) -> tuple[float, Array]:
        value, slopes = self._divergence._evaluate((C + np.eye(len(C))) / 2)
        return value - self._at_tight_frame, slopes / 2


def overcomplete(penalty: Penalty, count: int, rank: int) -> Penalty:
    """Return the form of a penalty for `count` atoms in fewer dimensions. ADMM has none."""
    divergence = LogDet() if isinstance(penalty.regularizer, DPP) else penalty.regularizer
    if not isinstance(divergence, _Bregman):
        return penalty
    return Penalty(FrameDivergence(divergence, count, rank), penalty.strength)
