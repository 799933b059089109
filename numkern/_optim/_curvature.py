"""The Hessian of a quadratic program's value in its linear term."""

from collections.abc import Callable
from math import isqrt

import numpy as np

from .._memory import FLOAT
from .._operators import GramOperator
from .._typing import TINY, Array
from ..backends import Backend, to_host

_FACTOR_COPIES = 6  # of a matrix, while it is formed and factorised
_ALWAYS_FACTORED = 400  # rows, whose copies lie within the fixed working space
_KRYLOV_BLOCKS = 4
_NEW_DIRECTION = 1e-8  # the squared length that a unit vector must keep outside the space so far
_SINGULAR = 1e-5  # an eigenvalue of Q below this, in units of the squared diameter


def inverse_form(
    gram: GramOperator, squared_diameter: float, rows: Array, scale: float, ridge: Array, Z: Array
) -> Array:
    """Return Z M Zᵀ, where M inverts Q = scale·K + diag(ridge) on `rows` among zero-sum vectors.

    For many rows the form is estimated from below in a Krylov space, which a Newton step tolerates.
    """
    if len(rows) < 2:
        return np.zeros((len(Z), len(Z)))
    unit = scale * squared_diameter
    scale = scale / unit
    ridge = ridge[rows] / unit
    Z = Z / np.sqrt(unit)
    backend = gram.backend
    if len(rows) > min(backend.factored_rows, gram.capacity, largest_factored(backend)):
        Q, Z = _project(gram.zero_sum_operator(rows, scale, ridge), Z)
        return semidefinite(_damped_form(Q[None], Z[None], backend.host))
    # The differences e_i − e_0 span the zero-sum vectors.
    D = gram.curvatures(rows, scale, ridge, np.float64)
    Q = (D[0, 1:, None] + D[0, 1:] - D[1:, 1:]) / 2
    Z = backend.put(Z[:, 1:] - Z[:, :1])
    return semidefinite(_damped_form(Q[None], Z[None], backend))


def largest_factored(backend: Backend) -> int:
    """Return the most rows of a matrix whose form fits the memory of a task."""
    return max(isqrt(backend.scratch // (_FACTOR_COPIES * FLOAT)), _ALWAYS_FACTORED)


def stacked_inverse_form(Q: Array, Z: Array, backend: Backend) -> Array:
    """Return the sum of the forms over stacks on the device, in units of the squared diameter.

    Copies of the first row may fill up a matrix. The sum is on the device, and not `semidefinite`.
    """
    Q = Q[:, 1:] - Q[:, :1]
    return _damped_form(Q[:, :, 1:] - Q[:, :, :1], Z[:, :, 1:] - Z[:, :, :1], backend)


def semidefinite(H: Array) -> Array:
    """Return a form on the host, without the negative curvature that rounding can leave in it."""
    H = to_host(H)
    values, vectors = np.linalg.eigh((H + H.T) / 2)
    return np.asarray((vectors * np.abs(values)) @ vectors.T)


def _damped_form(Q: Array, Z: Array, backend: Backend) -> Array:
    """Return the sum of Z Q⁻¹ Zᵀ over two stacks.

    Where Q is singular the value has a kink, and no curvature. This form drops such directions,
    which would otherwise freeze the step, and leaves them to the cuts.
    """
    Y = backend.solve(Q + _SINGULAR * backend.xp.eye(Q.shape[1]), Z.swapaxes(1, 2))
    form: Array = backend.xp.tensordot(Y, Q @ Y, ([0, 1], [0, 1]))
    return form


def _project(times: Callable[[Array], Array], Z: Array) -> tuple[Array, Array]:
    """Return Q and Z in an orthonormal basis of the block Krylov space of Z's rows."""
    basis = np.empty((0, Z.shape[1]))
    images = [np.empty((0, Z.shape[1]))]
    block = Z
    for _ in range(_KRYLOV_BLOCKS):
        block = block - block.mean(axis=1, keepdims=True)
        block /= np.linalg.norm(block, axis=1, keepdims=True).clip(TINY**0.5)
        block -= block @ basis.T @ basis
        values, vectors = np.linalg.eigh(block @ block.T)
        new = values > _NEW_DIRECTION
        if not new.any():
            break
        block = (vectors[:, new] / np.sqrt(values[new])).T @ block
        basis = np.vstack([basis, block])
        block = times(block)
        images.append(block)
    return basis @ np.vstack(images).T, Z @ basis.T
