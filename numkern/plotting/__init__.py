"""Pictures of fitted models. They need matplotlib, which the extra ``plot`` installs.

In place of a model, each takes a ``Pipeline``, and draws the last step that is one of numkern's.
"""

from ._fits import plot_atoms, plot_convergence, plot_cosines, plot_importances
from ._reasons import plot_effects, plot_explanation

__all__ = [
    "plot_atoms",
    "plot_convergence",
    "plot_cosines",
    "plot_effects",
    "plot_explanation",
    "plot_importances",
]
