"""Outlier detection by the enclosing ball."""

from ._ball import EnclosingBall

__all__ = ["EnclosingBall"]
