"""The fit of a large table, which is linear in the rows.

One kernel is learned on a few dense patches (`_patches`), and fitted exactly in each of many
overlapping cells (`_tree`). Their mean is blended with an additive model of the whole (`_trend`).
"""

from ._fit import fit_in_cells

__all__ = ["fit_in_cells"]
