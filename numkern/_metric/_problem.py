"""Kernel distance metric learning: rounds of mined pairs around the pair loss."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from .._history import History, warn_unconverged
from .._operators import Features
from .._optim import Objective, Penalty, inner
from .._parallel import Shards
from .._typing import Array
from ..backends import Backend, to_host
from ._comparisons import Comparisons
from ._pair_loss import PairLoss, PairShard
from ._pairs import neighbour_pairs, random_pairs

_RANDOM_PAIRS = 2
_NEIGHBOURS = 6  # of each kind, for each row
_MINING_ROUNDS = 3
# The rounds before the last only have to move the neighbours, which a few groups do roughly.
_MINING_TOL = 0.1
_MINING_GROUPS = 4
#: The most pairs that are made from labels for each row.
PAIRS_PER_ROW = 2 * (_RANDOM_PAIRS + _MINING_ROUNDS * _NEIGHBOURS)
# Separable pairs drive the loss toward zero, where a relative change means nothing.
_SMALL_LOSS = 0.05
_STREAM_STEPS = 10
_FOLD_TOL = 1e-2
# The loss's curvature along a basis function is about this times the scale times its variance.
_CURVATURE = 0.3
_INERTIA = 0.5  # that overstates the curvature of a loss that is mostly satisfied
_LEAST_CURVATURE = 1e-4  # of their sum, in a preconditioner
_CONSTANT = 1e-20  # a variance below this share of the mean square is rounding
_WHITENING_RIDGE = 1e-5  # of the total variance, so that the start does not follow rounding


class MetricProblem:
    """The pair loss plus a penalty, on a basis whose uncorrelated functions have `variances`.

    Each method takes shards of `Features` and a start W, and returns the W that it reaches.
    """

    def __init__(
        self,
        loss: PairLoss,
        variances: Array,
        penalty: Penalty,
        tol: float,
        max_iter: int,
        history: History,
    ) -> None:
        self._loss = loss
        self._penalty = penalty
        self._history = history
        self._tol = tol
        self._max_iter = max_iter
        self._curvatures = _CURVATURE * loss.scale * variances[:, None]

    def fit_given(self, features: Shards, W: Array, given: Comparisons) -> Array:
        """Minimise for fixed pairs, within a single group."""
        return self._finish(features.derive(_given, [given]), W)

    def try_given(self, features: Shards, W: Array, given: Comparisons) -> Array:
        """Like `fit_given`, for a fold: by the faster solver, and without a record or a warning."""
        self._loss.use(features.derive(_given, [given]))
        rough = replace(self._penalty, solver="lbfgs")
        tol = max(self._tol, _FOLD_TOL)
        return self._minimize(rough, self._loss, W, tol, self._max_iter, History())[0]

    def fit_labels(
        self, features: Shards, W: Array, labels: Sequence[Array], random: np.random.RandomState
    ) -> Array:
        """Minimise for random pairs, and for neighbours mined as the metric improves.

        Earlier neighbours are kept: dropping them lets the metric undo what they taught it.
        """
        shards = _draw(features, labels, random).derive(_mine, labels, W)
        # The last round alone uses the chosen solver, so that both solve the same problem.
        rough = replace(self._penalty, solver="lbfgs")
        steps = self._max_iter // _MINING_ROUNDS // 2
        for _ in range(_MINING_ROUNDS - 1 if steps else 0):
            self._loss.use(shards, _MINING_GROUPS)
            W, _ = self._minimize(rough, self._loss, W, _MINING_TOL, steps)
            shards = shards.derive(_mine, labels, W)
        if steps and len(shards.sizes) > _MINING_GROUPS:  # spares passes over all of them
            self._loss.use(shards, _MINING_GROUPS)
            W, _ = self._minimize(rough, self._loss, W, max(self._tol, _MINING_TOL / 10), steps)
        return self._finish(shards, W)

    def update(
        self,
        features: Shards,
        W: Array,
        labels: Sequence[Array],
        random: np.random.RandomState,
        first: Array,
        forgotten: float,
    ) -> Array:
        """Take a few steps on a stream's rows at hand, with neighbours under `first` and W.

        Rows that are gone, `forgotten` times as many, act through a quadratic that holds W back.
        """
        shards = _draw(features, labels, random)
        self._loss.use(shards.derive(_mine, labels, first).derive(_mine, labels, W))
        stiffness = _INERTIA * forgotten * self._curvatures

        def loss(moved: Array) -> tuple[float, Array]:
            value, gradient = self._loss(moved)
            pull = stiffness * (moved - W)
            return value + inner(pull, moved - W) / 2, gradient + pull

        steps = min(_STREAM_STEPS, self._max_iter)
        return self._minimize(self._penalty, loss, W, self._tol, steps)[0]

    def assess(self, W: Array) -> tuple[float, float]:
        """Return the objective and the threshold at W, for the last pairs."""
        return self._penalty.add_to(self._loss)(W)[0], self._loss.threshold

    def _finish(self, shards: Shards, W: Array) -> Array:
        self._loss.use(shards)
        steps = self._max_iter - len(self._history)
        W, converged = self._minimize(self._penalty, self._loss, W, self._tol, steps)
        if not converged:
            warn_unconverged("Metric learning", f"it was still moving at max_iter={self._max_iter}")
        return W

    def _minimize(
        self,
        penalty: Penalty,
        loss: Objective,
        W: Array,
        tol: float,
        steps: int,
        history: History | None = None,
    ) -> tuple[Array, bool]:
        even = max(penalty.curvature(W.shape[1]), _LEAST_CURVATURE * self._curvatures.sum())
        inverse = 1 / (self._curvatures + even)
        history = self._history if history is None else history
        return penalty.minimize(loss, W, lambda g: g * inverse, tol, steps, history, _SMALL_LOSS)


def _draw(features: Shards, labels: Sequence[Array], random: np.random.RandomState) -> Shards:
    seeds = random.randint(2**31 - 1, size=len(labels))
    return features.derive(_random, list(zip(labels, seeds, strict=True)))


def values_on(features: Shards, W: Array) -> Array:
    """Return ΦW on the host, for `Features` of a single group."""
    values: Array = features.sums(_values, {0: None}, W)[0]
    return values


def _values(features: Features, backend: Backend, _: object, W: Array) -> tuple[Array]:
    return (to_host(features.times(W, backend, 1)[0]).astype(np.float64),)


def _given(features: Features, backend: Backend, own: Mapping[int, Comparisons]) -> PairShard:
    return PairShard.of(features, backend.put(own[0].pairs), backend.put(own[0].similar), backend)


def _random(
    features: Features, backend: Backend, own: Mapping[int, tuple[Array, int]]
) -> PairShard:
    def draw(group: int) -> Array:
        labels, seed = own[group]
        pairs = random_pairs(labels, _RANDOM_PAIRS, np.random.RandomState(seed))
        return (pairs + features.groups[group].start).astype(np.int32)

    pairs = np.vstack(list(backend.host.map(draw, own)))
    labels = np.concatenate([labels for labels, _ in own.values()])
    return _labelled(features, backend.put(pairs), backend.put(labels), backend)


def _mine(shard: PairShard, backend: Backend, own: Mapping[int, Array], W: Array) -> PairShard:
    features = shard.features
    labels = backend.put(np.concatenate(list(own.values())))
    embedding = features.times(W, backend, len(own))[0]
    mined = neighbour_pairs(embedding, labels, features.groups, _NEIGHBOURS, backend)
    return _labelled(features, backend.xp.vstack([shard.pairs.positions, mined]), labels, backend)


def _labelled(features: Features, pairs: Array, labels: Array, backend: Backend) -> PairShard:
    return PairShard.of(features, pairs, labels[pairs[:, 0]] == labels[pairs[:, 1]], backend)


def principal_axes(
    values: Array, count: int, random: np.random.RandomState, backend: Backend
) -> tuple[Array, Array, Array]:
    """Return the principal axes of a basis's `values`, their variances, and a start W on them.

    W is random and orthonormal. It is drawn through the rows, so that it stands for the same
    functions whatever signs and pivots rounding has chosen for the basis.
    """
    centered = values - values.mean(axis=0)
    on_device = backend.put(centered)
    variances, axes = map(to_host, backend.xp.linalg.eigh(on_device.T @ on_device / len(values)))
    variances = variances.clip(0)
    if not variances.sum() > _CONSTANT * np.vdot(values, values) / len(values):
        raise ValueError(
            "The kernel is constant on the basis rows, so no row can be told from another. Check "
            "that the rows differ in the columns that the kernel uses, or raise n_basis."
        )
    draws = axes.T @ (centered.T @ random.normal(size=(len(values), count)))
    whitened = draws / np.sqrt(variances + _WHITENING_RIDGE * variances.sum())[:, None]
    U, _, Vt = np.linalg.svd(whitened, full_matrices=False)
    return axes, variances, U @ Vt
