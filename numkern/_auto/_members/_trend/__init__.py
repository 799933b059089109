"""The member that is a sum of functions, each of one column.

It pools what no cell has enough rows to see, such as the effect of one rare value or level.
"""

from ._datafits import Magnitudes
from ._fit import Trend, fit_trend
from ._function import Ramps, TrendFunction

__all__ = ["Magnitudes", "Ramps", "Trend", "TrendFunction", "fit_trend"]
