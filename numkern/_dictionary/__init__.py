"""Kernel sparse coding with near-orthogonal atoms."""

from ._estimator import KernelDictionaryLearner

__all__ = ["KernelDictionaryLearner"]
