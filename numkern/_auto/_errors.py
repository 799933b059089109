"""The distribution of one output's errors: a scale for each row, times a shape.

The logarithm of the scale is a sum of functions, each of one column, of the prediction, or of the
spread. The shape is that of the held-out errors over their own scales, which were held out too.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._gp import Layout, TrainingSet
from .._holdout import Residuals
from .._state import Record, check_fields
from .._typing import Array
from .._weights import weighted_quantile
from ..backends import Backend
from ._members._trend import Magnitudes, Ramps, TrendFunction, fit_trend
from ._wide import is_wide

_FEWEST_ROWS = 40  # from which a scale is learned
_RAMPS_PER_NUMBER = 6
_MOST_RAMPS = 128
_LEAST_SIZE = 0.05  # of the mean size, so that exact predictions do not take a scale to zero
_STRENGTHS = (0.0, 0.5, 1.0)  # of the learned scale, among which held-out rows choose
_LEAST_GAIN = 3.0  # in the log likelihood of all rows, which chance gives a few of them
# A row's held-out prediction leans away from its own target, which would then seem to follow from
# it. A blur of this share of the mean error hides that.
_BLUR = 0.2


@dataclass(frozen=True)
class Errors:
    """Without a `log_scale`, the scale is the spread."""

    log_scale: TrendFunction | None
    least_spread: float  # of a held-out row, so that no row is surer than any was seen to be
    residuals: Residuals

    @classmethod
    def learn(
        cls, rows: TrainingSet, values: Array, spreads: Array, worth: float, backend: Backend
    ) -> Self:
        """Learn from the held-out predictions of one target, whose `groups` left together."""
        errors = rows.Y[:, 0] - values
        blur = _BLUR * np.average(np.abs(errors), weights=rows.mass)
        values = values + blur * np.random.RandomState(0).standard_normal(len(values))
        errors = errors / spreads
        log_scale = None
        if len(rows) >= _FEWEST_ROWS and np.ptp(errors) > 0:
            inputs = _inputs(rows.points, rows.layout, values, spreads)
            log_scale, held_out = _fit_log_scale(rows, inputs, errors, backend)
            errors /= np.exp(held_out)
        residuals = Residuals.of(errors, values, rows.mass, rows.units[0], worth)
        return cls(log_scale, float(spreads.min()), residuals)

    def quantiles(
        self, points: Array, values: Array, spreads: Array, levels: Array, backend: Backend
    ) -> Array:
        """Return a row of quantiles for the error of each new prediction."""
        scales = spreads = np.maximum(spreads, self.least_spread)
        if self.log_scale is not None:
            layout = self.log_scale.layout
            inputs = _inputs(points, replace(layout, numbers=layout.numbers - 2), values, spreads)
            scales = spreads * np.exp(self.log_scale.values(inputs, inputs, backend)[:, 0])
        return np.asarray(scales[:, None] * self.residuals.quantiles(values, levels))

    def state(self) -> Record:
        """Return the fields to save."""
        log_scale = None if self.log_scale is None else self.log_scale.state()
        return self.residuals.state() | {"log_scale": log_scale, "least_spread": self.least_spread}

    @classmethod
    def restore(cls, saved: Record, layout: Layout) -> Self:
        """Undo `state`, for points of that layout."""
        check_fields(saved, {"least_spread": "real"}, {})
        own = saved["log_scale"]
        log_scale = None if own is None else TrendFunction.restore(own, _layout(layout), 0, 1)
        return cls(log_scale, saved["least_spread"], Residuals.restore(saved))


def _layout(of_points: Layout) -> Layout:
    return Layout(of_points.numbers + 2, of_points.levels)


def _inputs(points: Array, layout: Layout, values: Array, spreads: Array) -> Array:
    """Return points whose first numbers are the prediction and the spread."""
    numbers = [values, np.log(spreads), points[:, layout.ranked]]
    return np.column_stack([*numbers, *numbers, points[:, layout.codes]]).astype(np.float32)


def _fit_log_scale(
    rows: TrainingSet, inputs: Array, errors: Array, backend: Backend
) -> tuple[TrendFunction | None, Array]:
    """Return the function, unless it is of no use, and its held-out values."""
    sizes = np.abs(errors - weighted_quantile(errors, rows.mass, 0.5))
    sizes = sizes / np.average(sizes, weights=rows.mass) + _LEAST_SIZE
    layout = _layout(rows.layout)
    # Some of a wide table's numbers follow the sizes by chance, and would flatter the scale.
    numbers = inputs[:, layout.ranked][:, : 2 if is_wide(rows) else None]
    # If ramps are scarce, they go to the numbers that rise or fall with the sizes.
    priorities = np.abs((np.log(sizes) - np.log(sizes).mean()) @ numbers)
    priorities[:2] = np.inf
    ramps = Ramps.spread_over(
        numbers, priorities, min(_RAMPS_PER_NUMBER * numbers.shape[1], _MOST_RAMPS)
    )
    data = replace(rows, points=inputs, layout=layout)
    datafit = Magnitudes(sizes[:, None], rows.mass)
    trend, by_way = fit_trend(ramps, data, datafit, 1, backend.host)
    held_out = by_way[0, :, 0].clip(*np.quantile(by_way[-1], [0, 1]))

    def loss(strength: float) -> float:
        scaled = np.average(sizes * np.exp(-strength * held_out), weights=rows.mass)
        mean_log = np.average(held_out, weights=rows.mass)
        return float(np.log(scaled) + strength * (mean_log + _LEAST_GAIN / len(rows)))

    strength = min(_STRENGTHS, key=loss)
    weakened = replace(
        trend, coefficients=strength * trend.coefficients, effects=strength * trend.effects
    )
    return weakened if strength else None, strength * held_out
