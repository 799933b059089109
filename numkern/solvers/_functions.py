"""The public face of the solvers: checks of the arrays, and results without internal types."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_array

from .._checks import (
    check_axes,
    check_integer,
    check_number,
    check_signs,
    check_square,
    check_weights,
)
from .._definite import check_semidefinite
from .._history import History, warn_unconverged
from .._operators import GramStack, RowCache
from .._optim import BallDual, Lasso, Penalty, SVMDual, ball_caps, margin_loss
from .._typing import Array
from ..backends import Backend, get_backend
from ..regularizers import _as_regularizer, _Bregman

# ADMM's changes are relative to the objective, or to this share of its start if it nears zero.
_SMALL_OBJECTIVE = 1e-6


@dataclass(frozen=True)
class SVMResult:
    """The decision function is ``K(x, rows) @ dual_coef + intercept``; `objective` is primal."""

    dual_coef: Array
    intercept: float
    objective: float
    duality_gap: float


@dataclass(frozen=True)
class BallResult:
    """The centre is Σ dual_coef[i]·φ(x_i); `objective` is β·diag K − βᵀKβ for those weights."""

    dual_coef: Array
    radius: float
    objective: float


@dataclass(frozen=True)
class ADMMResult:
    """The minimiser W, its objective, and the "objective" and "residual" of each iteration."""

    W: Array
    objective: float
    history: dict[str, Array]


def gram_lasso(gram: Any, correlations: Any, alpha: float, *, n_jobs: int | None = None) -> Array:
    """Minimise ½aᵀGa − aᵀh + alpha·‖a‖₁ exactly, for each row h of `correlations`.

    Parameters
    ----------
    gram : array of shape (atoms, atoms)
        G, symmetric and positive semi-definite. It may be singular.
    correlations : array of shape (samples, atoms) or (atoms,)
        Inner products of the samples with the atoms.
    alpha : float
    n_jobs : int, optional
        Threads; all cores by default.

    Returns
    -------
    ndarray
        The codes, shaped like `correlations`.
    """
    gram = check_square("gram", gram)
    alpha = check_number("alpha", alpha, zero=True)
    check_axes("correlations", correlations, [1, 2], f"of shape (samples, {len(gram)})")
    with get_backend(n_jobs=n_jobs) as backend:
        H = check_array(correlations, ensure_2d=False, input_name="correlations")
        if H.shape[-1] != len(gram):
            raise ValueError(f"correlations must have shape (samples, {len(gram)}), got {H.shape}.")
        check_semidefinite("gram", gram)
        return Lasso(alpha).encode((gram + gram.T) / 2, np.atleast_2d(H), backend).reshape(H.shape)


def solve_svm(
    gram: Any,
    y: Any,
    C: float = 1.0,
    *,
    loss: str = "hinge",
    sample_weight: Any = None,
    tol: float = 1e-6,
    n_jobs: int | None = None,
) -> SVMResult:
    """Minimise ½‖w‖² + C Σ weight_i·loss_i, to a relative duality gap of `tol`.

    Parameters
    ----------
    gram : array of shape (rows, rows)
        The kernel matrix.
    y : array of shape (rows,)
        −1 and 1.
    C, loss, sample_weight, tol, n_jobs
        As for `RadiusMarginClassifier`, but the kernel is used at the scale given.
    """
    loss_class = margin_loss(loss)
    gram = check_square("gram", gram)
    tol = check_number("tol", tol)
    costs = check_number("C", C) * check_weights(sample_weight, len(gram))
    kept, signs = check_signs(y, costs)
    with get_backend(n_jobs=n_jobs) as backend:
        operator, squared_diameter = _operator(gram, kept, backend)
        dual = SVMDual(
            operator, squared_diameter, 1.0, loss_class.classifying(kept, signs, costs[kept])
        )
        svm = dual.solve(tol)
    if not svm.converged:
        warn_unconverged("The SVM", f"its gap is {svm.gap:.2g}", "Lower C or raise tol.")
    dual_coef = np.bincount(kept, svm.u, len(gram))
    return SVMResult(dual_coef, svm.intercept, svm.primal, max(svm.gap, 0.0))


def solve_ball(
    gram: Any,
    nu: float = 0.0,
    *,
    sample_weight: Any = None,
    tol: float = 1e-8,
    n_jobs: int | None = None,
) -> BallResult:
    """Find the smallest enclosing ball, to a relative duality gap of `tol`.

    Parameters
    ----------
    gram : array of shape (rows, rows)
        The kernel matrix.
    nu, sample_weight, tol, n_jobs
        As for `EnclosingBall`, but by default the ball is hard.
    """
    gram = check_square("gram", gram)
    tol = check_number("tol", tol)
    weights = check_weights(sample_weight, len(gram))
    kept = np.flatnonzero(weights)
    caps = ball_caps(weights[kept], check_number("nu", nu, zero=True, most=1))
    with get_backend(n_jobs=n_jobs) as backend:
        ball = BallDual(*_operator(gram, kept, backend), caps).solve(tol)
    if not ball.converged:
        warn_unconverged("The enclosing ball", f"its gap is above tol={tol:g}", "Raise tol.")
    return BallResult(np.bincount(kept, ball.beta, len(gram)), ball.squared_radius**0.5, ball.dual)


def solve_admm(
    loss: Callable[[Array], tuple[float, Array]],
    W: Any,
    regularizer: Any = "logdet",
    strength: float = 1.0,
    *,
    tol: float = 1e-8,
    max_iter: int = 1000,
) -> ADMMResult:
    """Minimise loss(W) + strength·D(WᵀW) by the ADMM of Xie et al.

    Parameters
    ----------
    loss : callable
        Returns the value and the gradient at W.
    W : array of shape (dimensions, functions)
        The start. Its columns must be independent for the log-det divergence.
    regularizer : {"logdet", "von_neumann", "frobenius"} or instance, default="logdet"
    strength : float, default=1.0
    tol : float, default=1e-8
        Bounds the objective's relative change over five iterations, and the squared relative
        violation of the constraints.
    max_iter : int, default=1000
    """
    check_axes("W", W, [2], "a matrix with a column for each function")
    W = check_array(W, dtype=np.float64, input_name="W")
    penalty = Penalty(_as_regularizer(regularizer), check_number("strength", strength), "admm")
    if not isinstance(penalty.regularizer, _Bregman):
        raise ValueError("regularizer must be 'frobenius', 'logdet' or 'von_neumann' for ADMM.")
    start = penalty.add_to(loss)(W)[0] if np.shape(loss(W)[1]) == W.shape else np.nan
    if not np.isfinite(start):
        raise ValueError(
            "The objective must be finite at W, and its gradient shaped like W. Check loss, and "
            "start from independent columns."
        )
    tol = check_number("tol", tol)
    max_iter = check_integer("max_iter", max_iter)
    history = History()
    floor = _SMALL_OBJECTIVE * abs(start)
    W, converged = penalty.minimize(loss, W, lambda g: g, tol, max_iter, history, floor)
    if not converged:
        warn_unconverged("ADMM", f"it was still moving at max_iter={max_iter}")
    return ADMMResult(W, history.last("objective"), history.arrays())


def _operator(gram: Array, kept: Array, backend: Backend) -> tuple[RowCache, float]:
    """Return the operator for the `kept` rows, and their squared diameter."""
    stack = GramStack.precomputed(gram[:, :, None], ["gram"], kept, backend, backend.budget)
    squared_diameter = float(stack.squared_diameters()[0] or gram.max() or 1)
    return RowCache(stack, np.ones(1), stack.spare_bytes), squared_diameter
