"""Slow, obvious versions of what numkern computes, for every backend."""

import numpy as np
from scipy.special import expit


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
    np.add.at(gradient, pairs[:, 0], slopes[:, None] * differences)
    np.subtract.at(gradient, pairs[:, 1], slopes[:, None] * differences)
    return np.logaddexp(0, z).sum(), slopes, gradient
