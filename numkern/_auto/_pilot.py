"""A quick fit with nothing learned, whose errors settle what must be known before the real one."""

import numpy as np

from .._gp import (
    Fit,
    LearnedKernel,
    LinearTerm,
    StationaryTerm,
    TrainingSet,
    batch_values,
    kernel_ridge,
)
from .._typing import Array
from ..backends import Backend
from ._members import Job

USUAL_RIDGE = 0.1
#: Under which a group's own effect stays in the errors.
SMOOTH_RIDGE = 1.0
_MOST_POINTS = 800


def pilot_size(job: Job) -> int:
    """Return the most points of a pilot fit."""
    return min(_MOST_POINTS, job.plan.cell_size)


def pilot_fit(data: TrainingSet, ridge: float, backend: Backend) -> tuple[LearnedKernel, Fit]:
    """Fit the kernel from which a search would start."""
    kernel = LearnedKernel((*StationaryTerm.starts(data), *LinearTerm.starts(data)), ridge)
    return kernel, kernel_ridge(data, kernel, backend)


def pilot_predictions(job: Job, index: Array, ridge: float) -> Array:
    """Return a prediction for each of those points, from a fit that has not seen it."""
    data = job.data.take(index)
    is_fitted = data.shuffled() < pilot_size(job)
    fitted = data.take(np.flatnonzero(is_fitted))
    kernel, fit = pilot_fit(fitted, ridge, job.backend)
    predictions = np.empty(data.Y.shape)
    predictions[is_fitted] = fit.held_out[-1]
    if not is_fitted.all():
        machine = fitted.points[None], kernel, fit.coefficients[None]
        predictions[~is_fitted] = batch_values(*machine, data.points[None, ~is_fitted], job.backend)
    return predictions
