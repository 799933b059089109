"""Angles between functions, from their Gram matrix."""

import numpy as np

from ._typing import Array


def cosines(gram: Array) -> Array:
    """Return the matrix of cosines. A function of zero norm is orthogonal to all others."""
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), np.inf))
    matrix = np.clip(gram / lengths / lengths[:, None], -1, 1)
    np.fill_diagonal(matrix, 1)
    return np.asarray(matrix)


def coherence(gram: Array) -> float:
    """Return the largest |cosine| between two different functions."""
    return float(np.abs(cosines(gram) - np.eye(len(gram))).max())
