"""Checking a fitted model's optimality in plain NumPy, with every rounding error accounted for.

It shares no numerical code with the solvers. From them it takes a `Claim`, which is only data.
"""

from ._verify import verify

__all__ = ["verify"]
