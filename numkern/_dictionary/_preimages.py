"""The way back from a sum of atoms to a row of the input."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from .._inputs import Table, dense
from .._memory import FLOAT, memory_budget, reserve, usable_memory
from .._operators import (
    FittedKernel,
    Functions,
    InnerProduct,
    InputColumns,
    Landmarks,
    Power,
    map_blocks,
    reference_bytes,
)
from .._typing import Array, Matrix
from ..backends import Backend

_STEPS = 30  # of the fixed point, which usually settles in ten
_SETTLED = 1e-8  # a step that gains less than this share of the fit is the last
_SHORTEST_STEP = 1e-2  # of the way to the fixed point's next iterate
_WORKING_COPIES = 4  # of a block's weights, and of its rows
_SEARCH_VECTORS = 16  # as wide as a row: the box, and the steps of a block of one code


def is_linear(kernel: FittedKernel) -> bool:
    """Return whether the kernel is the plain inner product of some columns."""
    term = kernel._only_term()
    if term is None or not isinstance(term.pairwise, InnerProduct):
        return False
    return term.link == Power() and term.pairwise.scales is None


def simplest_form(atoms: Functions, X: Matrix, limit: float | str | None) -> Functions:
    """Return the atoms in the form that is fastest to evaluate on X, within a memory `limit`."""
    landmarks = atoms.expansion
    if sparse.issparse(X) or not (isinstance(landmarks, Landmarks) and is_linear(landmarks.kernel)):
        return atoms
    # The atoms as rows, and the landmarks in float64.
    needed = FLOAT * X.shape[1] * sum(atoms.coefficients.shape)
    if limit is not None and needed > usable_memory(memory_budget(limit)):
        return atoms
    return Functions(InputColumns(None), _linear_atoms(landmarks, atoms.coefficients).T)


def preimages(atoms: Functions, codes: Matrix, backend: Backend) -> Array:
    """Return a row for each code. The atoms must combine landmarks from a table."""
    landmarks = atoms.expansion
    assert isinstance(landmarks, Landmarks)
    size, width = landmarks.rows.shape
    count = atoms.coefficients.shape[1]
    linear = is_linear(landmarks.kernel)
    working = count * width if linear else size**2 + _SEARCH_VECTORS * width
    needed = reference_bytes(landmarks.kernel._kernels, landmarks.rows) + FLOAT * working
    reserve(backend.budget, needed, f"Turning codes into rows of {width} columns")
    if linear:
        return np.asarray(codes @ _linear_atoms(landmarks, atoms.coefficients))
    rows = landmarks.rows.astype(np.float64, copy=False)
    search = _Search(landmarks.kernel, rows, backend)
    floats = _WORKING_COPIES * (size + width)
    return map_blocks(lambda block: search(block @ atoms.coefficients.T), codes, floats, backend)


def _linear_atoms(landmarks: Landmarks, coefficients: Array) -> Array:
    table = landmarks.kernel._domain
    assert isinstance(table, Table)
    atoms = dense(coefficients.T @ landmarks.rows)
    if table.read is not None:
        atoms[:, np.setdiff1d(np.arange(table.width), table.read)] = 0
    return atoms


class _Search:
    """Looks for the z whose φ(z) is nearest to Σ γ_i φ(x_i), within the box of the rows x_i.

    It starts at the nearest x_i, and moves toward the mean of the x_i under the weights
    γ_i k(z, x_i). For an RBF that is the fixed point of Mika et al. (NIPS 1998). A step counts
    only if it brings φ(z) nearer, so that it is safe for any kernel.
    """

    def __init__(self, kernel: FittedKernel, rows: Matrix, backend: Backend) -> None:
        self._rows = rows
        self._against: Callable[[Matrix], Array] = kernel._against(rows, backend)
        self._diagonal = lambda Z: kernel._diagonal(Z, None, rows, backend)
        self._gram = self._against(rows)
        self._low = dense(rows.min(axis=0)).ravel()
        self._high = dense(rows.max(axis=0)).ravel()

    def __call__(self, gammas: Array) -> Array:
        nearest = (2 * gammas @ self._gram - self._gram.diagonal()).argmax(axis=1)
        Z = dense(self._rows[nearest])
        fits, targets = self._assess(Z, gammas)
        steps = np.ones(len(Z))
        moving = np.arange(len(Z))
        for _ in range(_STEPS):
            trial = Z[moving] + steps[moving, None] * (targets[moving] - Z[moving])
            trial = trial.clip(self._low, self._high)
            new_fits, new_targets = self._assess(trial, gammas[moving])
            gains = new_fits - fits[moving]
            better = gains > 0
            Z[moving[better]] = trial[better]
            fits[moving[better]] = new_fits[better]
            targets[moving[better]] = new_targets[better]
            steps[moving[~better]] /= 2
            unsettled = np.abs(gains) > _SETTLED * np.abs(new_fits)
            moving = moving[unsettled & (steps[moving] >= _SHORTEST_STEP)]
            if not len(moving):
                break
        # An empty code says nothing about its row.
        Z[~gammas.any(axis=1)] = np.ravel(self._rows.mean(axis=0))
        return Z

    def _assess(self, Z: Array, gammas: Array) -> tuple[Array, Array]:
        """Return minus the squared distances, but for a constant, and the weighted means."""
        weights = gammas * self._against(Z)
        totals = weights.sum(axis=1, keepdims=True)
        means = np.divide(weights @ self._rows, totals, out=Z.copy(), where=totals > 0)
        return 2 * totals[:, 0] - self._diagonal(Z), means
