"""The members that fit a large table in overlapping cells, in a time that is linear in the rows.

One kernel is learned on a few dense patches (`_patches`), and fitted exactly in each cell of a tree
(`_tree`). A prediction is a weighted mean of the cells near the point (`_machines`). A second
member does the same under a kernel that mixes the columns (`_steered`).
"""

from ._member import Cells
from ._steered import SteeredCells

__all__ = ["Cells", "SteeredCells"]
