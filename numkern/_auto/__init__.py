"""Estimators for a table as it comes, which learn their kernels and need no tuning.

A table is read and its equal rows are merged (`_reading`), and each becomes a point (`_points`).
Several models are fitted to those (`_members`), and blended by how well they predict held-out
points (`_blend`), in each way that a row can be new (`_ways`). The blend's held-out errors give the
quantiles (`_distribution`) or the probabilities (`_probabilities`).
"""

from ._base import AutoKernelEstimator
from ._classifier import AutoKernelClassifier
from ._explain import Effect, Explanation
from ._regressor import AutoKernelRegressor
from ._suggest import suggest

__all__ = [
    "AutoKernelClassifier",
    "AutoKernelEstimator",
    "AutoKernelRegressor",
    "Effect",
    "Explanation",
    "suggest",
]
