"""What a fitted model gives a verifier: its witness, and the problem that it should solve."""

from dataclasses import fields, is_dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._blocks import spaced_rows
from .._estimator import Claim, EncodedRows, Witness
from .._inputs import check_targets
from .._operators import FittedKernel, FixedKernel, Mixture, RowCache, UserFunction
from .._optim import BallDual
from .._typing import Array, Matrix
from ._problem import SVMProblem
from ._search import WeightSearch

_AGREEMENT = 1e-6  # of parameters that another machine has taken from the same rows
_COMPARED_ROWS = 16  # on which two functions must agree
_LATE_BALL_TOL = 1e-8
_SAME_DATA = "Pass the X, y and sample_weight of the fit, in the same order."


class FittedSVM(NamedTuple):
    """The attributes of a fitted model that a claim is made from."""

    C: float
    norm: float | None  # p, if the weights' p-norm takes the place of the squared radius
    kernel: FittedKernel
    weights: Array
    jitter: Array
    support: Array
    support_vectors: Matrix
    n_support: Array
    dual_coef: Array
    intercept: Array
    witness: Witness | None


def witness_of(search: WeightSearch, training: SVMProblem) -> Witness:
    """Return the dual variables that prove a finished search's two bounds."""
    found = search.cuts.witness
    duals = training.targets.coefficients(search.objective.losses, found.u)
    ball = search.best.radius.ball
    return _witness(training, duals, found.beta, None if ball is None else ball.beta)


def check_same_input(model: object, other: object) -> None:
    """Require two models to have read the same columns and classes."""
    for name in ("classes_", "n_features_in_", "feature_names_in_"):
        if not np.array_equal(getattr(model, name, []), getattr(other, name, [])):
            raise _refuse(f"its {name} would be different")


def claim_of(model: FittedSVM, training: SVMProblem, y: Any) -> Claim:
    """Return the problem that a model's parameters pose on this data, with its solution."""
    data = training.data
    targets = training.targets
    kernels, weights = _claimed_kernels(model.kernel, model.weights, training)
    support = _places_of(model.support, training)
    _check_support(model.support_vectors, data.domain.rows_at(data.X, model.support))
    strata = np.arange(len(model.n_support)).repeat(model.n_support)
    if not np.array_equal(strata, targets.strata[support]):
        raise _refuse("its support vectors have other classes")
    coefficients = np.zeros((len(model.dual_coef), len(training.rows)))
    coefficients[:, support] = model.dual_coef

    witness = model.witness or _late_witness(model.norm, training, weights, coefficients)
    _places_of(witness.rows, training)
    return Claim(
        X=data.X,
        rows=training.rows,
        data=targets.claimed(check_targets(y, len(data))[training.rows]),
        costs=model.C * targets.weights,
        kernels=kernels,
        names=data.names,
        jitter=model.jitter,
        norm=model.norm,
        weights=weights,
        coefficients=coefficients,
        intercepts=model.intercept,
        witness=witness,
        spare_bytes=training.budget,
        is_encoded=isinstance(data, EncodedRows),
    )


def _late_witness(
    norm: float | None, training: SVMProblem, weights: Array, coefficients: Array
) -> Witness:
    """Return a witness for a classifier that was saved without: its own α, and a new ball."""
    if norm is not None:
        return _witness(training, coefficients, None, None)
    stack = training.gram_stack(training.kernels)
    gram = RowCache(stack, weights, stack.spare_bytes)
    size = float(weights @ stack.squared_diameters())
    ball = BallDual(gram, size, np.full(len(stack), np.inf)).solve(_LATE_BALL_TOL)
    return _witness(training, coefficients, ball.beta, ball.beta)


def _witness(
    training: SVMProblem, duals: Array, beta: Array | None, center: Array | None
) -> Witness:
    """Keep the rows on which some variable is not zero. Without a ball, β may be empty or None."""
    if beta is None or center is None:
        beta = center = np.zeros(len(training.rows))
    used = duals.any(axis=0) | (beta != 0) | (center != 0)
    used[0] = True  # so that no array is empty
    return Witness(training.rows[used], duals[:, used], beta[used], center[used])


def _refuse(difference: str) -> ValueError:
    """Return the error for a model that does not belong to the data or to its own parameters."""
    return ValueError(
        f"This model was changed, or fitted to other data: {difference}. {_SAME_DATA}"
    )


def _places_of(positions: Array, training: SVMProblem) -> Array:
    """Return where some positions in X are among the distinct training rows."""
    order = np.argsort(training.rows)
    places = order[np.searchsorted(training.rows[order], positions).clip(max=len(order) - 1)]
    if not np.array_equal(training.rows[places], positions) or len(set(places)) < len(places):
        raise _refuse("its rows are not among the distinct training rows")
    return np.asarray(places)


def _check_support(kept: Matrix, given: Matrix) -> None:
    """Require a model's support vectors to be the `given` rows of X."""
    if kept.shape != given.shape:
        same = False
    elif kept.ndim == 1:  # other objects than strings have no cheap equality
        same = all(a == b for a, b in zip(kept, given, strict=True) if isinstance(a, str))
    else:
        same = not (sparse.csr_array(kept) != sparse.csr_array(given)).nnz
    if not same:
        raise _refuse("its support vectors are not the rows support_ of X")


def _claimed_kernels(
    fitted: Any, weights: Array, training: SVMProblem
) -> tuple[list[FixedKernel] | None, Array]:
    """Return the problem's kernels and the model's weights, given its `kernel_` and `weights_`.

    The model holds only the kernels that it uses. Those stand in for the problem's own.
    """
    if len(weights) != len(training.data.names):
        raise _refuse("it has another number of kernels")
    kernels = None
    used = np.flatnonzero(weights)
    if isinstance(fitted, Mixture):
        kernels = list(training.kernels)
        if not _agree([kernels[j] for j in used], fitted._kernels, training):
            raise _refuse("its kernels are not those that its parameters give on X")
        for j, kernel in zip(used, fitted._kernels, strict=True):
            kernels[j] = kernel
        own = np.bincount(used, fitted._weights, len(weights))
    else:
        own = fitted.weights
    if not (own.min() >= 0 and np.allclose(own / own.max(), weights / weights.max(), atol=0)):
        raise _refuse("its weights_ are not those of its kernel_")
    return kernels, own


def _agree(a: Any, b: Any, training: SVMProblem) -> bool:
    if isinstance(a, UserFunction) and isinstance(b, UserFunction):
        return _agree(_some_values(a, training), _some_values(b, training), training)
    if is_dataclass(a) and type(a) is type(b):
        names = [field.name for field in fields(a)]
        return all(_agree(getattr(a, name), getattr(b, name), training) for name in names)
    if is_dataclass(a) or is_dataclass(b):
        return False
    if a is None or b is None:
        return a is b
    if isinstance(a, list | tuple) and not isinstance(a[0], Real):
        return len(a) == len(b) and all(_agree(*pair, training) for pair in zip(a, b, strict=True))
    return np.shape(a) == np.shape(b) and np.allclose(
        a, b, _AGREEMENT, _AGREEMENT * np.abs(a).max()
    )


def _some_values(function: UserFunction, training: SVMProblem) -> Array:
    X = training.data.X[training.rows[spaced_rows(len(training.rows), _COMPARED_ROWS)]]
    evaluator = function.evaluator(X, training.backend.host)
    rows = evaluator.prepare(X)
    return evaluator.tile(rows, rows)
