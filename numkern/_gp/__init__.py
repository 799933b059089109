"""Gaussian processes on points that are already numbers. Nothing here knows an estimator.

A `LearnedKernel` is a sum of terms. `KernelSearch` tunes one under the marginal `Likelihood` or the
`LeaveOneOut` error. `kernel_ridge` and `hinge_fit` condition on it, and give exact held-out
predictions. `batch_values` evaluates the result, and `Posterior` gives its covariance.
"""

from ._expansions import NOWHERE, batch_nearest, batch_values, spreads_from
from ._kernel import LearnedKernel
from ._layout import Layout
from ._leave_one_out import LeaveOneOut
from ._likelihood import Likelihood
from ._linear import LinearTerm
from ._posterior import Posterior
from ._projected import ProjectedTerm
from ._ridge import Fit, costly_under_ridge, hinge_fit, kernel_ridge, kernel_ridges, ridge_fits
from ._search import KernelSearch, for_search
from ._stationary import StationaryTerm, rms_distance
from ._term import Term
from ._time import time_terms
from ._training import TrainingSet

__all__ = [
    "NOWHERE",
    "Fit",
    "KernelSearch",
    "Layout",
    "LearnedKernel",
    "LeaveOneOut",
    "Likelihood",
    "LinearTerm",
    "Posterior",
    "ProjectedTerm",
    "StationaryTerm",
    "Term",
    "TrainingSet",
    "batch_nearest",
    "batch_values",
    "costly_under_ridge",
    "for_search",
    "hinge_fit",
    "kernel_ridge",
    "kernel_ridges",
    "ridge_fits",
    "rms_distance",
    "spreads_from",
    "time_terms",
]
