"""Certified multiple kernel learning, from the margin and the radius or from the margin alone."""

from ._certificate import lower_bound
from ._importances import views_of
from ._multiple_kernel import MultipleKernelClassifier, MultipleKernelRegressor
from ._radius_margin import RadiusMarginClassifier, RadiusMarginRegressor
from ._radius_objective import RadiusObjective

__all__ = [
    "MultipleKernelClassifier",
    "MultipleKernelRegressor",
    "RadiusMarginClassifier",
    "RadiusMarginRegressor",
    "RadiusObjective",
    "lower_bound",
    "views_of",
]
