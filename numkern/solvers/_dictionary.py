"""Kernel sparse coding: alternating a lasso with a dictionary step."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._history import History, warn_unconverged
from .._typing import Array
from ..kernels._basis import Features
from ._lasso import solve_lasso
from ._lbfgs import Objective
from ._near_orthogonal import Penalty

_ROWS_PER_ATOM = 8  # in the first batch
_GROWTH = 1.2


@dataclass(frozen=True)
class CodeLoss:
    """The mean reconstruction and ridge terms at fixed codes A, but for a constant.

    That is ½tr(W·squares·Wᵀ) − ⟨W, products⟩, with squares = AᵀA/n + ridge·I, products = ΦᵀA/n.
    """

    squares: Array
    products: Array

    def __call__(self, W: Array) -> tuple[float, Array]:
        fitted = W @ self.squares
        return float(np.vdot(W, fitted / 2 - self.products)), fitted - self.products


def learn_dictionary(
    features: Features,
    W: Array,
    *,
    energy: float,
    alpha: float,
    ridge: float,
    penalty: Penalty,
    tol: float,
    max_iter: int,
    history: History,
) -> Array:
    """Return the atoms, as columns in the basis. `energy` is the mean of k(x, x).

    Early steps use growing batches of the (shuffled) rows. Once a batch holds them all, every step
    lowers the objective, and it stops when one does so by at most a share `tol`.
    """
    everything, previous = range(len(features.parts)), np.inf
    batches = _batches(features, W.shape[1])
    while True:
        last = len(history) + 1 >= max_iter
        batch = everything if last else next(batches, everything)
        squares, products, size = _encode(features, batch, W, alpha)
        loss = CodeLoss(squares + ridge * np.eye(len(squares)), products)
        objective = energy / 2 + alpha * size + penalty.add_to(loss)(W)[0]
        history.record(objective=objective, rows=features.count(batch))
        error = tol * (objective - penalty.least)
        if abs(previous - objective) <= error:
            return W
        if last:
            warn_unconverged("Dictionary learning", f"it was still moving at max_iter={max_iter}")
            return W
        previous = objective if batch is everything else np.inf
        if penalty.regularizer is None:
            W = _unit_atoms(loss, W, features.dtype)
        else:
            W = _penalised_atoms(loss, W, penalty, error, batch is everything)
        dead = np.flatnonzero(squares.diagonal() == 0)
        # Reseeding can raise a penalty, which may then switch the atom off again, without end.
        early = len(history) <= (20 if penalty.regularizer is None else 2)
        if len(dead) and (early or batch is not everything):
            rows_at_hand = features.block(len(history) % len(everything))
            seeded = _reseed(features, rows_at_hand, W, dead, alpha)
            if penalty.regularizer is None or np.linalg.eigvalsh(seeded.T @ seeded)[0] > 1e-8:
                W, previous = seeded, (previous if np.array_equal(seeded, W) else np.inf)


def initial_atoms(values: Array, count: int, apart: bool, random: np.random.RandomState) -> Array:
    """Return unit atoms at the first landmarks' `values`, made independent if `apart`."""
    W = values[np.arange(count) % len(values)].T
    W = W / np.linalg.norm(W, axis=0).clip(1e-150)
    W[:, ~W.any(axis=0)] = random.normal(size=(len(W), 1))
    if apart:
        U, lengths, Vt = np.linalg.svd(W, full_matrices=False)
        W = (U * lengths.clip(0.1)) @ Vt
    return np.asarray(W / np.linalg.norm(W, axis=0))


def _batches(features: Features, atoms: int) -> Iterator[range]:
    """Yield growing ranges of blocks, for as long as they are well short of all rows."""
    total, start = len(features.parts), 0
    size = max(_ROWS_PER_ATOM * atoms, 512) * total / features.shape[0]
    while size < 0.75 * total:
        start = start if start < total else 0
        start = min(start, total - round(size))
        yield range(start, start + round(size))
        start, size = start + round(size), size * _GROWTH


