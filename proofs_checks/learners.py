"""The claims' way into the private parts of the learners. Arrays come and go on the host."""

from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from unittest import mock

import numpy as np

from numkern._dictionary._atoms import CodeLoss, improve_atoms
from numkern._dictionary._sparse_coding import SparseCoding
from numkern._estimator._placement import LocalPlacement
from numkern._history import History
from numkern._metric._pair_loss import LogisticPairLoss, PairShard
from numkern._operators import Functions, Layout
from numkern._optim import Lasso, Penalty
from numkern._optim._admm import Splitting, admm_steps
from numkern.backends import get_backend, to_host

from .internals import moved

_BUDGET = 2**24


def admm_iterations(loss, W, regularizer, strength, count):
    """Return the first iterates. Each is W, the other variables, and the reported violation."""
    states = []
    update = Splitting.update_multipliers

    def update_and_record(state, W, H):
        update(state, W, H)
        states.append(moved(replace(state), to_host))

    with get_backend(n_jobs=1) as backend:

        def on_device(W):
            value, gradient = loss(to_host(W))
            return value, backend.put(gradient)

        with mock.patch.object(Splitting, "update_multipliers", update_and_record):
            steps = admm_steps(on_device, backend.put(W), lambda g: g, regularizer, strength)
            return [(to_host(W), states[-1], error) for W, error in islice(steps, 1, count + 1)]


def penalty(regularizer, strength, W):
    """Return strength·D(WᵀW) and its gradient in W, as the learners compute them."""
    with get_backend(n_jobs=1) as backend:
        value, gradient = Penalty(regularizer, strength).add_to(lambda W: (0, 0))(backend.put(W))
        return value, to_host(gradient)


def coding_objective(rows, W, alpha, ridge):
    """Code the `rows` over the atoms W; return the objective, and its gradient at those codes."""
    with _features(rows, centered=False) as (features, backend):
        energy = (rows.features**2).sum(axis=1).mean()
        parts = Lasso(alpha), ridge, Penalty(None, 0.0), 0.0, History()
        problem = SparseCoding(features, energy, *parts, backend)
        W = backend.put(W)
        loss, objective, _ = problem._encode(problem._batch(0, problem._blocks), W)
        return objective, to_host(loss(W)[1])


def dictionary_step(squares, products, W, regularizer, strength, error):
    """Return the atoms after a full step on ½tr(W·squares·Wᵀ) − ⟨W, products⟩ and a penalty."""
    with get_backend(n_jobs=1) as backend:
        loss = CodeLoss(squares, products).moved(backend.put)
        W = backend.put(W)
        return to_host(improve_atoms(loss, W, Penalty(regularizer, strength), error, True))


def pair_objective(rows, W, pairs, similar, scale, threshold):
    """Return the pair loss, its gradient and its threshold. Each group has its own pairs."""

    def with_pairs(features, backend, own):
        positions = np.vstack([own[k][0] + features.groups[k].start for k in own])
        signs = np.concatenate([own[k][1] for k in own])
        return PairShard.of(features, backend.put(positions), backend.put(signs), backend)

    with _features(rows, centered=True) as (features, _):
        loss = LogisticPairLoss(scale, threshold)
        loss.use(features.derive(with_pairs, list(zip(pairs, similar, strict=True))))
        return *loss(W), loss.threshold


class _Columns:
    """An expansion whose functions are the columns of X."""

    def on(self, backend):
        return backend.put


@contextmanager
def _features(rows, centered):
    with get_backend(n_jobs=1) as backend:
        basis = Functions(_Columns(), rows.coefficients)
        layout = Layout.choose(basis, backend.put(rows.X), len(rows.X), True, centered)
        shards = LocalPlacement(rows.X, _BUDGET, rows.groups_per_shard).deal(
            rows.groups, backend, None
        )
        yield layout.features(shards, _BUDGET if rows.stored else 0), backend
