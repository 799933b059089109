"""The members that are linear in the numbers of a wide table.

Among hundreds of columns all distances are alike, so a kernel sees neither a spectrum's faint
directions nor a few useful columns.
"""

from ._function import LinearFunction
from ._member import Lasso, Ridge

__all__ = ["Lasso", "LinearFunction", "Ridge"]
