"""Pictures of why an AutoKernel estimator predicts what it does, in the user's units and labels."""

from datetime import datetime
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from .._auto import AutoKernelEstimator, Effect
from .._checks import check_integer
from .._inputs import ColumnIndex
from .._typing import Array
from ._shared import fitted, given_or_new, new_figure, own_step

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RISE, _FALL = "#d1495b", "#30638e"
_BAND = (0.1, 0.9)
_PANELS = 6
_PANELS_ACROSS = 3
_LONGEST_TEXT = 28


def plot_explanation(
    model: Any, row: Any, *, output: Any = None, top: int = 12, ax: "Axes | None" = None
) -> "Axes":
    """Draw the steps from the mean prediction to one row's, a bar for each column.

    Parameters
    ----------
    model : AutoKernelClassifier or AutoKernelRegressor
    row : a table of one row, a dict, a pandas Series or a flat array
    output : a class, or the position of a target, optional
        By default the predicted class, the second of two classes, or the first target.
    top : int, default=12
        The most columns to name. The others share one bar.
    ax : matplotlib Axes, optional
    """
    model, row = _auto_step(model, _as_table(row))
    if not isinstance(row, dict) and np.shape(row)[0] != 1:
        raise ValueError(f"row must be one row; got {np.shape(row)[0]}.")
    explanation = model.explain(row)
    values = explanation.values.reshape(model.n_features_in_, -1)
    bases = explanation.base_values.ravel()
    likeliest = int(np.argmax(bases + values.sum(axis=0))) if is_classifier(model) else 0
    k, sign, name = _output(model, output, len(bases), likeliest)
    values, base = sign * values[:, k], sign * bases[k]

    order = np.argsort(-np.abs(values), kind="stable")[: np.count_nonzero(values)]
    named, rest = np.split(order, [check_integer("top", top)])
    labels = [f"{explanation.feature_names[j]} = {_text(explanation.data[0, j])}" for j in named]
    steps = values[named]
    if len(rest):
        labels.append(f"{len(rest)} other columns" if len(rest) > 1 else "1 other column")
        steps = np.append(steps, values[rest].sum())
    steps, labels = steps[::-1], labels[::-1]
    end = base + steps.sum()

    ax = given_or_new(ax, figsize=(7.5, 1.4 + 0.32 * len(steps)))
    colors = [_RISE if step > 0 else _FALL for step in steps]
    bars = ax.barh(range(len(steps)), steps, left=base + steps.cumsum() - steps, color=colors)
    ax.set_yticks(range(len(steps)), labels, parse_math=False)
    ax.bar_label(bars, [("+" if step > 0 else "") + _number(step) for step in steps], padding=3)
    for value, style in [(base, ":"), (end, "-")]:
        ax.axvline(value, color="0.6", linestyle=style, linewidth=1, zorder=0)
    title = f"From a mean of {_number(base)} to {_number(end)}"
    if is_classifier(model):
        title += f", a chance of {_chances(bases + explanation.values[0].sum(0), sign)[k]:.0%}"
        name = f"{'log odds' if len(bases) == 1 else 'logit'} of {name}"
    ax.use_sticky_edges = False
    ax.margins(x=0.15, y=0.02)
    ax.xaxis.set_major_formatter(_tick)
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(xlabel=name, title=title)
    return ax


