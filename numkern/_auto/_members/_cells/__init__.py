"""The member that fits a large table in overlapping cells, in a time that is linear in the rows.

One kernel is learned on a few dense patches (`_patches`), and fitted exactly in each cell of a tree
(`_tree`). A prediction is a weighted mean of the cells near the point (`_machines`).
"""

from ._member import Cells

__all__ = ["Cells"]
