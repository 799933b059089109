"""Penalties on the Gram matrix G of some functions.

`Frobenius`, `LogDet` and `VonNeumann` are Bregman divergences from the identity: each is zero
exactly where the functions are orthonormal. The other three are the methods that Xie et al.
compare them with, reconstructed from the paper's supplement.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.special import wrightomega, xlogy

from ._checks import check_choice, check_number, check_square
from ._cosines import cosines
from ._state import PARAMETERS
from ._typing import Array

__all__ = ["DPP", "Angle", "Frobenius", "HilbertNorm", "LogDet", "VonNeumann"]

_EPS = np.finfo(np.float64).eps
_TINY = np.finfo(np.float64).tiny
_ROUNDED_COSINES = 0.02  # `Angle`'s kink is rounded off below about this cosine
_SMALLEST_SINE = 1e-8  # caps the slope of arccos between parallel functions


class _Regularizer(ABC):
    #: Whether it ignores the functions' norms.
    _scale_free = False
    #: A lower bound on its value.
    _least = 0.0

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def value(self, gram: Any) -> float:
        """Return D(G), which is infinite outside its domain."""
        return self._evaluate(_symmetric("gram", gram))[0]

    def gradient(self, gram: Any) -> Array:
        """Return the gradient in G. For G = WᵀW, the gradient in W is 2W times this."""
        value, gradient = self._evaluate(_symmetric("gram", gram))
        if value == np.inf:
            raise ValueError(f"{self} has no gradient at gram, which must be positive definite.")
        return gradient

    @abstractmethod
    def _evaluate(self, G: Array) -> tuple[float, Array]:
        """Return the value and the gradient at a symmetric G."""

    def _usual_strength(self, count: int) -> float:
        """Return the strength at which it acts on `count` functions as log-det does at 1."""
        return 1.0

    def _smooth(self) -> "_Regularizer":
        """Return a differentiable stand-in, for a solver that would stall at a kink."""
        return self


class _Bregman(_Regularizer):
    #: Whether the divergence is defined on positive definite matrices only.
    _definite = True

    def prox(self, M: Any, step: float) -> Array:
        """Return the symmetric A that minimises step·D(A) + ½‖A − M‖².

        Where A must be positive definite, its eigenvalues are floored at 4·size·ε times the
        largest: below that, the assembled matrix would not be definite in floating point.
        """
        values, vectors = np.linalg.eigh(_symmetric("M", M))
        values = self._prox_spectrum(values, check_number("step", step))
        if self._definite:
            values = np.maximum(values, max(4 * len(values) * _EPS * values.max(), _TINY / _EPS))
        A = (vectors * values) @ vectors.T
        return np.asarray((A + A.T) / 2)

    @abstractmethod
    def _prox_spectrum(self, m: Array, step: float) -> Array:
        """Return the eigenvalues of the minimiser, given those of M."""


@PARAMETERS.tagged("frobenius")
class Frobenius(_Bregman):
    """The squared Frobenius distance ‖G − I‖²."""

    _definite = False

    def _evaluate(self, G: Array) -> tuple[float, Array]:
        difference = G - np.eye(len(G))
        return float(np.vdot(difference, difference)), 2 * difference

    def _prox_spectrum(self, m: Array, step: float) -> Array:
        return (m + 2 * step) / (1 + 2 * step)


@PARAMETERS.tagged("logdet")
class LogDet(_Bregman):
    """The log-determinant divergence tr G − log det G − size."""

    def _evaluate(self, G: Array) -> tuple[float, Array]:
        try:
            factor = np.linalg.cholesky(G)
            inverse = np.linalg.inv(G)
        except np.linalg.LinAlgError:
            return np.inf, G
        value = np.trace(G) - len(G) - 2 * np.log(np.diag(factor)).sum()
        return float(value), np.eye(len(G)) - (inverse + inverse.T) / 2

    def _prox_spectrum(self, m: Array, step: float) -> Array:
        # The positive root of a² − t·a − step, in the form that does not cancel for t's sign.
        t = m - step
        q = np.hypot(t, 2 * np.sqrt(step)) + np.abs(t)
        return np.where(t >= 0, q / 2, 2 * step / q)


@PARAMETERS.tagged("von_neumann")
class VonNeumann(_Bregman):
    """The von Neumann divergence tr(G log G − G) + size."""

    def _evaluate(self, G: Array) -> tuple[float, Array]:
        values, vectors = np.linalg.eigh(G)
        rounding = len(G) * _EPS * np.abs(values).max()
        if values[0] < -rounding:
            return np.inf, G
        values = np.maximum(values, 0)
        value = (xlogy(values, values) - values + 1).sum()
        # W·log G tends to zero along a vanishing direction, so any finite logarithm serves there.
        logs = np.log(np.where(values > 0, values, max(rounding, _TINY)))
        return float(value), (vectors * logs) @ vectors.T

    def _prox_spectrum(self, m: Array, step: float) -> Array:
        # The root of step·log a + a = m. Where w is small it may underflow before a does.
        w = wrightomega(m / step - np.log(step))
        return np.where(w > 1, step * w, np.exp(np.where(w > 1, 0.0, m / step - w)))


@PARAMETERS.tagged("hilbert_norm")
class HilbertNorm(_Regularizer):
    """The sum of the squared norms, tr G. It shrinks the functions, and ignores their angles."""

    def _evaluate(self, G: Array) -> tuple[float, Array]:
        return float(np.trace(G)), np.eye(len(G))


class _OfCosines(_Regularizer):
    _scale_free = True

    def _evaluate(self, G: Array) -> tuple[float, Array]:
        if not G.diagonal().min() > 0:
            return np.inf, G
        C = cosines(G)
        lengths = np.sqrt(G.diagonal())
        value, slopes = self._of_cosines(C)
        return value, (slopes - np.diag((slopes * C).sum(axis=1))) / lengths / lengths[:, None]

    @abstractmethod
    def _of_cosines(self, C: Array) -> tuple[float, Array]:
        """Return the value, and the gradient in the matrix of cosines."""


@PARAMETERS.tagged("dpp")
class DPP(_OfCosines):
    """Minus the log-determinant of the matrix of cosines, as in a determinantal point process."""

    def _of_cosines(self, C: Array) -> tuple[float, Array]:
        return LogDet()._evaluate(C)  # the trace of C is its size


@PARAMETERS.tagged("angle")
class Angle(_OfCosines):
    """The variance minus the mean of the angles arccos|cos| between pairs of functions.

    It has a kink at each right angle, where `gradient` gives a subgradient. The solvers round
    that kink off, over cosines below about 0.02.
    """

    _least = -np.pi / 2
    _rounding = 0.0

    def _of_cosines(self, C: Array) -> tuple[float, Array]:
        apart = ~np.eye(len(C), dtype=bool)
        slopes = np.zeros_like(C)
        if not apart.any():
            return self._least, slopes
        hyperbola = np.hypot(C[apart], self._rounding)
        angles = np.arccos(hyperbola - self._rounding)
        by_angle = (2 * (angles - angles.mean()) - 1) / len(angles)
        sines = np.sin(angles).clip(_SMALLEST_SINE)
        slopes[apart] = -by_angle * C[apart] / hyperbola.clip(_TINY) / sines
        return float(angles.var() - angles.mean()), slopes

    def _usual_strength(self, count: int) -> float:
        # It averages over the pairs where log-det sums, and is linear in a cosine, not quadratic.
        return 0.05 * count**2

    def _smooth(self) -> _Regularizer:
        smooth = Angle()
        smooth._rounding = _ROUNDED_COSINES
        return smooth


def _symmetric(name: str, matrix: Any) -> Array:
    square = check_square(name, matrix)
    return (square + square.T) / 2


_NAMED: dict[str, type[_Regularizer]] = {
    "frobenius": Frobenius,
    "logdet": LogDet,
    "von_neumann": VonNeumann,
    "hilbert_norm": HilbertNorm,
    "dpp": DPP,
    "angle": Angle,
}


def _as_regularizer(regularizer: Any) -> _Regularizer | None:
    """Return the regulariser that a name stands for; pass an instance or None through."""
    if regularizer is None or isinstance(regularizer, _Regularizer):
        return regularizer
    check_choice("regularizer", regularizer, [*_NAMED, None])
    return _NAMED[regularizer]()
