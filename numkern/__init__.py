"""Kernel learning, metric learning and sparse coding, with compiled solvers.

The public API is the names below and those in the modules listed with them.
"""

from . import kernels, plotting, regularizers, solvers, theory
from ._auto import AutoKernelClassifier, AutoKernelRegressor, suggest
from ._dictionary import KernelDictionaryLearner
from ._metric import KernelMetricLearner
from ._mkl import (
    MultipleKernelClassifier,
    MultipleKernelRegressor,
    RadiusMarginClassifier,
    RadiusMarginRegressor,
)
from ._outliers import EnclosingBall
from ._persistence import load, save
from ._verify import verify

__version__ = "0.2.0"
__all__ = [
    "AutoKernelClassifier",
    "AutoKernelRegressor",
    "EnclosingBall",
    "KernelDictionaryLearner",
    "KernelMetricLearner",
    "MultipleKernelClassifier",
    "MultipleKernelRegressor",
    "RadiusMarginClassifier",
    "RadiusMarginRegressor",
    "kernels",
    "load",
    "plotting",
    "regularizers",
    "save",
    "solvers",
    "suggest",
    "theory",
    "verify",
]
