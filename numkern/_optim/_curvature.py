"""The Hessian of a quadratic program's value in its linear term."""

from collections.abc import Callable

import numpy as np

from .._operators import GramOperator
from .._typing import TINY, Array
from ..backends import to_host

_FACTORED_ROWS = 400  # beyond this, a Krylov space is cheaper than a factorisation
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
    if len(rows) <= min(_FACTORED_ROWS, gram.capacity):
        # The differences e_i − e_0 span the zero-sum vectors.
        D = to_host(gram.curvatures(rows, scale, ridge, np.float64))
        Q = (D[0, 1:, None] + D[0, 1:] - D[1:, 1:]) / 2
        Z = Z[:, 1:] - Z[:, :1]
    else:
        Q, Z = _project(gram.zero_sum_operator(rows, scale, ridge), Z)
    return _damped_form(Q[None], Z[None])


def stacked_inverse_form(Q: Array, Z: Array) -> Array:
    """Return the sum of `inverse_form` over a stack of Q, in units of the squared diameter."""
    Q = Q[:, 1:] - Q[:, :1]
    return _damped_form(Q[:, :, 1:] - Q[:, :, :1], Z[:, :, 1:] - Z[:, :, :1])


def _damped_form(Q: Array, Z: Array) -> Array:
    """Return the sum of Z Q⁻¹ Zᵀ over two stacks.

    Where Q is singular the value has a kink, and no curvature. This form drops such directions,
    which would otherwise freeze the step, and leaves them to the cuts.
    """
    Y = np.linalg.solve(Q + _SINGULAR * np.eye(Q.shape[1]), Z.mT)
    H = np.tensordot(Y, Q @ Y, ([0, 1], [0, 1]))
    values, vectors = np.linalg.eigh((H + H.T) / 2)  # rounding can leave Q slightly indefinite
    return np.asarray((vectors * np.abs(values)) @ vectors.T)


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
