"""The parameters that kernels take from the training rows."""

from typing import Any

from .._checks import check_choice, check_number
from .._operators import OnColumns, Sample

_NO_VARIATION = 1e-300  # the inverse of anything smaller may overflow


def resolve_gamma(gamma: Any, pairwise: OnColumns, sample: Sample) -> float:
    """Return the number that a kernel's `gamma` stands for."""
    if not isinstance(gamma, str):
        return check_number("gamma", gamma)
    check_choice("gamma, if it is no number,", gamma, ("scale", "median"))
    size = sample.total_variance(pairwise) if gamma == "scale" else sample.median_distance(pairwise)
    return 1 / size if size > _NO_VARIATION else 1.0
