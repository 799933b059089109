"""The public face of the solvers: checks of the arrays, and results without internal types."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_array

from .._checks import (
    check_choice,
    check_integer,
    check_number,
    check_semidefinite,
    check_signs,
    check_square,
    check_weights,
)
from .._history import History, warn_unconverged
from .._typing import Array
from ..backends import Backend, get_backend
from ..kernels._gram import GramStack, RowCache
from ..regularizers import _as_regularizer, _Bregman
from ._ball import ball_caps, fit_ball
from ._lasso import solve_lasso
from ._near_orthogonal import Penalty
from ._svm import fit_machine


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
    with get_backend(n_jobs=n_jobs) as backend:
        H = check_array(correlations, ensure_2d=False, input_name="correlations")
        if H.shape[-1] != len(gram):
            raise ValueError(f"correlations must have shape (samples, {len(gram)}), got {H.shape}.")
        check_semidefinite("gram", gram)
        return solve_lasso((gram + gram.T) / 2, np.atleast_2d(H), alpha, backend).reshape(H.shape)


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
    check_choice("loss", loss, ("hinge", "squared_hinge"))
    gram = check_square("gram", gram)
    tol = check_number("tol", tol)
    costs = check_number("C", C) * check_weights(sample_weight, len(gram))
    kept, signs = check_signs(y, costs)
    with get_backend(n_jobs=n_jobs) as backend:
        rows, spread = _rows_of(gram, kept, backend)
        start = np.zeros(len(kept))
        machine = fit_machine(rows, spread, 1.0, signs, costs[kept], loss != "hinge", start, tol)
    if not machine.converged:
        warn_unconverged("The SVM", f"its gap is {machine.gap:.2g}", "Lower C or raise tol.")
    dual_coef = np.bincount(kept, machine.u, len(gram))
    return SVMResult(dual_coef, machine.intercept, machine.primal, max(machine.gap, 0.0))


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
        ball = fit_ball(*_rows_of(gram, kept, backend), caps, None, tol)
    if not ball.converged:
        warn_unconverged("The enclosing ball", f"its gap is above tol={tol:g}", "Raise tol.")
    return BallResult(
        np.bincount(kept, ball.beta, len(gram)), ball.boundary(caps) ** 0.5, ball.dual
    )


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
    W = check_array(W, dtype=np.float64, input_name="W")
    penalty = Penalty(_as_regularizer(regularizer), check_number("strength", strength), "admm")
    if not isinstance(penalty.regularizer, _Bregman):
        raise ValueError("regularizer must be 'frobenius', 'logdet' or 'von_neumann' for ADMM.")
    if np.shape(loss(W)[1]) != W.shape or not np.isfinite(start := penalty.add_to(loss)(W)[0]):
        raise ValueError(
            "The objective must be finite at W, and its gradient shaped like W. Check loss, and "
            "start from independent columns."
        )
    tol = check_number("tol", tol)
    max_iter = check_integer("max_iter", max_iter)
    history = History()
    W, converged = penalty.minimize(loss, W, lambda g: g, tol, max_iter, history, 1e-6 * abs(start))
    if not converged:
        warn_unconverged("ADMM", f"it was still moving at max_iter={max_iter}")
    return ADMMResult(W, float(history.arrays()["objective"][-1]), history.arrays())


def _rows_of(gram: Array, kept: Array, backend: Backend) -> tuple[RowCache, float]:
    """Return the operator for the `kept` rows, and the kernel's spread over them."""
    stack = GramStack.precomputed(gram[:, :, None], ["gram"], kept, backend, backend.budget)
    return RowCache(stack, np.ones(1), stack.spare), float(stack.spreads()[0] or gram.max() or 1)
