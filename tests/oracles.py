"""Slow, obvious versions of what numkern computes, for every backend."""

import cvxpy as cp
import numpy as np
from scipy.special import expit


def root(K):
    """Return R with RᵀR = K."""
    values, vectors = np.linalg.eigh(K)
    keep = values > 1e-12 * values[-1]
    return (vectors[:, keep] * np.sqrt(values[keep])).T


def solve(problem):
    problem.solve(solver="CLARABEL")
    assert problem.status == "optimal"
    return problem.value


def svm_value(K, signs, costs, squared=False):
    """Return the primal optimum."""
    R = root(K)
    w, b = cp.Variable(len(R)), cp.Variable()
    slacks = cp.pos(1 - cp.multiply(signs, R.T @ w + b))
    loss = costs @ (cp.square(slacks) if squared else slacks)
    return solve(cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss)))


def ball_value(K, cap=1.0):
    """Return the dual optimum: for the hard ball, the squared radius."""
    beta = cp.Variable(len(K), nonneg=True)
    spread = np.diag(K) @ beta - cp.sum_squares(root(K) @ beta)
    return solve(cp.Problem(cp.Maximize(spread), [cp.sum(beta) == 1, beta <= cap]))


def lasso_violation(G, H, alpha, codes):
    """Return the largest violation of the lasso's optimality conditions."""
    residual = H - codes @ G
    active = np.abs(residual - alpha * np.sign(codes))
    return np.where(codes != 0, active, np.abs(residual) - alpha).max()


def kernel_maps(tile, kernels, left, right, exponential):
    """Return the stack of kernels that a `KernelMap` describes."""
    base = kernels.factor * tile + left.shift[:, None] + right.shift
    if exponential:
        return np.array([np.exp(-gamma * base) for gamma in kernels.parameters])
    return np.array([(base * np.outer(left.scale, right.scale)) ** d for d in kernels.parameters])


def pair_loss(E, pairs, signs, scale, threshold):
    """Return the summed loss, each pair's slope, and the gradient of ½Σ slope·distance in E."""
    differences = E[pairs[:, 0]] - E[pairs[:, 1]]
    z = signs * (scale * (differences**2).sum(axis=1) - threshold)
    slopes, gradient = signs * expit(z), np.zeros(E.shape)
    for (a, b), slope, difference in zip(pairs, slopes, differences, strict=True):
        gradient[a] += slope * difference
        gradient[b] -= slope * difference
    return np.logaddexp(0, z).sum(), slopes, gradient
