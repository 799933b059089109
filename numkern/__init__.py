"""Kernel learning, metric learning and sparse coding, with compiled solvers."""

from .estimators._ball import EnclosingBall
from .estimators._classifier import RadiusMarginClassifier

__version__ = "0.1.0"
