"""Logarithms of skewed targets, which are fitted as outputs of their own."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Self

import numpy as np

from .._holdout import LEVELS, Observations, pinball_losses
from .._state import Record, check_fields, require
from .._typing import Array
from .._weights import tempered, weighted_quantile
from ._members import Job
from ._pilot import USUAL_RIDGE, pilot_predictions, pilot_size

_OFFSETS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)  # of the origin from the extreme target, in deviations
_HEADROOM = 0.5  # above the largest logarithm, from where the inverse is linear
_FEWEST_POINTS = 20
_MOST_TARGETS = 8  # with more, the time that warps take is better spent on kernels
_LEAST_GAIN = 0.02  # in the pilot's pinball loss, that is worth another fit
_LEAST_ERRORS = 1.5  # standard errors of that gain


@dataclass(frozen=True)
class Warp:
    """sign·(log(sign·y − origin) − mean) / scale, which rises with the standardised target y."""

    target: int
    sign: float  # of the skew
    origin: float
    mean: float
    scale: float
    top: float

    @classmethod
    def of(cls, Y: Array, target: int, offset: float, weights: Array) -> Self:
        """Return the warp whose origin is that far from the short end of a target."""
        y = Y[:, target].astype(float)
        sign = 1.0 if weights @ y**3 >= 0 else -1.0
        origin = float((sign * y).min() - offset)
        logs = np.log(sign * y - origin)
        mean = float(np.average(logs, weights=weights))
        scale = float(np.sqrt(np.average((logs - mean) ** 2, weights=weights)))
        return cls(target, sign, origin, mean, scale, float(logs.max() + _HEADROOM))

    def apply(self, Y: Array) -> Array:
        """Return the output, given the targets of some training rows."""
        logs = np.log(self.sign * Y[:, self.target].astype(float) - self.origin)
        return np.asarray(self.sign * (logs - self.mean) / self.scale, np.float32)

    def undo(self, outputs: Array, smear: Array | float = 1.0) -> Array:
        """Return the target. Its mean lies `smear` times as far from the origin."""
        return np.asarray(self.sign * (self.origin + smear * self.distances(outputs)))

    def distances(self, outputs: Array) -> Array:
        """Return the target's from the origin. Far out they grow only linearly, and stay finite."""
        logs = self.mean + self.sign * self.scale * outputs
        return np.asarray(np.exp(np.minimum(logs, self.top)) * (1 + np.maximum(logs - self.top, 0)))

    def state(self) -> Record:
        """Return the fields to save."""
        return asdict(self)

    @classmethod
    def restore(cls, saved: Record, targets: int) -> Self:
        """Undo `state`, for that many targets."""
        declared = {field.name: "real" for field in fields(cls)} | {"target": "index"}
        check_fields(saved, declared, {})
        require(saved["target"] < targets, "target")
        return cls(**{name: saved[name] for name in declared})


def with_warps(Y: Array, warps: tuple[Warp, ...]) -> Array:
    """Return the outputs of training rows: their standardised targets, and then the warps."""
    return np.column_stack([Y, *(warp.apply(Y) for warp in warps)])


def choose_warps(job: Job, rows: Observations, Y: Array) -> tuple[Warp, ...]:
    """Return a warp for each target whose held-out quantiles gain from one, in a pilot fit."""
    has_three_values = ((Y.min(axis=0) < Y) & (Y.max(axis=0) > Y)).any(axis=0)
    targets = np.flatnonzero(job.data.Y.any(axis=0) & has_three_values)
    if len(job.data) < _FEWEST_POINTS or len(targets) > _MOST_TARGETS:
        return ()
    weights = tempered(job.data.mass)[rows.point] * rows.shares()
    warps = tuple(Warp.of(Y, int(t), offset, weights) for t in targets for offset in _OFFSETS)

    points = job.sample[np.random.RandomState(0).permutation(len(job.sample)) < pilot_size(job)]
    is_judged = np.isin(rows.point, points)
    own_rows = rows.of_points(points)
    outputs = with_warps(Y[is_judged], warps)
    weights = weights[is_judged]
    means = own_rows.means(outputs).astype(np.float32)
    pilot = replace(job, data=replace(job.data.take(points), Y=means))
    values = pilot_predictions(pilot, np.arange(len(points)), USUAL_RIDGE)[own_rows.point]

    def losses(output: int, warp: Warp | None = None) -> Array:
        errors = weighted_quantile(outputs[:, output] - values[:, output], weights, LEVELS)
        quantiles = values[:, [output]] + errors
        if warp is None:
            return pinball_losses(outputs[:, output], quantiles, LEVELS)
        return pinball_losses(outputs[:, warp.target], warp.undo(quantiles), LEVELS)

    warped = {warp: losses(k, warp) for k, warp in enumerate(warps, Y.shape[1])}
    best = [
        min((warp for warp in warps if warp.target == t), key=lambda warp: weights @ warped[warp])
        for t in targets
    ]
    return tuple(warp for warp in best if _gains(losses(warp.target), warped[warp], weights))


def _gains(plain: Array, warped: Array, weights: Array) -> bool:
    """Return whether the rows' losses fall by enough, and by more than chance would have them."""
    gains = plain - warped
    error = np.linalg.norm(weights * (gains - np.average(gains, weights=weights)))
    return bool(weights @ gains > max(_LEAST_GAIN * weights @ plain, _LEAST_ERRORS * error))
