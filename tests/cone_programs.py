"""The SVM and the ball, solved by a general-purpose solver."""

import cvxpy as cp
import numpy as np

from proofs_checks.oracles import solve_cone_program


def root(K):
    """Return R with RᵀR = K."""
    values, vectors = np.linalg.eigh(K)
    keep = values > 1e-12 * values[-1]
    return (vectors[:, keep] * np.sqrt(values[keep])).T


def svm_value(K, signs, costs, squared=False):
    """Return the primal optimum."""
    R = root(K)
    w, b = cp.Variable(len(R)), cp.Variable()
    slacks = cp.pos(1 - cp.multiply(signs, R.T @ w + b))
    loss = costs @ (cp.square(slacks) if squared else slacks)
    return solve_cone_program(cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss)))


def ball_value(K, cap=1.0):
    """Return the dual optimum: for the hard ball, the squared radius."""
    beta = cp.Variable(len(K), nonneg=True)
    spread = np.diag(K) @ beta - cp.sum_squares(root(K) @ beta)
    return solve_cone_program(cp.Problem(cp.Maximize(spread), [cp.sum(beta) == 1, beta <= cap]))


def radius_margin_value(matrices, y, C):
    """Return the global optimum of the radius-margin objective under the hinge loss."""
    signs = np.where(y == y.max(), 1.0, -1.0)
    alpha, beta, t = cp.Variable(len(y)), cp.Variable(len(y)), cp.Variable()
    constraints = [alpha >= 0, alpha <= C, signs @ alpha == 0, beta >= 0, cp.sum(beta) == 1]
    for K in matrices:
        K = K / np.diag(K).max()
        margin = cp.quad_over_lin((root(K) * signs) @ alpha, t)
        constraints.append(margin + cp.sum_squares(root(K) @ beta) <= np.diag(K) @ beta)
    return solve_cone_program(cp.Problem(cp.Maximize(cp.sum(alpha) - t / 2), constraints))
