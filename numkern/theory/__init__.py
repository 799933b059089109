"""The quantities and bounds of the theory behind the estimators.

Each function states its hypotheses, and refuses arguments outside them. ``docs/mathematics.md``
gives the proofs, and ``proofs_checks`` tests each claim as a property.
"""

from ._angles import (
    babel,
    coherence,
    cosines,
    distance_bound,
    operator_norm_bound,
    safe_logdet_step,
)
from ._generalization import (
    dictionary_generalization_bound,
    metric_generalization_bound,
    rademacher_bound,
)
from ._radius_margin import (
    radius_margin_gradient,
    radius_margin_lower_bound,
    radius_margin_objective,
)

__all__ = [
    "babel",
    "coherence",
    "cosines",
    "dictionary_generalization_bound",
    "distance_bound",
    "metric_generalization_bound",
    "operator_norm_bound",
    "rademacher_bound",
    "radius_margin_gradient",
    "radius_margin_lower_bound",
    "radius_margin_objective",
    "safe_logdet_step",
]
