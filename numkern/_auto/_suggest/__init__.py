"""Choosing the next experiments from a table of candidates.

The candidates are read (`_candidates`) and cut to a shortlist (`_shortlist`), on which the model's
beliefs are one normal distribution. The batch is then filled greedily (`_batches`).
"""

from ._suggest import suggest

__all__ = ["suggest"]
