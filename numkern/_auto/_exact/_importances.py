"""How much the evidence member depends on each of the user's columns."""

import numpy as np

from ..._typing import Array
from ...backends import FAR, Backend, namespace, to_host
from .._training import TrainingSet
from ._members import Member

_PROBES = 128  # points on which it is measured


def column_effects(
    data: TrainingSet, member: Member, sources: Array, width: int, backend: Backend
) -> Array:
    """Return the summed squared change of a prediction when one column takes another point's value.

    `sources` says from which of the user's `width` columns each of the points' columns comes.
    """
    xp = backend.xp
    probes = data.shuffled()[:_PROBES]
    mass = backend.put(data.mass[probes])
    donors = backend.put(np.roll(probes, 1))
    probes = backend.put(probes)
    coefficients = backend.put(member.fit.coefficients)
    terms = [(term, term.columns(backend.put(data.points))) for term in member.kernel.terms]
    distances = [_distances(Z[:, probes], Z, term.squared) for term, Z in terms]

    def prediction(swapped: Array) -> Array:
        K: Array = xp.zeros(distances[0].shape, np.float32)
        for (term, Z), D in zip(terms, distances, strict=True):
            own = Z[swapped]
            moved = D - _distances(own[:, probes], own, term.squared)
            moved += _distances(own[:, donors], own, term.squared)
            K += term.amplitude * xp.exp(-moved.clip(0, FAR))
        values: Array = K @ coefficients
        return values

    before = prediction(np.empty(0, int))

    def effect(column: int) -> Array:
        change = prediction(np.flatnonzero(sources == column)) - before
        summed: Array = mass @ (change**2).sum(axis=1)
        return summed

    used = np.unique(sources)
    return np.bincount(used, to_host(xp.stack(list(backend.map(effect, used)))), width)


def _distances(A: Array, B: Array, squared: bool) -> Array:
    """Return the distances between points that are columns."""
    out: Array = namespace(A).zeros((A.shape[1], B.shape[1]), np.float32)
    for a, b in zip(A, B, strict=True):
        difference = a[:, None] - b
        out += difference * difference if squared else abs(difference)
    return out
