"""The dictionary step: improving the atoms, the columns of W, at fixed codes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._history import History
from .._optim import Objective, Penalty, inner
from .._typing import TINY, Array
from ..backends import namespace, to_device_of, to_host
from ..regularizers import LogDet

_LEAST_SINGULAR_VALUE = 0.1  # of a start of unit atoms, which keeps a divergence finite and calm
_FINEST_SINGLE = 1e-6  # a smaller error, relative to the loss, needs float64
_NO_DIRECTION = 1e-30  # the squared length of an unused atom's update, in float32
_DETERMINED = 1e-8  # an eigenvalue above this share of the largest keeps half of its digits
# Iterations of a penalised step: after a pass over all rows, and after a batch.
_FULL_STEPS = 200
_ROUGH_STEPS = 5
_ERROR_SHARE = 0.3  # of the outer loop's tolerance, that a penalised step may use up
_FLOOR_FACTOR = 10  # over the starting objective, which the step will then not exceed in size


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
    W = W / np.linalg.norm(W, axis=0).clip(TINY**0.5)
    W[:, ~W.any(axis=0)] = random.normal(size=(len(W), 1))
    if apart:
        U, lengths, Vt = np.linalg.svd(W, full_matrices=False)
        W = (U * lengths.clip(_LEAST_SINGULAR_VALUE)) @ Vt
    return np.asarray(W / np.linalg.norm(W, axis=0))


def improve_atoms(loss: CodeLoss, W: Array, penalty: Penalty, error: float, full: bool) -> Array:
    """Lower the objective: to well within `error` if the batch was `full`, otherwise roughly."""
    if penalty.regularizer is None:
        dtype = np.float32 if error > _FINEST_SINGLE * abs(loss(W)[0]) else np.float64
        # The atoms wait for each other, and each is too little work for a GPU.
        return to_device_of(_unit_atoms(loss.moved(to_host), to_host(W), dtype), W)
    if isinstance(penalty.regularizer, LogDet) and penalty.solver != "admm":
        best = _logdet_atoms(loss, penalty.strength)
        if best is not None:
            return best
    return _penalised_atoms(loss, W, penalty, error, full)


def carried_on(W: Array, move: Array, penalty: Penalty) -> Array:
    """Return the atoms after a further move, at unit norm unless the penalty sets their scale."""
    W = W + move
    if penalty.regularizer is None or penalty.regularizer._scale_free:
        W /= namespace(W).linalg.norm(W, axis=0)
    return W


def _unit_atoms(loss: CodeLoss, W: Array, dtype: type) -> Array:
    """Minimise over each atom in turn, at unit norm."""
    unit = loss.squares.diagonal().max() or 1.0
    atoms: Array = np.ascontiguousarray(W.T, dtype)
    targets: Array = np.ascontiguousarray(loss.products.T / unit, dtype)
    others = ((loss.squares - np.diag(loss.squares.diagonal())) / unit).astype(dtype)
    for j in range(len(atoms)):
        atom = targets[j] - others[j] @ atoms
        squared = atom @ atom
        if squared > _NO_DIRECTION:
            atoms[j] = atom / np.sqrt(squared)
    W = atoms.T.astype(np.float64, order="C")
    return np.asarray(W / np.linalg.norm(W, axis=0))


def _logdet_atoms(loss: CodeLoss, strength: float) -> Array | None:
    """Return the global minimum under log-det, or None if the loss leaves some atom undetermined.

    For RRᵀ = (squares + 2·strength·I)⁻¹, W = VRᵀ and B = products·R, the objective is
    ½‖V‖² − ⟨V, B⟩ − strength·log det VᵀV, but for a constant. So V has the singular vectors of B,
    and each of its singular values solves a quadratic.
    """
    squares = to_host(loss.squares)
    try:
        R = np.linalg.inv(np.linalg.cholesky(squares + 2 * strength * np.eye(len(squares)))).T
    except np.linalg.LinAlgError:  # the strength is lost in the rounding of the squares
        return None
    B = loss.products @ to_device_of(R, loss.products)
    values, vectors = np.linalg.eigh(to_host(B.T @ B))
    if not values[0] > _DETERMINED * values[-1]:
        return None
    stretches = (1 + np.sqrt(1 + 8 * strength / values)) / 2
    return B @ to_device_of((vectors * stretches) @ (R @ vectors).T, B)


def _penalised_atoms(
    codes: CodeLoss, W: Array, penalty: Penalty, error: float, full: bool
) -> Array:
    assert penalty.regularizer is not None
    count = W.shape[1]
    unit = penalty.regularizer._scale_free
    hessian = to_host(codes.squares) + penalty.curvature(count) * np.eye(count)
    inverse = to_device_of(np.linalg.inv(hessian), W)
    loss = _on_unit_atoms(codes) if unit else codes
    # The loss lacks its constant, so the floor turns the tolerance into an absolute one.
    objective = penalty.add_to(loss)
    before = objective(W)[0]
    floor = _FLOOR_FACTOR * abs(before - penalty.least) + error
    steps = _FULL_STEPS if full else _ROUGH_STEPS
    tol = _ERROR_SHARE * error / floor
    moved, _ = penalty.minimize(loss, W, lambda g: g @ inverse, tol, steps, History(), floor)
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