def _encode(features: Features, batch: range, W: Array, alpha: float) -> tuple[Array, Array, float]:
    """Code a batch; return the means of aaᵀ, of φaᵀ and of ‖a‖₁."""
    backend, gram = features.backend, W.T @ W
    atoms: Array = W.astype(features.dtype)

    def task(run: range) -> tuple[Array, Array, float]:
        squares, products, size = np.zeros_like(gram), np.zeros(W.shape[::-1], atoms.dtype), 0.0
        for block in map(features.block, run):
            codes = solve_lasso(gram, block @ atoms, alpha, backend)
            size += backend.code_sums(codes, block, squares, products)
        return squares, products, size

    squares, products, size = np.zeros_like(gram), np.zeros(W.shape[::-1]), 0.0
    for sums in features.map(task, batch):
        squares += sums[0]
        products += sums[1]
        size += sums[2]
    rows = features.count(batch)
    return squares / rows, np.divide(products.T, rows, order="C"), size / rows


def _unit_atoms(loss: CodeLoss, W: Array, dtype: type) -> Array:
    """Minimise over each atom in turn, at unit norm."""
    unit = loss.squares.diagonal().max() or 1.0
    atoms: Array = np.ascontiguousarray(W.T, dtype)
    targets: Array = np.ascontiguousarray(loss.products.T / unit, dtype)
    others = ((loss.squares - np.diag(loss.squares.diagonal())) / unit).astype(dtype)
    for j in range(len(atoms)):
        atom = targets[j] - others[j] @ atoms
        if (squared := atom @ atom) > 1e-30:
            atoms[j] = atom / np.sqrt(squared)
    W = atoms.T.astype(np.float64, order="C")
    return np.asarray(W / np.linalg.norm(W, axis=0))


def _penalised_atoms(
    codes: CodeLoss, W: Array, penalty: Penalty, error: float, full: bool
) -> Array:
    """Minimise to well within `error` for a `full` batch, and roughly for a partial one."""
    assert penalty.regularizer is not None
    count, unit = W.shape[1], penalty.regularizer._scale_free
    inverse = np.linalg.inv(codes.squares + penalty.bend(count) * np.eye(count))
    loss = _on_unit_atoms(codes) if unit else codes
    # The loss lacks its constant, so the floor turns the tolerance into an absolute one.
    objective = penalty.add_to(loss)
    before = objective(W)[0]
    floor = 10 * abs(before - penalty.least) + error
    steps = 200 if full else 5
    moved, _ = penalty.minimize(
        loss, W, lambda g: g @ inverse, 0.3 * error / floor, steps, History(), floor
    )
    moved = moved if objective(moved)[0] <= before else W  # ADMM is not monotone
    return moved / np.linalg.norm(moved, axis=0) if unit else moved


def _on_unit_atoms(loss: CodeLoss) -> Objective:
    """Return the loss of the normalised atoms."""

    def normalised(W: Array) -> tuple[float, Array]:
        lengths = np.linalg.norm(W, axis=0)
        atoms = W / lengths
        value, gradient = loss(atoms)
        return value, (gradient - atoms * (atoms * gradient).sum(axis=0)) / lengths

    return normalised


def _reseed(features: Features, rows: Array, W: Array, dead: Array, alpha: float) -> Array:
    """Point `dead` atoms at what is left of the worst-coded `rows`, where they would be used."""
    residuals = rows - solve_lasso(W.T @ W, rows @ W, alpha, features.backend) @ W.T
    lengths = np.linalg.norm(residuals, axis=1)
    worst = np.argsort(-lengths)[: len(dead)]
    worst = worst[lengths[worst] > 1.01 * alpha + 1e-5 * np.abs(rows).max()]
    W = W.copy()
    W[:, dead[: len(worst)]] = residuals[worst].T / lengths[worst]
    return W