def plot_effects(model: Any, X: Any, columns: Any = None, *, output: Any = None) -> Array:
    """Draw the mean prediction for the rows of X, as each column takes its values in all of them.

    A band, or a bar for a level, holds the middle 80% of the rows' own curves, moved to the same
    mean. So it is wide where the effect depends on other columns.

    Parameters
    ----------
    model : AutoKernelClassifier or AutoKernelRegressor
    X : table
    columns : names or positions, optional
        By default the six most important.
    output : a class, or the position of a target, optional
        By default the last class, or the first target.

    Returns
    -------
    ndarray of matplotlib Axes
    """
    model, X = _auto_step(model, X)
    importances = model.feature_importances_
    if columns is None:
        most = min(_PANELS, np.count_nonzero(importances))
        chosen = np.argsort(-importances, kind="stable")[:most].tolist()
    else:
        names = getattr(model, "feature_names_in_", None)
        index = ColumnIndex(len(importances), names, "columns")
        chosen = list(index.positions(columns) or range(len(importances)))
    effects = model._effects(X, chosen)
    outputs = effects[0].outputs.shape[2]
    k, sign, name = _output(model, output, outputs, outputs - 1 if is_classifier(model) else 0)

    across = min(len(chosen), _PANELS_ACROSS)
    down = -(-len(chosen) // across)
    figure = new_figure(figsize=(0.6 + 3.4 * across, 3 * down))
    axes: list[Axes] = []
    for j, effect in zip(chosen, effects, strict=True):
        ax = figure.add_subplot(down, across, len(axes) + 1, sharey=axes[0] if axes else None)
        shown = _chances(effect.outputs, sign) if is_classifier(model) else effect.outputs
        _draw_effect(ax, effect, shown[..., k])
        ax.set_xlabel(model._column_names()[j], parse_math=False)
        ax.yaxis.set_major_formatter("{x:.0%}" if is_classifier(model) else _tick)
        ax.tick_params(labelleft=len(axes) % across == 0)
        ax.spines[["top", "right"]].set_visible(False)
        axes.append(ax)
    figure.supylabel(f"chance of {name}" if is_classifier(model) else name, size="medium")
    return np.array(axes, object)


def _draw_effect(ax: "Axes", effect: Effect, curves: Array) -> None:
    means = curves.mean(axis=1)
    low, high = np.quantile(curves - curves.mean(axis=0) + means.mean(), _BAND, axis=1)
    if effect.grid.dtype == object:
        order = np.argsort(means, kind="stable")
        places = np.arange(len(order))
        labels = [_text(level) for level in effect.grid[order]]
        slanted: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        is_crowded = len(labels) * max(map(len, labels)) > _LONGEST_TEXT
        ax.vlines(places, low[order], high[order], _FALL, alpha=0.25, linewidth=7)
        ax.plot(places, means[order], "o", color=_FALL)
        ax.set_xticks(places, labels, parse_math=False, **(slanted if is_crowded else {}))
        ax.set_xlim(-0.6, len(order) - 0.4)
        return
    ax.fill_between(effect.grid, low, high, color=_FALL, alpha=0.25, linewidth=0)
    ax.plot(effect.grid, means, color=_FALL)
    if effect.grid.dtype.kind == "M":
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

        # With a minimum of three, no interval suits a span of nearly three years, months or days.
        locator = AutoDateLocator(minticks=2, maxticks=6)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    else:
        ax.locator_params("x", nbins=5, integer=bool((effect.grid % 1 == 0).all()))
        ax.xaxis.set_major_formatter(_tick)


def _auto_step(model: Any, X: Any) -> tuple[Any, Any]:
    """Return the estimator, and the rows as it gets them."""
    while isinstance(model, Pipeline) and own_step(model) is not model:
        X = model[:-1].transform(X) if len(model) > 1 else X
        model = model[-1]
    fitted(model, "n_features_in_")
    if not isinstance(model, AutoKernelEstimator):
        raise TypeError(f"This plot is for AutoKernel, and not for {type(model).__name__}.")
    return model, X


def _as_table(row: Any) -> Any:
    if np.ndim(row) != 1:
        return row
    return dict(row.items()) if hasattr(row, "items") else [list(row)]


def _output(model: Any, output: Any, count: int, default: int) -> tuple[int, int, str]:
    """Return its position among so many, −1 if it is the first of two classes, and its name."""
    choices = model.classes_.tolist() if is_classifier(model) else list(range(count))
    if output is not None and output not in choices:
        raise ValueError(f"output must be one of {choices}; got {output!r}.")
    if len(choices) > count:
        is_first = output == choices[0]
        return 0, -1 if is_first else 1, str(choices[not is_first])
    k = default if output is None else choices.index(output)
    if is_classifier(model):
        return k, 1, str(choices[k])
    return k, 1, "prediction" if count == 1 else f"prediction of target {k}"


def _chances(scores: Array, sign: int) -> Array:
    return np.asarray(expit(sign * scores) if scores.shape[-1] == 1 else softmax(scores, axis=-1))


def _text(cell: Any) -> str:
    if isinstance(cell, datetime | np.datetime64):
        return str(cell).replace("T", " ")[:16].removesuffix(" 00:00")
    if isinstance(cell, Real) and not isinstance(cell, bool):
        return "missing" if np.isnan(float(cell)) else _tick(float(cell))
    text = str(cell) or "missing"
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"


def _number(value: float) -> str:
    """Return about three digits, without an exponent if the number is large."""
    return _tick(round(value) if abs(value) >= 100 else float(f"{value:.3g}"))


def _tick(value: float, position: Any = None) -> str:
    """Separate thousands, but not in what may be a year."""
    return (f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.6g}").replace("-", "−")
