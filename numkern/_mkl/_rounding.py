"""What rounding in the kernels does to a certificate.

It is negligible unless a kernel's values dwarf their variation, as a linear one's do far from the
origin, or C is huge. These are estimates; `numkern.verify` has proofs.
"""

from collections.abc import Sequence

import numpy as np

from .._operators import GramStack
from .._optim import MarginLoss
from .._typing import Array
from .._warnings import warn
from ._problem import SVMProblem

_UNIT = 4 * np.finfo(np.float64).eps  # the few roundings that make and add up one entry


class Rounding:
    """Errors of the bounds, for the kernels `varying` of a stack, each times its scale."""

    def __init__(
        self, stack: GramStack, varying: Array, scales: Array, losses: Sequence[MarginLoss]
    ) -> None:
        rows = np.concatenate([loss.rows for loss in losses])
        diag = scales[:, None] * np.abs(stack.diag[varying])
        errors = (stack.kernels.error_factors(stack.rows)[varying, None] * diag).max(axis=0)
        self._lengths = np.sqrt(diag.max(axis=0))[rows]
        self._errors = errors[rows]
        self._starts = np.cumsum([0, *(len(loss.rows) for loss in losses[:-1])])
        #: The error of a squared radius that is about 1.
        self.of_radius = float(_UNIT * errors.max())

    def of_margins(self, u: Array) -> float:
        """Return the error of Σ uᵀKu. Sums err with their terms' sizes, and entries at random."""
        sizes = np.add.reduceat(np.abs(u) * self._lengths, self._starts)
        return float(_UNIT * (sizes @ sizes + (u * self._errors) @ u))


def warn_of_hidden_kernels(training: SVMProblem, stack: GramStack, varying: Array) -> None:
    """Warn of kernels that were left out as constant, and say if only rounding makes them so."""
    constant = []
    for j in np.setdiff1d(np.arange(len(stack.diag)), varying):
        varies = None
        if training.kernels:
            varies = training.kernels[j].pairwise.tells_apart(training.data.X[training.rows])
        if varies or (varies is None and stack.computed_diameters()[j] > 0):
            warn(
                f"Kernel {training.data.names[j]} varies so little, beside its size, that rounding "
                "hides it. It was left out, and duality_gap_ ignores it. Centre and scale X."
            )
        else:
            constant.append(training.data.names[j])
    if constant:
        warn(
            f"{len(constant)} kernel(s), such as {constant[0]}, are constant on the training rows "
            "and get no weight. Check their columns, or leave them out."
        )
