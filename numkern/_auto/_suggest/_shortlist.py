"""Keeping the few hundred candidates that may enter a batch, from any number of them."""

from collections.abc import Callable, Iterable

import numpy as np

from ..._digests import row_digests
from ..._typing import Array
from ._candidates import NEAR, Candidates


def shortlist(
    parts: Iterable[Candidates], score: Callable[[Candidates], Array], counts: Array
) -> Candidates:
    """Return the best candidates, so many by each of their scores, and few near-copies."""
    kept: tuple[Candidates, Array] | None = None
    for part in parts:
        scores = score(part)
        if kept is not None:
            part = Candidates.joined(kept[0], part)
            scores = np.vstack([kept[1], scores])
        cells = row_digests(np.floor(part.coordinates / NEAR))
        best = [_best(own, cells, count) for own, count in zip(scores.T, counts, strict=True)]
        index = np.unique(np.concatenate(best))
        kept = part.take(index), scores[index]
    assert kept is not None
    return kept[0]


def _best(scores: Array, cells: Array, count: int) -> Array:
    """Return the best of each cell, and only then the others."""
    order = np.argsort(-scores, kind="stable")
    is_runner_up = np.ones(len(order), bool)
    is_runner_up[np.unique(cells[order], return_index=True)[1]] = False
    return np.asarray(order[np.argsort(is_runner_up, kind="stable")[:count]])
