"""The two Gaussian members: a plain one, and one in the metric of the plain one's gradients."""

from dataclasses import dataclass

import numpy as np

from ..._typing import Array
from ...backends import Backend, to_host
from .._judges import Judge
from .._kernel import Decay, LearnedKernel, rms_distance
from .._ridge import Fit, hinge_fit, ridge_fits
from .._table import SMOOTH
from .._training import TrainingSet

#: In root mean squared distances: nearly polynomial, and local.
WIDTHS = (2.0, 0.7)
# Falling, so that each hinge fit starts from the last one's points.
_RIDGES = (1.0, 0.1, 0.01, 0.001)
_PULL = 0.25  # of the metric toward the identity
_LEAST_EIGENVALUE = 1e-12  # of their sum


@dataclass(frozen=True)
class Candidate:
    """A plain Gaussian kernel, its fit and its held-out loss."""

    kernel: LearnedKernel
    fit: Fit
    loss: float


def best_ridge(data: TrainingSet, width: float, judge: Judge, backend: Backend) -> Candidate:
    """Return the best fit of the Gaussian kernel of one width."""
    smooth = data.points[:, SMOOTH]
    metric = np.full(smooth.shape[1], 1 / (width * rms_distance(smooth)), np.float32)
    terms = (Decay(SMOOTH, metric),)
    K = LearnedKernel(terms, 0.0).gram(data.points[None], backend)
    active = np.ones(data.Y.shape, bool)
    candidates = []
    for ridge in _RIDGES:
        kernel = LearnedKernel(terms, ridge)
        fit = _solve(data, K, kernel, active, backend)
        candidates.append(Candidate(kernel, fit, judge.loss(data, fit.held_out)))
    return min(candidates, key=lambda candidate: candidate.loss)


def gaussian_fit(data: TrainingSet, kernel: LearnedKernel, backend: Backend) -> Fit:
    """Fit under the squared hinge for classes, and the squared error otherwise."""
    K = kernel.gram(data.points[None], backend)
    return _solve(data, K, kernel, np.ones(data.Y.shape, bool), backend)


def steered_kernel(plain: LearnedKernel, data: TrainingSet, backend: Backend) -> LearnedKernel:
    """Return the plain kernel in the metric of its own fit's mean of ∇f∇fᵀ, which is G.

    That finds directions that are not columns (Radhakrishnan et al., recursive feature machines).
    The metric is G^(1 − pull), which minimises (1 − pull)·D(M, G) + pull·D(M, I) for the von
    Neumann divergence D.
    """
    Z = plain.terms[0].embed(data.points)
    # The gradients lie in the span of the points, which may be far smaller than the columns'.
    span = np.linalg.qr((Z - Z.mean(axis=0)).T)[0] if Z.shape[1] > len(Z) else None
    G = _gradient_outer_product(plain, data, Z if span is None else Z @ span, backend)
    eigenvalues, directions = np.linalg.eigh(G / (np.trace(G) or 1))
    root = directions * eigenvalues.clip(_LEAST_EIGENVALUE) ** ((1 - _PULL) / 2)
    if span is not None:
        root = span @ root
    metric = root * rms_distance(Z) / rms_distance(data.points[:, SMOOTH] @ root)
    return LearnedKernel((Decay(SMOOTH, metric.astype(np.float32)),), plain.ridge)


def _gradient_outer_product(
    plain: LearnedKernel, data: TrainingSet, Z: Array, backend: Backend
) -> Array:
    """Return Σ ∇f∇fᵀ over points and targets, up to a factor, in the coordinates Z."""
    K = plain.gram(data.points[None], backend)
    fit = _solve(data, K, plain, np.ones(data.Y.shape, bool), backend)
    K = K[0].astype(backend.factor_dtype, copy=False)
    K -= 1  # the constant has no gradient
    Z = backend.put(Z)
    G = backend.xp.zeros((Z.shape[1], Z.shape[1]))
    for a in backend.put(fit.coefficients.T):
        gradients = K @ (a[:, None] * Z) - (K @ a)[:, None] * Z
        G += gradients.T @ gradients
    return to_host(G)


def _solve(
    data: TrainingSet, K: Array, kernel: LearnedKernel, active: Array, backend: Backend
) -> Fit:
    if data.has_hinge:
        return hinge_fit(data, K, kernel, active, backend)
    return ridge_fits([data], K, kernel, backend)[0]
