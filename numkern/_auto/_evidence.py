"""The member whose kernel is learned by marginal likelihood, as that of a Gaussian process.

It has a Gaussian term on the smooth view and a Laplace term on the ranked one, each with its own
amplitude and its own scale for every column. The problem is not convex.
"""

from contextlib import suppress

import numpy as np
from scipy.optimize import minimize

from .._history import History
from .._typing import Array
from ..backends import Backend, to_host
from ._kernel import Decay, LearnedKernel, mean_manhattan, rms_distance
from ._ridge import JITTER, Fit, factorize, ridge_fit
from ._training import TrainingSet
from ._views import RANKED, SMOOTH

# The search has a fixed budget. Twice as much changed held-out errors by about 0.2%.
_EVALUATIONS = 20
_SETTLED = 1e-5  # a relative change of the objective that float32 cannot resolve
_MOST_POINTS = 3000  # on which the kernel is learned; the fit then uses all

# The parameters are logarithms: of the two amplitudes, the ridge and the two inverse widths,
_SHARED_START = (-0.7, -0.7, -1.0, 0.0, -0.7)
_SHARED_PRIOR = (2.0, 2.0, 4.0, 1.5, 1.5)  # deviations, wide enough to matter only on tiny tables
_SHARED_UNIT = (0.56, 0.56, 0.56, 0.35, 0.35)  # for L-BFGS, as they are stiffer than the scales
# and then of each term's scale for each column, which start at 0.
_SCALE_PRIOR = 0.7  # their deviation, and their unit
_FARTHEST = 9.0  # from the start, so that float32 cannot overflow
_LEAST_VARIANCE = 1e-12  # keeps a fold with a constant target finite


class Likelihood:
    """Minus the log marginal likelihood of some points, at the best overall variance s².

    With H = (K + noise)⁻¹, A = HY and c targets, it is (c/2)·(n·log s² − log det H) up to a
    constant, for s² = ⟨A, Y⟩ / (nc). Its derivative in K is (c/2)·(H − AAᵀ / (c·s²)).
    """

    def __init__(self, data: TrainingSet, backend: Backend) -> None:
        self._data = data
        self._backend = backend
        # The indicators of several classes add up to a constant.
        self.targets = max(int(data.Y.any(axis=0).sum()) - data.has_hinge, 1)
        # Only their lower triangles are used. They are kept, as fresh pages would be slow.
        self._terms = [backend.xp.zeros((len(data), len(data)), np.float32) for _ in range(2)]
        self._sum = backend.xp.empty((len(data), len(data)), np.float32)

    def __call__(self, kernel: LearnedKernel) -> tuple[float, Array, Array]:
        """Return the value and its gradients in the logarithms: of the amplitudes and the ridge,
        and, with a row for each term, of the scales.
        """
        data = self._data
        backend = self._backend
        n = len(data)
        columns = [term.columns(data.points, backend) for term in kernel.terms]
        for term, Z, K in zip(kernel.terms, columns, self._terms, strict=True):
            backend.decay(Z, Z, term.squared, term.amplitude, K, lower=True)
        noise = kernel.ridge / data.mass
        factor, _ = factorize(self._matrix, 1 + kernel.variance, noise, backend)
        A = factor.solve(data.Y)
        variance = (A * data.Y).sum(dtype=float) / (n * self.targets) + _LEAST_VARIANCE
        value = self.targets * (n * np.log(variance) + factor.log_determinant()) / 2

        inverse = factor.inverse()
        U = np.ascontiguousarray(A.T / np.sqrt(self.targets * variance), np.float32)
        on_diagonal = (to_host(inverse.diagonal()) - (U * U).sum(axis=0, dtype=float)) / 2
        by_variance = on_diagonal.sum() * (1 + JITTER * np.sqrt(n))
        by_amplitude = []
        by_scale = []
        for term, Z, K in zip(kernel.terms, columns, self._terms, strict=True):
            sums = backend.decay_sums(Z, term.squared, K, inverse, backend.put(U))
            by_amplitude.append(sums[-1] + term.amplitude * by_variance)
            by_scale.append(-(2 if term.squared else 1) * sums[:-1])
        shared = np.array([*by_amplitude, on_diagonal @ noise])
        return value, self.targets * shared, self.targets * np.array(by_scale)

    def _matrix(self) -> Array:
        self._backend.xp.add(*self._terms, out=self._sum)
        self._sum += 1
        return self._sum


class _Spent(Exception):
    """Ends the search, even within a line search."""


def evidence_kernel(
    data: TrainingSet, backend: Backend, history: History | None = None
) -> LearnedKernel:
    """Return the most probable kernel that a short run of L-BFGS finds."""
    if len(data) > _MOST_POINTS:
        data = data.subset(data.shuffled() < _MOST_POINTS)
    likelihood = Likelihood(data, backend)
    tempering = np.sqrt(likelihood.targets)  # several targets are not independent evidence
    widths = np.array(
        [rms_distance(data.points[:, SMOOTH]), mean_manhattan(data.points[:, RANKED])]
    )
    scale_count = 2 * data.points.shape[2]
    start = np.append(_SHARED_START, np.zeros(scale_count))
    prior = np.append(_SHARED_PRIOR, np.full(scale_count, _SCALE_PRIOR))
    units = np.append(_SHARED_UNIT, np.full(scale_count, _SCALE_PRIOR))
    tried: list[tuple[float, LearnedKernel]] = []

    def objective(x: Array) -> tuple[float, Array]:
        if len(tried) == _EVALUATIONS:
            raise _Spent
        move = x * units
        kernel = _kernel_at(np.exp(start + move.clip(-_FARTHEST, _FARTHEST)), widths)
        value, shared, by_scale = likelihood(kernel)
        value = value / tempering + ((move / prior) ** 2).sum() / 2
        gradient = np.concatenate([shared, by_scale.sum(axis=1), by_scale.ravel()])
        tried.append((value, kernel))
        if history is not None:
            history.record(objective=min(value for value, _ in tried))
        return value, (gradient / tempering + move / prior**2) * units

    options = {"maxcor": _EVALUATIONS, "ftol": _SETTLED}
    with suppress(_Spent):
        minimize(objective, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=options)
    return min(tried, key=lambda entry: entry[0])[1]


def evidence_fit(data: TrainingSet, kernel: LearnedKernel, backend: Backend) -> Fit:
    """Return the Gaussian process's mean."""
    return ridge_fit(data, kernel.gram(data.points, backend), kernel.ridge, backend)


def _kernel_at(parameters: Array, widths: Array) -> LearnedKernel:
    amplitudes, (ridge,), inverse_widths, scales = np.split(parameters, [2, 3, 5])
    metrics = (scales.reshape(2, -1) * (inverse_widths / widths)[:, None]).astype(np.float32)
    terms = (Decay(view, metrics[view], float(amplitudes[view])) for view in (SMOOTH, RANKED))
    return LearnedKernel(tuple(terms), float(ridge))
