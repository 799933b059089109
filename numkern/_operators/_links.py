"""The elementwise maps that turn a pairwise quantity into a kernel."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._state import Record, Registry, as_array, check_fields, require
from .._typing import Array
from ..backends import (
    EXP,
    MATERN_1_2,
    MATERN_3_2,
    MATERN_5_2,
    POWER,
    KernelMap,
    RowTerms,
    namespace,
    to_device_of,
    to_host,
)
from ._column_values import ColumnValues
from ._pairwise import NOT_SHIFT_INVARIANT, Evaluator

LINKS = Registry()

#: A compiled loop multiplies this many times.
MAX_DEGREE = 1000
_MATERN_LINKS = {0.5: MATERN_1_2, 1.5: MATERN_3_2, 2.5: MATERN_5_2}
# A row whose squared length about the centre is below this share of that about the evaluator's
# origin is at the centre but for rounding, and has no direction.
_NO_DIRECTION = 1e-14


@dataclass(frozen=True)
class Link(ABC):
    """A map with one `parameter`. Links that differ in that alone are evaluated in one pass."""

    parameter: float = 1.0

    @abstractmethod
    def kernel_map(self, parameters: Array, distance_factor: float) -> KernelMap:
        """Return the backend's description of this link at each of the ascending `parameters`."""

    @abstractmethod
    def row_terms(self, evaluator: Evaluator, A: Any) -> RowTerms:
        """Return that map's terms for some prepared rows."""

    @abstractmethod
    def diag(self, parameters: Array, evaluator: Evaluator, A: Any, terms: RowTerms) -> Array:
        """Return k(x, x) on the host, with a row for each parameter."""

    @abstractmethod
    def error_factors(self, parameters: Array, terms: RowTerms) -> Array:
        """Return about how many roundings of √(k(x, x)·k(x′, x′)) an entry can be off by."""

    def frequency_scales(self, count: int, random: np.random.RandomState) -> Array | float:
        """Return the factors that make normal draws the frequencies of a Euclidean kernel."""
        raise ValueError(NOT_SHIFT_INVARIANT)

    def state(self) -> Record:
        """Return the fields to save."""
        return {"parameter": self.parameter}


class _OfDistance(Link):
    """A decreasing function of a distance, which for inner products is the squared one."""

    def row_terms(self, evaluator: Evaluator, A: Any) -> RowTerms:
        own = evaluator.diag(A)
        return RowTerms(own, namespace(own).ones(len(own)))

    def diag(self, parameters: Array, evaluator: Evaluator, A: Any, terms: RowTerms) -> Array:
        return np.ones((len(parameters), len(terms.shift)))

    def error_factors(self, parameters: Array, terms: RowTerms) -> Array:
        return 1 + parameters * float(terms.shift.max())

    @classmethod
    def restore(cls, saved: Record) -> Self:
        """Undo `state`."""
        check_fields(saved, {"parameter": "figure"}, {})
        require(saved["parameter"] >= 0, "parameter")
        return cls(saved["parameter"])


@LINKS.tagged("exp")
class Exponential(_OfDistance):
    """exp(−parameter·distance)."""

    def kernel_map(self, parameters: Array, distance_factor: float) -> KernelMap:
        return KernelMap(EXP, distance_factor, parameters)

    def frequency_scales(self, count: int, random: np.random.RandomState) -> float:
        return float(np.sqrt(2 * self.parameter))


@LINKS.tagged("matern")
@dataclass(frozen=True)
class MaternLink(_OfDistance):
    """The Matérn function of smoothness `nu`, at √(parameter·squared distance)."""

    nu: float = 1.5

    def kernel_map(self, parameters: Array, distance_factor: float) -> KernelMap:
        return KernelMap(_MATERN_LINKS[self.nu], distance_factor, parameters)

    def frequency_scales(self, count: int, random: np.random.RandomState) -> Array:
        # Its Fourier transform is Student's t with 2ν degrees of freedom.
        return np.sqrt(self.parameter / random.chisquare(2 * self.nu, count))

    def state(self) -> Record:
        return super().state() | {"nu": self.nu}

    @classmethod
    def restore(cls, saved: Record) -> Self:
        require(saved["nu"] in _MATERN_LINKS, "nu")
        return cls(super().restore(saved).parameter, saved["nu"])


@LINKS.tagged("power")
@dataclass(frozen=True)
class Power(Link):
    """(gamma·s + coef0)**parameter; by default the identity. Inner products are about `center`."""

    gamma: float = 1.0
    coef0: float = 0.0
    normalize: bool = False
    center: ColumnValues | None = None

    def kernel_map(self, parameters: Array, distance_factor: float) -> KernelMap:
        return KernelMap(POWER, self.gamma, parameters)

    def row_terms(self, evaluator: Evaluator, A: Any) -> RowTerms:
        shift = self.gamma * evaluator.origin_shift(A, self.center) + self.coef0 / 2
        xp = namespace(shift)
        if not self.normalize:
            return RowTerms(shift, xp.ones(len(shift)))
        about_origin = self.gamma * evaluator.diag(A)
        own = about_origin + 2 * shift
        return RowTerms(shift, xp.where(own > _NO_DIRECTION * about_origin, own, np.inf) ** -0.5)

    def diag(self, parameters: Array, evaluator: Evaluator, A: Any, terms: RowTerms) -> Array:
        own = self.gamma * to_device_of(evaluator.diag(A), terms.shift) + 2 * terms.shift
        base = to_host(own * terms.scale**2)
        return np.asarray(base ** parameters[:, None])

    def error_factors(self, parameters: Array, terms: RowTerms) -> Array:
        return parameters

    def state(self) -> Record:
        return super().state() | {
            "gamma": self.gamma,
            "coef0": self.coef0,
            "normalize": self.normalize,
            "center": as_array(self.center),
        }

    @classmethod
    def restore(cls, saved: Record) -> Self:
        """Undo `state`."""
        fields = {"parameter": "figure", "gamma": "real", "coef0": "real", "normalize": "flag"}
        check_fields(saved, fields, {})
        require(saved["parameter"] in range(1, MAX_DEGREE + 1), "parameter")
        center = ColumnValues.restore(saved["center"])
        return cls(**{name: saved[name] for name in fields}, center=center)
