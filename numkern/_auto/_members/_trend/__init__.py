"""The member that is a sum of functions, each of one column.

It pools what no cell has enough rows to see, such as the effect of one rare value or level.
"""

from ._fit import Trend

__all__ = ["Trend"]
