"""The input's geometry as functions of the kernel's own space, for when pairs are few."""

import numpy as np
from scipy.linalg import eigh, solve

from .._operators import FittedKernel, OnColumns
from .._typing import Array, Matrix
from ..backends import Backend

#: The most landmarks on which the geometry is fitted.
PRIOR_ROWS = 1000
#: The geometry's axes, for each output.
PRIOR_AXES = 4
_RIDGE = 1e-3  # of the mean variance of a landmark in feature space


def prior_functions(
    kernel: FittedKernel, rows: Matrix, values: Array, count: int, backend: Backend
) -> Array:
    """Return functions that follow the principal axes of some `rows`, enough for `count` outputs.

    They are combinations of a basis that has those `values` on the rows. The axes are those of
    the distance on which the kernel is built, such as the Euclidean for an RBF, or else its own.
    """
    centred = values - values.mean(axis=0)
    gram = centred @ centred.T
    inner = _input_products(kernel, rows, backend)
    n = len(gram)
    largest = (max(n - PRIOR_AXES * count, 0), n - 1)
    variances, axes = eigh(gram if inner is None else inner, subset_by_index=largest)
    coordinates = axes * np.sqrt(variances.clip(0) / variances.max())
    gram[np.diag_indices(n)] += _RIDGE * np.trace(gram) / n
    return np.asarray(centred.T @ solve(gram, coordinates, assume_a="pos"))


def _input_products(kernel: FittedKernel, rows: Matrix, backend: Backend) -> Array | None:
    """Return the centred inner products of the kernel's distance, as in classical scaling."""
    term = kernel._only_term()
    if term is None or not isinstance(term.pairwise, OnColumns):
        return None
    evaluator = term.pairwise.evaluator(rows, backend.host)
    prepared = evaluator.prepare(rows)
    inner = -term.pairwise.distance_factor * evaluator.tile(prepared, prepared)
    inner -= inner.mean(axis=0)
    return np.asarray(inner - inner.mean(axis=1, keepdims=True))
