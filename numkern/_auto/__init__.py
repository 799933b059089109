"""Estimators for a table as it comes, which learn their kernels and need no tuning.

A table is encoded as numbers and seen in two views (`_table`), and its equal rows are merged
(`_merging`). A small one is then fitted whole (`_exact`), and a large one in cells (`_cells`).
"""

from ._classifier import AutoKernelClassifier
from ._regressor import AutoKernelRegressor

__all__ = ["AutoKernelClassifier", "AutoKernelRegressor"]
