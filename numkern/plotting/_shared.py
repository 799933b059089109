"""What all plots need: the model within a pipeline, and somewhere to draw."""

from typing import TYPE_CHECKING, Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._estimator import Estimator

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def own_step(model: Any) -> Any:
    """Return the last of numkern's estimators in a pipeline, and anything else as it is."""
    if not isinstance(model, Pipeline):
        return model
    steps = [own_step(step) for _, step in model.steps]
    return next((step for step in reversed(steps) if isinstance(step, Estimator)), model)


def fitted(model: Any, attribute: str) -> Any:
    """Return an attribute that a plot needs."""
    check_is_fitted(model)
    if not hasattr(model, attribute):
        raise TypeError(f"This plot needs {attribute}, which this {type(model).__name__} lacks.")
    return getattr(model, attribute)


def given_or_new(ax: "Axes | None", **options: Any) -> "Axes":
    """Return the axes that are given, or else those of a new figure."""
    return new_figure(**options).subplots() if ax is None else ax


def new_figure(**options: Any) -> "Figure":
    """Return a figure of pyplot's."""
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib: install numkern's extra 'plot'.") from error
    return pyplot.figure(layout="constrained", **options)
