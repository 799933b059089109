"""The public function."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._estimator import Claim, Estimator, RealData
from .._memory import FLOAT
from .._parallel import Threads
from ..backends import get_backend
from ._bank import read_bank
from ._bounds import Bounds
from ._intervals import LIBRARY_ULPS, Interval, roundings
from ._losses import read_loss
from ._products import Multiplier

_BLOCK = 256  # rows of a tile, which has twice as many columns
_TILE_COPIES = 16  # squares of that side, and blocks of that many rows, that a thread holds
_PRODUCT_COPIES = 20  # of a block's products, in interval arithmetic

_ARITHMETIC = (
    "NumPy, SciPy, BLAS and LAPACK compute in IEEE 754 double precision, adding in any order, and "
    f"exp and power err by at most {LIBRARY_ULPS} units in the last place."
)
_ENCODING = (
    "The problem is that of the model's own encoding and scaling of the table's columns, and of "
    "its own list of kernels. Those are taken as given."
)


@dataclass(frozen=True)
class Verification:
    """Bounds on the optimum of a model's problem, which hold if its `assumptions` do."""

    lower: float
    upper: float
    gap: float
    assumptions: tuple[str, ...]


def verify(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Verification:
    """Prove how near a fitted model is to the global optimum, in spite of rounding.

    Nothing that the solver reported is trusted. The kernels are computed again by separate code,
    with a bound on every rounding error. It runs on the CPU, within the model's `memory_limit`.

    Parameters
    ----------
    model : a fitted radius-margin or multiple-kernel classifier or regressor
    X, y, sample_weight
        What was given to `fit`, in the same order.

    Returns
    -------
    result
        A frozen object. ``lower`` is never above the optimum. ``upper`` is never below the
        objective of the model as it stands, with its own coefficients and intercept. ``gap`` is
        (upper − lower) / upper, and ``assumptions`` are sentences that say what those rest on.

    Raises
    ------
    ValueError
        If the model is not convex, a precomputed matrix is no kernel, or the model plainly does
        not belong to this data. A subtler change widens the gap, if it moves the optimum.
    """
    _require_certified(model)
    with get_backend("cpu", model.n_jobs, model.memory_limit) as backend:
        claim = model._claim(X, y, sample_weight, backend)
        threads = backend.host
        assert isinstance(threads, Threads)
        block = _block_rows(claim, threads.scratch)
        with np.errstate(all="ignore"):  # an overflow ends in bounds that are not finite
            bank = read_bank(claim, block)
            bounds = Bounds(claim, bank, read_loss(claim), Multiplier(threads, block))
            # The costs are rounded sums and products, and the objective is no more than linear
            # in them.
            costs = Interval.around(1.0, roundings(claim.X.shape[0] + 8) * 3)
            lower = float((costs * bounds.lower()).low)
            upper = bounds.upper()
            upper = upper and float((costs * upper).high)
    lower = lower if lower > 0 else 0.0
    upper = upper if upper >= 0 else np.inf
    if lower > upper:
        raise ValueError("The bounds cross, so some kernel is not positive semi-definite.")
    gap = 1 - lower / upper if upper else 0.0
    return Verification(lower, upper, gap, (_ARITHMETIC, *bank.assumptions, *_of_data(claim)))


def _require_certified(model: Any) -> None:
    if not isinstance(model, Estimator):
        raise TypeError(
            f"verify takes one of numkern's estimators, not a {type(model).__name__}. For a "
            "Pipeline, pass its last step and the transformed X."
        )
    if not hasattr(model, "_claim"):
        raise ValueError(
            f"{type(model).__name__} {model._uncertified}, so there is no certificate to verify. "
            "The radius-margin and multiple-kernel estimators have one."
        )
    check_is_fitted(model)


def _block_rows(claim: Claim, scratch: int) -> int:
    """Return the most rows of a tile that one thread's memory allows."""
    width = claim.X.shape[1] if claim.X.ndim == 2 and claim.kernels is not None else 0
    products = _PRODUCT_COPIES * len(claim.names) * (len(claim.coefficients) + 1)
    block = _BLOCK
    while block > 1 and FLOAT * block * (_TILE_COPIES * (block + width) + products) > scratch:
        block //= 2
    return block


def _of_data(claim: Claim) -> list[str]:
    data = claim.data
    found = [_ENCODING] if claim.is_encoded else []
    if isinstance(data, RealData):
        found.append(f"The standardised target is (y − {data.center!r}) / {abs(data.scale)!r}.")
    return found
