"""The member whose Gaussian kernel is stretched along the gradients of the plain one's fit."""

from dataclasses import replace

import numpy as np

from ..._gp import LearnedKernel, ProjectedTerm, StationaryTerm, TrainingSet, rms_distance
from ..._typing import Array
from ...backends import Backend, to_host
from ._gaussian import Gaussian, Trial, margin_fits
from ._machine import Machine
from ._member import Fitted, Job, Member

_PULL = 0.25  # of the metric toward the identity
_LEAST_EIGENVALUE = 1e-12  # of their sum


class Steered(Member):
    """Finds directions that are not columns (Radhakrishnan et al., recursive feature machines).

    With G the plain fit's mean of ∇f∇fᵀ, the metric is G^(1 − pull). That minimises
    (1 − pull)·D(M, G) + pull·D(M, I), for the von Neumann divergence D.
    """

    needs = Gaussian
    relearns = True

    def learn(self, job: Job, needed: Trial) -> LearnedKernel:
        data = job.data
        kernel = needed.kernel
        plain, *others = kernel.terms
        term = ProjectedTerm.unmapped(data)
        X = term.inputs(data.points)
        if not isinstance(plain, StationaryTerm) or not X.shape[1]:
            return kernel
        # The gradients lie in the span of the points, which may be far smaller than the columns'.
        span = np.linalg.qr((X - X.mean(axis=0)).T)[0] if X.shape[1] > len(X) else None
        G = gradient_outer_product(kernel, data, X if span is None else X @ span, job.backend)
        root = metric_root(G)
        if span is not None:
            root = span @ root
        metric = root * plain.mean_scale * rms_distance(X) / rms_distance(X @ root)
        return replace(kernel, terms=(replace(term, metric=metric.astype(np.float32)), *others))

    def condition(self, job: Job, learned: LearnedKernel) -> Fitted:
        K = learned.gram(job.data.points[None], job.backend)
        (fit,) = margin_fits(job.data, K, [learned], job.backend)
        return Fitted(Machine(learned, fit.coefficients), fit.held_out)


def metric_root(G: Array) -> Array:
    """Return a map after which distances are those of the metric for G, up to a factor."""
    eigenvalues, directions = np.linalg.eigh(G / (np.trace(G) or 1))
    return np.asarray(directions * eigenvalues.clip(_LEAST_EIGENVALUE) ** ((1 - _PULL) / 2))


def gradient_outer_product(
    plain: LearnedKernel, data: TrainingSet, X: Array, backend: Backend
) -> Array:
    """Return Σ ∇f∇fᵀ of the first term, over points and targets and up to a factor, in X.

    If that Gaussian has a metric M other than the identity, the true one is M times this times M.
    """
    K = plain.gram(data.points[None], backend)
    (fit,) = margin_fits(data, K, [plain], backend)
    if len(plain.terms) > 1:
        del K  # before the next one takes its memory
        K = replace(plain, terms=plain.terms[:1]).gram(data.points[None], backend)
    K = K[0].astype(backend.factor_dtype, copy=False)
    K -= 1  # the constant has no gradient
    X = backend.put(X)
    G = backend.xp.zeros((X.shape[1], X.shape[1]))
    for a in backend.put(fit.coefficients.T):
        gradients = K @ (a[:, None] * X) - (K @ a)[:, None] * X
        G += gradients.T @ gradients
    return to_host(G)
