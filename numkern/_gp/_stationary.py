"""A term that decays with a distance, in which each column has a scale of its own."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from .._state import Record, check_fields, require
from .._typing import Array
from ..backends import Backend, Distance, namespace, to_device_of
from ._layout import Layout
from ._term import AMPLITUDE_PRIOR, FIRST_AMPLITUDE, TERMS, Prior
from ._training import TrainingSet

#: Unequal codes are as far apart as two 0/1 columns that each have this step.
INDICATOR_STEP = 1.5

_NO_SPREAD = 1e-12  # keeps the widths finite on a fold whose points are nearly all equal
_LAPLACE_WIDTH = 2.014  # in mean distances; the Gaussian term starts at 1
_WIDTH_PRIOR = Prior(1.5, 0.35)
_SCALE_PRIOR = Prior(0.7, 0.7)


@TERMS.tagged("stationary")
@dataclass(frozen=True)
class StationaryTerm:
    """amplitude·exp(−distance). Implements `TunableTerm`.

    The distance is the `squared` Euclidean one between the smooth numbers times their `scales`, or
    else the Manhattan one between the ranked numbers. Each code that differs adds its `mismatch`.
    The parameters are the amplitude, a common factor of the scales, and each column's own.
    """

    layout: Layout
    squared: bool
    scales: Array
    mismatch: Array
    amplitude: float = 1.0

    is_local: ClassVar[bool] = True

    @classmethod
    def isotropic(cls, data: TrainingSet, squared: bool, width: float) -> Self:
        """Return the term whose `width` is that many typical distances between the points."""
        layout = data.layout
        power = 2 if squared else 1
        step = 2 * INDICATOR_STEP**power
        unequal = step * sum(map(_unequal_share, data.points[:, layout.codes].T))
        if squared:
            typical = np.sqrt(rms_distance(data.points[:, layout.smooth]) ** 2 + unequal)
        else:
            typical = _mean_manhattan(data.points[:, layout.ranked]) + unequal
        scale = 1 / (width * typical)
        scales = np.full(layout.numbers, scale, np.float32)
        return cls(layout, squared, scales, np.full(len(layout.levels), step * scale**power))

    @classmethod
    def starts(cls, data: TrainingSet) -> list[Self]:
        if not data.layout.codes.stop:
            return []
        terms = cls.isotropic(data, True, 1), cls.isotropic(data, False, _LAPLACE_WIDTH)
        return [replace(term, amplitude=FIRST_AMPLITUDE) for term in terms]

    @property
    def mean_scale(self) -> float:
        """The mean of the scales, with a code's taken as that of its indicators."""
        of_codes = (self.mismatch / 2) ** (1 / self._power) / INDICATOR_STEP
        return float(np.concatenate([self.scales, of_codes]).mean())

    def columns(self, points: Array) -> Array:
        count, n, _ = points.shape
        numbers = len(self.scales)
        columns: Array = namespace(points).empty(
            (count, numbers + len(self.mismatch), n), points.dtype
        )
        columns[:, :numbers] = points[..., self._numbers].mT
        columns[:, :numbers] *= to_device_of(self.scales, points)[:, None]
        columns[:, numbers:] = points[..., self.layout.codes].mT
        return columns

    def fill(self, A: Array, B: Array, out: Array, backend: Backend, lower: bool = False) -> None:
        backend.decay(A, B, Distance(self.squared, self.mismatch), self.amplitude, out, lower)

    def relevance(self) -> Array:
        rates = np.zeros(self.layout.width)
        rates[self._numbers] = self.scales
        rates[self.layout.codes] = self.mismatch ** (1 / self._power)
        return np.asarray(np.sqrt(self.amplitude) * rates)

    def priors(self) -> list[Prior]:
        columns = len(self.scales) + len(self.mismatch)
        return [AMPLITUDE_PRIOR, _WIDTH_PRIOR, *[_SCALE_PRIOR] * columns]

    def moved(self, factors: Array) -> Self:
        of_numbers, of_codes = np.split(factors[1] * factors[2:], [len(self.scales)])
        return replace(
            self,
            scales=(self.scales * of_numbers).astype(np.float32),
            mismatch=self.mismatch * of_codes**self._power,
            amplitude=float(self.amplitude * factors[0]),
        )

    def slopes(self, A: Array, K: Array, M: Array, U: Array, backend: Backend) -> Array:
        sums = backend.decay_sums(A, Distance(self.squared, self.mismatch), K, M, U)
        by_scale = -self._power * sums[:-1]
        slopes: Array = backend.xp.concatenate([sums[-1:], by_scale.sum(keepdims=True), by_scale])
        return slopes

    def state(self) -> Record:
        return {name: getattr(self, name) for name in _FIELDS}

    @classmethod
    def restore(cls, saved: Record, layout: Layout) -> Self:
        """Undo `state`."""
        check_fields(saved, _FIELDS, {"numbers*": layout.numbers, "codes*": len(layout.levels)})
        require((saved["mismatch"] >= 0).all(), "mismatch")
        return cls(layout, **{name: saved[name] for name in _FIELDS})

    @property
    def _numbers(self) -> slice:
        return self.layout.smooth if self.squared else self.layout.ranked

    @property
    def _power(self) -> int:
        return 2 if self.squared else 1


_FIELDS = {
    "squared": "flag",
    "scales": "real numbers*",
    "mismatch": "real codes*",
    "amplitude": "real",
}


def rms_distance(Z: Array) -> float:
    """Return the root mean squared distance between rows."""
    return float(np.sqrt(2 * Z.var(axis=0, dtype=float).sum() + _NO_SPREAD))


def _mean_manhattan(Z: Array) -> float:
    """Return about the mean Manhattan distance between rows, exactly so for normal columns."""
    return float(np.sqrt(2) * np.abs(Z - Z.mean(axis=0)).mean(axis=0).sum() + _NO_SPREAD)


def _unequal_share(codes: Array) -> float:
    """Return the share of the pairs of codes that differ."""
    shares = np.unique(codes, return_counts=True)[1] / len(codes)
    return float(1 - shares @ shares)
