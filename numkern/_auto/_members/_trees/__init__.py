"""The member of boosted trees, which find thresholds, and interactions among a few columns.

Trees ask about a point's `_features`: its numbers, `_differences` of those, and what is known of
its `_levels`. On the `_bins` of those, `_boosting` fits one sequence of trees without each fold,
and the `_ensemble` is their mean.
"""

from ._member import Trees

__all__ = ["Trees"]
