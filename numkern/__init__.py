"""Kernel learning, metric learning and sparse coding, with compiled solvers.

The public API is the names below and those in the modules listed with them.
"""

from . import kernels, plotting, regularizers, solvers, theory
from ._persistence import load, save
from .estimators._ball import EnclosingBall
from .estimators._dictionary import KernelDictionaryLearner
from .estimators._metric import KernelMetricLearner
from .estimators._multiple_kernel import MultipleKernelClassifier
from .estimators._radius_margin import RadiusMarginClassifier

__version__ = "0.1.0"
__all__ = [
    "EnclosingBall",
    "KernelDictionaryLearner",
    "KernelMetricLearner",
    "MultipleKernelClassifier",
    "RadiusMarginClassifier",
    "kernels",
    "load",
    "plotting",
    "regularizers",
    "save",
    "solvers",
    "theory",
]
