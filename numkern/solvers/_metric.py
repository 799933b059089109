"""Kernel distance metric learning: the pair loss, and the rounds of mined pairs around it."""

from dataclasses import replace

import numpy as np

from .._history import History, warn_unconverged
from .._typing import Array
from ..kernels._basis import Features
from ._near_orthogonal import Penalty
from ._pairs import neighbour_pairs, random_pairs

_RANDOM_PAIRS, _NEIGHBOURS = 2, 6  # of each kind, for each row
_MINING_ROUNDS = 3
_MINING_TOL = 0.1  # the rounds before the last only have to move the neighbours
#: The most pairs that `MetricProblem.fit_labels` makes for each row.
PAIRS_PER_ROW = 2 * (_RANDOM_PAIRS + _MINING_ROUNDS * _NEIGHBOURS)
# Separable pairs drive the loss toward zero, where a relative change means nothing.
_SMALL_LOSS = 0.05


class PairLoss:
    """The mean over pairs of log(1 + exp(t·(scale·u − threshold))), as a function of W.

    u is a pair's squared distance under ΦW, and t is 1 if it is similar and −1 if not. A threshold
    of None is learned: each call minimises over it, so that the solvers see W alone.
    """

    def __init__(self, features: Features, scale: float, threshold: float | None) -> None:
        self._features, self._scale, self._learned = features, scale, threshold is None
        self.threshold = threshold or 0.0

    def use(self, pairs: Array, similar: Array) -> None:
        """Set the pairs."""
        self._pairs, self._signs = np.ascontiguousarray(pairs), np.where(similar, 1.0, -1.0)

    def __call__(self, W: Array) -> tuple[float, Array]:
        features, backend, count = self._features, self._features.backend, len(self._signs)
        embedding = features.times(W)
        loss, slopes = self._logistic(backend.pair_distances(embedding, self._pairs))
        pulls = backend.pair_gradient(embedding, self._pairs, slopes)
        return loss / count, features.transposed_times(pulls) * (2 * self._scale / count)

    def _logistic(self, distances: Array) -> tuple[float, Array]:
        """Return the summed loss and each pair's slope, at the best threshold if it is learned."""
        slopes, reach = np.empty(len(distances)), 4.0
        low, high = -np.inf, np.inf
        for _ in range(200):
            loss, slope, bend = self._features.backend.logistic(
                distances, self._signs, self._scale, self.threshold, slopes
            )
            if not self._learned or not slope**2 > 1e-13 * bend * loss or not np.isfinite(loss):
                break
            # Newton's method, kept inside a bracket because the loss is nearly linear far out.
            low, high = (self.threshold, high) if slope > 0 else (low, self.threshold)
            step = np.clip(slope / max(bend, 1e-100), -reach, reach)
            if self.threshold + step == self.threshold:
                break
            inside = low < self.threshold + step < high
            self.threshold = float(self.threshold + step if inside else (low + high) / 2)
            reach *= 2
        return loss, slopes


class MetricProblem:
    """The pair loss plus a penalty, on a basis whose uncorrelated functions have `variances`."""

    def __init__(
        self,
        features: Features,
        variances: Array,
        scale: float,
        threshold: float | None,
        penalty: Penalty,
        history: History,
    ) -> None:
        self.loss = PairLoss(features, scale, threshold)
        self._features, self._penalty, self._history = features, penalty, history
        self._bends = 0.3 * scale * variances[:, None]

    def fit_pairs(self, W: Array, pairs: Array, similar: Array, tol: float, max_iter: int) -> Array:
        """Return the minimiser for fixed pairs, starting from W."""
        W, converged = self._minimize(self._penalty, W, pairs, similar, tol, max_iter)
        if not converged:
            warn_unconverged("Metric learning", f"it was still moving at max_iter={max_iter}")
        return W

    def fit_labels(
        self, W: Array, labels: Array, tol: float, max_iter: int, random: np.random.RandomState
    ) -> Array:
        """Return the minimiser for random pairs and neighbours mined as the metric improves.

        Earlier neighbours are kept: dropping them lets the metric undo what they taught it.
        """
        features, pairs = self._features, random_pairs(labels, _RANDOM_PAIRS, random)
        # The last round alone uses the chosen solver, so that both solve the same problem.
        rough, share = replace(self._penalty, solver="lbfgs"), max_iter // (2 * _MINING_ROUNDS)
        for rounds_left in reversed(range(_MINING_ROUNDS)):
            mined = neighbour_pairs(features.times(W), labels, _NEIGHBOURS, features.backend)
            pairs = np.vstack([pairs, mined])
            similar = labels[pairs[:, 0]] == labels[pairs[:, 1]]
            if not rounds_left or not share:
                break
            W, _ = self._minimize(rough, W, pairs, similar, _MINING_TOL, len(self._history) + share)
        return self.fit_pairs(W, pairs, similar, tol, max_iter)

    def _minimize(
        self, penalty: Penalty, W: Array, pairs: Array, similar: Array, tol: float, until: int
    ) -> tuple[Array, bool]:
        self.loss.use(pairs, similar)
        history, steps = self._history, until - len(self._history)
        # The loss bends in proportion to a basis function's variance; the penalty bends evenly.
        inverse = 1 / (self._bends + max(penalty.bend(W.shape[1]), 1e-4 * self._bends.sum()))
        return penalty.minimize(
            self.loss, W, lambda g: g * inverse, tol, steps, history, _SMALL_LOSS
        )


def principal_axes(
    values: Array, count: int, random: np.random.RandomState
) -> tuple[Array, Array, Array]:
    """Return the principal axes of a basis's `values`, their variances, and a start W on them.

    W is random and orthonormal. It is drawn through the rows, so that it stands for the same
    functions whatever signs and pivots rounding has chosen for the basis.
    """
    centered = values - values.mean(axis=0)
    variances, axes = np.linalg.eigh(centered.T @ centered / len(values))
    variances = variances.clip(0)
    if not variances.sum() > 1e-20 * np.vdot(values, values) / len(values):
        raise ValueError(
            "The kernel is constant on the basis rows, so no row can be told from another. Check "
            "that the rows differ in the columns that the kernel uses, or raise n_basis."
        )
    draws = axes.T @ (centered.T @ random.normal(size=(len(values), count)))
    whitened = draws / np.sqrt(variances + 1e-5 * variances.sum())[:, None]
    U, _, Vt = np.linalg.svd(whitened, full_matrices=False)
    return axes, variances, U @ Vt
