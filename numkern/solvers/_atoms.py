"""The dictionary step: improving the atoms, the columns of W, at fixed codes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._history import History
from .._typing import Array
from ..backends import beside, namespace, to_host
from ._lbfgs import Objective, inner
from ._near_orthogonal import Penalty


@dataclass(frozen=True)
class CodeLoss:
    """The mean reconstruction and ridge terms at fixed codes A, but for a constant.

    That is ½tr(W·squares·Wᵀ) − ⟨W, products⟩, with squares = AᵀA/n + ridge·I, products = ΦᵀA/n.
    """

    squares: Array
    products: Array

    def __call__(self, W: Array) -> tuple[float, Array]:
        fitted = W @ self.squares
        return inner(W, fitted / 2 - self.products), fitted - self.products

    def moved(self, move: Callable[[Array], Array]) -> "CodeLoss":
        """Return this loss on the device to which `move` takes an array."""
        return CodeLoss(move(self.squares), move(self.products))


def initial_atoms(values: Array, count: int, apart: bool, random: np.random.RandomState) -> Array:
    """Return unit atoms at the first landmarks' `values`, made independent if `apart`."""
    W = values[np.arange(count) % len(values)].T
    W = W / np.linalg.norm(W, axis=0).clip(1e-150)
    W[:, ~W.any(axis=0)] = random.normal(size=(len(W), 1))
    if apart:
        U, lengths, Vt = np.linalg.svd(W, full_matrices=False)
        W = (U * lengths.clip(0.1)) @ Vt
    return np.asarray(W / np.linalg.norm(W, axis=0))


def improve_atoms(loss: CodeLoss, W: Array, penalty: Penalty, error: float, full: bool) -> Array:
    """Lower the objective: to well within `error` if the batch was `full`, otherwise roughly."""
    if penalty.regularizer is None:
        dtype = np.float32 if error > 1e-6 * abs(loss(W)[0]) else np.float64
        # The atoms wait for each other, and each is too little work for a GPU.
        return beside(_unit_atoms(loss.moved(to_host), to_host(W), dtype), W)
    return _penalised_atoms(loss, W, penalty, error, full)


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
    assert penalty.regularizer is not None
    count = W.shape[1]
    unit = penalty.regularizer._scale_free
    inverse = beside(np.linalg.inv(to_host(codes.squares) + penalty.bend(count) * np.eye(count)), W)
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
    return moved / namespace(W).linalg.norm(moved, axis=0) if unit else moved


def _on_unit_atoms(loss: CodeLoss) -> Objective:
    """Return the loss of the normalised atoms."""

    def normalised(W: Array) -> tuple[float, Array]:
        lengths = namespace(W).linalg.norm(W, axis=0)
        atoms = W / lengths
        value, gradient = loss(atoms)
        return value, (gradient - atoms * (atoms * gradient).sum(axis=0)) / lengths

    return normalised
