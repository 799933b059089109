"""The kernels that are learned: 1 plus terms that decay with a learned distance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._blocks import total
from .._state import Record, check_fields, require
from .._typing import Array
from ..backends import Backend, namespace, to_device_of
from ._table import RANKED, SMOOTH

_NO_SPREAD = 1e-12  # keeps the widths finite on a fold whose points are nearly all equal


@dataclass(frozen=True)
class Decay:
    """amplitude·exp(−distance): the squared Euclidean one in the smooth view, or the Manhattan one
    in the ranked view, after a linear map.
    """

    view: int
    metric: Array  # the map's matrix, or its diagonal, in float32
    amplitude: float = 1.0

    @property
    def squared(self) -> bool:
        return self.view == SMOOTH

    def embed(self, points: Array) -> Array:
        """Return the mapped points, in their own precision and on their own device."""
        Z = points[..., self.view, :]
        metric = to_device_of(self.metric, points)
        mapped: Array = Z @ metric if metric.ndim == 2 else Z * metric
        return mapped

    def columns(self, points: Array) -> Array:
        """Return the mapped points as the backend's loops take them."""
        columns: Array = namespace(points).ascontiguousarray(self.embed(points).mT)
        return columns

    def between(self, A: Array, B: Array, backend: Backend) -> Array:
        """Return the term's matrices on the device, given two batches of `columns`."""
        out: Array = backend.xp.empty((len(A), A.shape[2], B.shape[2]), A.dtype)
        backend.decay(A, B, self.squared, self.amplitude, out)
        return out

    def state(self) -> Record:
        """Return the fields to save."""
        return {"view": self.view, "metric": self.metric, "amplitude": self.amplitude}

    @classmethod
    def restore(cls, saved: Record, columns: int) -> Self:
        """Undo `state`, for points of that many columns."""
        axes = "columns directions" if np.ndim(saved["metric"]) == 2 else "columns"
        declared = {"view": "index", "metric": f"real {axes}", "amplitude": "real"}
        check_fields(saved, declared, {"columns": columns})
        require(saved["view"] in (SMOOTH, RANKED), "view")
        return cls(saved["view"], saved["metric"], saved["amplitude"])


@dataclass(frozen=True)
class LearnedKernel:
    """1 + Σ terms. A point of weight w has the noise variance ridge / w."""

    terms: tuple[Decay, ...]
    ridge: float

    @property
    def variance(self) -> float:
        """The terms' value between a point and itself."""
        return sum(term.amplitude for term in self.terms)

    def gram(self, points: Array, backend: Backend) -> Array:
        """Return the matrix among each of a batch of sets of points, on the device."""
        points = backend.put(points)
        K = Against(self, points, backend).terms_sum(points)
        K += 1
        return K

    def state(self) -> Record:
        """Return the fields to save."""
        return {"terms": [term.state() for term in self.terms], "ridge": self.ridge}

    @classmethod
    def restore(cls, saved: Record, columns: int) -> Self:
        """Undo `state`, for points of that many columns."""
        check_fields(saved, {"ridge": "real"}, {})
        require(len(saved["terms"]) > 0, "terms")
        return cls(tuple(Decay.restore(term, columns) for term in saved["terms"]), saved["ridge"])


class Against:
    """A kernel between any points and fixed ones: batches of one precision, on the device."""

    def __init__(self, kernel: LearnedKernel, reference: Array, backend: Backend) -> None:
        self._terms = [(term, term.columns(reference)) for term in kernel.terms]
        self._backend = backend

    def terms_sum(self, points: Array) -> Array:
        """Return the kernel without its constant, on the device."""
        return total(
            term.between(term.columns(points), reference, self._backend)
            for term, reference in self._terms
        )


def rms_distance(Z: Array) -> float:
    """Return the root mean squared distance between rows."""
    return float(np.sqrt(2 * Z.var(axis=0, dtype=float).sum() + _NO_SPREAD))


def mean_manhattan(Z: Array) -> float:
    """Return about the mean Manhattan distance between rows, exactly so for normal columns."""
    return float(np.sqrt(2) * np.abs(Z - Z.mean(axis=0)).mean(axis=0).sum() + _NO_SPREAD)
