"""Pictures of what a fit has learned, and of how it went."""

from contextlib import suppress
from math import isqrt
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._checks import check_choice, check_integer
from .._cosines import cosines
from .._mkl import views_of
from .._typing import TINY
from ._shared import fitted, given_or_new, own_step

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_atoms(
    model: Any, shape: tuple[int, ...] | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """Draw a dictionary's ``components_`` as a grid of images, each scaled from black to white.

    Parameters
    ----------
    model : KernelDictionaryLearner
    shape : (height, width) or (height, width, 3), optional
        That of one image. By default a square.
    ax : matplotlib Axes, optional
    """
    atoms = fitted(own_step(model), "components_")
    count, size = atoms.shape
    image = (isqrt(size), isqrt(size)) if shape is None else tuple(np.ravel(shape))
    if len(image) < 2 or image[2:] not in [(), (3,)] or np.prod(image) != size:
        raise ValueError(
            f"shape must be (height, width) or (height, width, 3), with {size} entries in all; "
            f"got {shape!r}."
        )
    atoms = atoms - atoms.min(axis=1, keepdims=True)
    atoms /= atoms.max(axis=1, keepdims=True).clip(TINY)
    height, width = image[:2]
    columns = isqrt(count - 1) + 1
    rows = -(-count // columns)
    grid = np.ones((rows * (height + 1) - 1, columns * (width + 1) - 1, *image[2:]))
    for j, atom in enumerate(atoms):
        top = j // columns * (height + 1)
        left = j % columns * (width + 1)
        grid[top : top + height, left : left + width] = atom.reshape(image)
    ax = given_or_new(ax)
    ax.imshow(grid, vmin=0, vmax=1, cmap="gray", interpolation="nearest")
    ax.set(title=f"{count} atoms")
    ax.set_axis_off()
    return ax


def plot_cosines(model: Any, *, ax: "Axes | None" = None, colorbar: bool = True) -> "Axes":
    """Draw the absolute cosines between a model's functions, on a fixed scale from 0 to 1.

    Parameters
    ----------
    model : KernelMetricLearner or KernelDictionaryLearner
    ax : matplotlib Axes, optional
        By default a new figure's.
    colorbar : bool, default=True
    """
    model = own_step(model)
    matrix = np.abs(cosines(fitted(model, "gram_")))
    ax = given_or_new(ax)
    image = ax.imshow(matrix, vmin=0, vmax=1, cmap="magma", interpolation="nearest")
    ax.locator_params(integer=True)
    ax.set(xlabel="function", ylabel="function", title=f"largest cosine {model.coherence_:.2f}")
    if colorbar:
        ax.figure.colorbar(image, ax=ax, label="|cosine|")
    return ax


def plot_importances(
    model: Any, *, by: str | None = None, top: int = 20, ax: "Axes | None" = None
) -> "Axes":
    """Draw a model's largest importances as bars, leaving out kernels that have none.

    Parameters
    ----------
    model : a radius-margin or multiple-kernel estimator, or any with ``feature_importances_``
    by : {"kernel", "view", "feature"}, optional
        By default "kernel", or "feature" for an AutoKernel estimator.
        A view is the part of a kernel's name before ": ", as `kernel_bank` writes it. The bars
        are held-out importances after a fit with ``C="auto"``. After one at a given C they are
        ``shares_``, and are labelled so. Those estimators' features have importances only under an
        `AnisotropicRBF`.
    top : int, default=20
        The most bars to draw.
    ax : matplotlib Axes, optional
    """
    step = own_step(model)
    if by is None:
        only_features = hasattr(step, "feature_importances_") and not hasattr(step, "shares_")
        by = "feature" if only_features else "kernel"
    check_choice("by", by, ("kernel", "view", "feature"))
    kind = "held-out importance"
    if by == "feature":
        values = fitted(step, "feature_importances_")
        names = _feature_names(model, step, len(values))
        kind = "importance"
    elif by == "view" and hasattr(step, "view_importances_"):
        values = np.array(list(step.view_importances_.values()))
        names = list(step.view_importances_)
    else:
        values = fitted(step, "shares_")
        if hasattr(step, "importances_"):
            values = step.importances_
        else:
            kind = "share of the model"
        names = step.kernel_names_
        if by == "view":
            names, positions = np.unique(views_of(names), return_inverse=True)
            values = np.bincount(positions, values)
    shown = np.argsort(-values, kind="stable")[: check_integer("top", top)][::-1]
    if by == "kernel":
        shown = shown[values[shown] > 0]
    ax = given_or_new(ax)
    bars = ax.barh(range(len(shown)), values[shown], tick_label=[names[j] for j in shown])
    ax.bar_label(bars, fmt="{:.0%}", padding=3)
    ax.set(xlabel=f"each {by}'s {kind}", xlim=(0, 1.15 * values.max()))
    return ax


def plot_convergence(model: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the objective at each iteration and, on a second axis, the gap or the residual.

    Parameters
    ----------
    model : any fitted estimator of numkern
    ax : matplotlib Axes, optional
    """
    model = own_step(model)
    history = fitted(model, "history_")
    ax = given_or_new(ax)
    steps = np.arange(1, model.n_iter_ + 1)
    lines = ax.plot(steps, history["objective"], ".-", color="C0", label="objective")
    if "lower_bound" in history:
        lines += ax.plot(steps, history["lower_bound"], ".--", color="C0", label="lower bound")
    ax.locator_params("x", integer=True)
    ax.set(xlabel="iteration", ylabel="objective")
    for name in history.keys() & {"gap", "residual"}:
        values = np.where(history[name] > 0, history[name], np.nan)
        twin = ax.twinx()
        lines += twin.plot(steps, values, ".-", color="C1", label=name)
        twin.set(yscale="log", ylabel=name)
    ax.legend(handles=lines, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return ax


def _feature_names(model: Any, step: Any, count: int) -> Any:
    """Return the names of the columns that `step` reads, which earlier steps may know."""
    if hasattr(step, "feature_names_in_"):
        return step.feature_names_in_
    if isinstance(model, Pipeline) and len(model) > 1 and model[-1] is step:
        with suppress(AttributeError):  # from a step that cannot name its output
            names = model[:-1].get_feature_names_out()
            if names is not None:
                return names
    return [f"x{d}" for d in range(count)]
