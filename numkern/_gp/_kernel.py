"""The kernels that are learned: 1 plus some terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._blocks import total
from .._state import Record, check_fields, require
from .._typing import Array
from ..backends import Backend
from ._layout import Layout
from ._term import TERMS, Term


@dataclass(frozen=True)
class LearnedKernel:
    """1 + Σ terms. A point of weight w has the noise variance ridge / w."""

    terms: tuple[Term, ...]
    ridge: float

    @property
    def variance(self) -> float:
        """About the terms' value between a point and itself."""
        return sum(term.amplitude for term in self.terms)

    @property
    def local_terms(self) -> list[Term]:
        return [term for term in self.terms if term.is_local]

    def relevance(self) -> Array:
        """Return how fast it changes with each column of the points."""
        return np.asarray(np.linalg.norm([term.relevance() for term in self.terms], axis=0))

    def gram(self, points: Array, backend: Backend, lower: bool = False) -> Array:
        """Return the matrix among each of a batch of sets of points, on the device.

        If `lower`, only that triangle is right.
        """
        points = backend.put(points)
        count, n, _ = points.shape
        K: Array = backend.xp.ones((count, n, n), points.dtype)
        values = backend.xp.zeros(K.shape, K.dtype)
        for term in self.terms:
            columns = term.columns(points)
            term.fill(columns, columns, values, backend, lower)
            K += values
        return K

    def state(self) -> Record:
        """Return the fields to save."""
        terms = [{"kind": TERMS.tag_of(term, "this term"), **term.state()} for term in self.terms]
        return {"terms": terms, "ridge": self.ridge}

    @classmethod
    def restore(cls, saved: Record, layout: Layout) -> Self:
        """Undo `state`, for points of that layout."""
        check_fields(saved, {"ridge": "real"}, {})
        require(len(saved["terms"]) > 0, "terms")
        terms = (TERMS[term["kind"]].restore(term, layout) for term in saved["terms"])
        return cls(tuple(terms), saved["ridge"])


class CrossKernel:
    """A sum of terms between any points and fixed ones: batches of one precision, on the device."""

    def __init__(self, terms: Sequence[Term], reference: Array, backend: Backend) -> None:
        self._terms = [(term, term.columns(reference)) for term in terms]
        self._backend = backend

    def __call__(self, points: Array) -> Array:
        return total(self._values(term, points, reference) for term, reference in self._terms)

    def _values(self, term: Term, points: Array, reference: Array) -> Array:
        out: Array = self._backend.xp.empty((*points.shape[:2], reference.shape[2]), points.dtype)
        term.fill(term.columns(points), reference, out, self._backend)
        return out
