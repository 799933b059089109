"""Estimators for a table as it comes, which learn their kernels and need no tuning.

A table is encoded as numbers (`_encoding`), merged (`_training`) and seen in two views (`_views`).
Three kernel machines are fitted to it (`_members`), and blended by their held-out predictions.
"""

from ._classifier import AutoKernelClassifier
from ._regressor import AutoKernelRegressor

__all__ = ["AutoKernelClassifier", "AutoKernelRegressor"]
