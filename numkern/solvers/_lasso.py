"""The lasso in Gram form."""

from .._history import warn_unconverged
from .._typing import Array
from ..backends import Backend


def solve_lasso(gram: Array, correlations: Array, alpha: float, backend: Backend) -> Array:
    """Return each row's minimiser of ½aᵀGa − aᵀh + alpha·‖a‖₁, warning where it was not found."""
    codes, failed = backend.lasso(gram, correlations, alpha)
    if failed:
        warn_unconverged(
            "The lasso",
            f"{failed} of {len(codes)} rows are not optimal",
            "The Gram matrix is nearly singular, or the correlations lie outside its range; "
            "raise alpha.",
        )
    return codes
