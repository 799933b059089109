"""The parameters that kernels take from the training rows."""

from typing import Any

import numpy as np

from .._checks import check_choice, check_number
from .._operators import InnerProduct, OnColumns, Sample

_NO_VARIATION = 1e-300  # the inverse of anything smaller may overflow


def resolve_gamma(gamma: Any, pairwise: OnColumns, sample: Sample) -> float:
    """Return the number that a kernel's `gamma` stands for."""
    if not isinstance(gamma, str):
        return check_number("gamma", gamma)
    check_choice("gamma, if it is no number,", gamma, ("scale", "median"))
    size = sample.total_variance(pairwise) if gamma == "scale" else sample.median_distance(pairwise)
    return 1 / size if size > _NO_VARIATION else 1.0


def standardised(
    sample: Sample, columns: Any, total_variance: float
) -> tuple[InnerProduct, tuple[float, ...]]:
    """Return an inner product under which the columns share that variance evenly, and the mean."""
    positions = sample.positions(columns)
    mean, variance = sample.moments(InnerProduct(positions))
    inverse_share = np.count_nonzero(variance) / total_variance
    scales = np.where(variance > 0, inverse_share * variance, np.inf) ** -0.5
    return InnerProduct(positions, tuple(scales.tolist())), tuple(mean.tolist())
