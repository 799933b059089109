"""The proofs' way into the private parts of numkern: its own functions, made to take symbols."""

from types import SimpleNamespace

import numpy as np

from numkern._dictionary._atoms import CodeLoss
from numkern._mkl import lower_bound
from numkern._mkl._objective import Iterate, RadiusSolution
from numkern._mkl._weights import _project
from numkern._optim import Penalty
from numkern._optim._admm import Splitting
from numkern.regularizers import LogDet

from .identities import exact_numpy, on_symbols, symbols


def _inner(A, B):
    return (A * B).sum()


def root(regularizer, m, step, **names):
    """Return the eigenvalue that the A step makes of the eigenvalue m."""
    with on_symbols("regularizers", **names):
        return regularizer._prox_spectrum(np.array([m]), np.array([step]))[0]


def prox_arguments(state, H, strength):
    """Return the matrix and the step that the A step gives to the regulariser's `prox`."""
    state.update_a(H, SimpleNamespace(prox=lambda *arguments: arguments), strength)
    return state.A


def logdet_gradient(W):
    """Return the gradient in W of the log-det divergence, as the learners compute it."""
    with on_symbols("regularizers"):
        return Penalty(LogDet(), 1).add_to(lambda W: (0, 0))(W)[1]


def unknown_splitting(size, count):
    """Return a W and ADMM's other variables, with an unknown for each entry."""
    W, copy, g = (symbols(name, size, count) for name in ("W", "copy", "g"))
    A, P, Q = (symbols(name, count, count) for name in "APQ")
    return W, Splitting(copy, A, g, P, Q, *symbols("price", 2))


def coupling(state, W):
    """Return the Lagrangian without the loss and the regulariser, and its gradient in W."""
    with on_symbols("_optim._admm", inner=_inner):
        return state.coupling(W)


def copy_step(state, W):
    """Return the Ŵ that ADMM chooses, and the residual of the linear system that it solves."""
    residuals = []

    def solve(matrix, right):
        solution = symbols("solution", *right.shape)
        residuals.append(matrix @ solution - right)
        return solution

    xp = exact_numpy(linalg=SimpleNamespace(solve=solve))
    with on_symbols("_optim._admm", namespace=lambda W: xp):
        state.update_copy(W)
    (residual,) = residuals
    return state.copy, residual


def code_loss(squares, products, W):
    """Return the dictionary's loss at fixed codes, and its gradient."""
    with on_symbols("_dictionary._atoms", inner=_inner):
        return CodeLoss(squares, products)(W)


def value_and_gradient(theta, dual_term, q, v):
    """Return g and ∇g at θ, given the dual solutions' Σα, q and v."""
    radius = RadiusSolution(theta @ v, theta @ v, v)
    svms = [SimpleNamespace(dual_term=dual_term)]
    point = Iterate(theta, radius, svms, q, margin_slopes=[], u=None, doubt=None)
    with on_symbols("_mkl._objective"):
        return point.value, point.gradient


def certified_bound(dual_term, q, v):
    """Return the certificate's lower bound from one cut."""
    with on_symbols("_mkl._certificate"):
        return lower_bound(dual_term, q, v)


def onto_simplex(theta):
    """Return the projected gradient's projection under the ℓ1 norm."""
    return _project(theta, "l1")
