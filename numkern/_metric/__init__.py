"""Kernel metric learning with near-orthogonal functions."""

from ._estimator import KernelMetricLearner

__all__ = ["KernelMetricLearner"]
