"""Slow, obvious versions of what numkern computes, for every backend."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from numkern.backends import EXP, MATERN_1_2, MATERN_3_2, MATERN_5_2, POWER


def lasso_violation(G, H, alpha, codes):
    """Return the largest violation of the lasso's optimality conditions."""
    residual = H - codes @ G
    active = np.abs(residual - alpha * np.sign(codes))
    return np.where(codes != 0, active, np.abs(residual) - alpha).max()


def steepest_pair(gradient, u, low, high):
    """Return the largest slope along which a box and a constant sum let u move."""
    return gradient[u < high].max() - gradient[u > low].min()


def neighbours(E, labels, i, k):
    """Return the k nearest other rows of row i's label, and of other labels; −1 fills the rest."""
    order = np.argsort(((E - E[i]) ** 2).sum(axis=1), kind="stable")
    order = order[order != i]
    same = labels[order] == labels[i]
    return [[*order[chosen][:k], *[-1] * k][:k] for chosen in (same, ~same)]


def kernel_maps(tile, kernels, left, right):
    """Return the stack of kernels that a `KernelMap` describes."""
    base = kernels.factor * tile + left.shift[:, None] + right.shift
    p = kernels.parameters[:, None, None]
    if kernels.link == POWER:
        return (base * np.outer(left.scale, right.scale)) ** p
    if kernels.link == EXP:
        return np.exp(-p * base)
    t = np.sqrt(p * base)
    return {MATERN_1_2: 1, MATERN_3_2: 1 + t, MATERN_5_2: 1 + t + t**2 / 3}[kernels.link] / np.exp(
        t
    )


def pair_loss(E, pairs, signs, scale, threshold):
    """Return the summed loss, each pair's slope, and the gradient of ½Σ slope·distance in E."""
    differences = E[pairs[:, 0]] - E[pairs[:, 1]]
    z = signs * (scale * (differences**2).sum(axis=1) - threshold)
    slopes, gradient = signs * expit(z), np.zeros(E.shape)
    np.add.at(gradient, pairs[:, 0], slopes[:, None] * differences)
    np.subtract.at(gradient, pairs[:, 1], slopes[:, None] * differences)
    return np.logaddexp(0, z).sum(), slopes, gradient


def precision_at_10(gallery, y, queries, y_query):
    """Return the share of each query's ten nearest gallery rows that carry its label."""
    return np.mean(y[np.argsort(cdist(queries, gallery))[:, :10]] == y_query[:, None])


def min_max_ratios(X, Y):
    """Return the Tanimoto kernel."""
    least, most = (f(X[:, None], Y).sum(axis=2, dtype=float) for f in (np.minimum, np.maximum))
    return np.divide(least, most, out=np.ones(least.shape), where=most > 0)
