"""Certified multiple kernel learning, from the margin and the radius or from the margin alone."""

from ._certificate import lower_bound
from ._multiple_kernel import MultipleKernelClassifier
from ._radius_margin import RadiusMarginClassifier
from ._radius_objective import RadiusObjective

__all__ = ["MultipleKernelClassifier", "RadiusMarginClassifier", "RadiusObjective", "lower_bound"]
