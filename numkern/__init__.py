"""Kernel learning, metric learning and sparse coding, with compiled solvers.

The public API is the names below and those in `kernels`, `regularizers` and `solvers`.
"""

from . import kernels, regularizers, solvers
from .estimators._ball import EnclosingBall
from .estimators._classifier import RadiusMarginClassifier
from .estimators._dictionary import KernelDictionaryLearner
from .estimators._metric import KernelMetricLearner

__version__ = "0.1.0"
__all__ = [
    "EnclosingBall",
    "KernelDictionaryLearner",
    "KernelMetricLearner",
    "RadiusMarginClassifier",
    "kernels",
    "regularizers",
    "solvers",
]
