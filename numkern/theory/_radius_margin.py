"""The radius-margin objective of Gai et al. on given matrices, by the classifier's own solvers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_array

from .._checks import LARGEST_COST, check_number, check_signs, check_weights
from .._history import warn_unconverged
from .._mkl import RadiusObjective, lower_bound
from .._operators import GramStack
from .._optim import MarginLoss, margin_loss
from .._typing import Array
from ..backends import Backend, get_backend

_FEASIBLE = 1e-9  # the relative violation of a constraint that is put down to rounding


def radius_margin_objective(
    grams: Any,
    y: Any,
    weights: Any,
    C: float = 10.0,
    *,
    loss: str = "hinge",
    sample_weight: Any = None,
    tol: float = 1e-8,
) -> float:
    """Return g(θ), the minimum of ½r²‖w‖² + Σ C_i·loss_i for the kernel Σ θ_j K_j.

    r is the radius of the smallest ball that holds the rows. A two-class `RadiusMarginClassifier`
    meets the hypotheses, and g at its ``weights_`` is within ``duality_gap_`` of ``objective_``.

    Parameters
    ----------
    grams : array of shape (rows, rows, kernels), or (rows, rows) for one kernel
        Each K_j must be symmetric and positive semi-definite.
    y : array of shape (rows,)
        −1 and 1.
    weights : array of shape (kernels,)
        θ ≥ 0, at any scale. The weighted sum must not be constant.
    C, loss, sample_weight
        As for `RadiusMarginClassifier`.
    tol : float, default=1e-8
        The relative duality gap of the ball and of the SVM.

    Returns
    -------
    float
    """
    return _Problem.checked(grams, y, C, loss, sample_weight).solve(weights, tol)[0]


def radius_margin_gradient(
    grams: Any,
    y: Any,
    weights: Any,
    C: float = 10.0,
    *,
    loss: str = "hinge",
    sample_weight: Any = None,
    tol: float = 1e-8,
) -> Array:
    """Return ∇g(θ), by Theorem 1 of Gai et al.

    With the SVM's dual solution u = α∘y, the ball's β, q_j = uᵀK_j u and
    v_j = β·diag K_j − βᵀK_j β, entry j is (θ·q)·v_j / (2r⁴) − q_j / (2r²).

    Parameters
    ----------
    grams, y, weights, C, loss, sample_weight, tol
        As for `radius_margin_objective`.

    Returns
    -------
    ndarray of shape (kernels,)

    Notes
    -----
    The theorem needs α and β to be unique, as they are where Σ θ_j K_j is positive definite: for
    a model fitted on distinct rows, wherever an RBF kernel has positive weight. This is not
    checked, because a singular sum often has unique solutions too. Where they are not unique g may
    have a kink; the result is then the formula at one solution, and can have the wrong sign.
    """
    return _Problem.checked(grams, y, C, loss, sample_weight).solve(weights, tol)[1]


def radius_margin_lower_bound(
    grams: Any,
    y: Any,
    alpha: Any,
    beta: Any,
    C: float = 10.0,
    *,
    loss: str = "hinge",
    sample_weight: Any = None,
) -> float:
    """Return a lower bound on g(θ) for all θ ≥ 0, from any feasible dual point.

    It is at least Σα − ½·max q_j / v_j, less Σ α_i² / (4C_i) for the squared hinge, with q and v as
    in `radius_margin_gradient`. It is tighter where some v_j is small, and finite where one is 0.
    A fitted `RadiusMarginClassifier` meets the hypotheses: its ``duality_gap_`` comes from this
    bound, applied to combinations of its solves.

    Parameters
    ----------
    grams, y, C, loss, sample_weight
        As for `radius_margin_objective`.
    alpha : array of shape (rows,)
        α ≥ 0 with Σ α_i y_i = 0 and, for the hinge, α_i ≤ C_i.
    beta : array of shape (rows,)
        β ≥ 0 with Σβ = 1. Both α and β must be 0 on rows of zero weight.

    Returns
    -------
    float
    """
    problem = _Problem.checked(grams, y, C, loss, sample_weight)
    alpha = problem.dual("alpha", alpha)
    beta = problem.dual("beta", beta)
    u = alpha * problem.loss.signs
    if abs(u.sum()) > _FEASIBLE * alpha.sum():
        raise ValueError(f"alpha must sum to the same in both classes; they differ by {u.sum():g}.")
    if (alpha > problem.loss.caps * (1 + _FEASIBLE)).any():
        raise ValueError("alpha must be at most C·sample_weight for the hinge loss.")
    if abs(beta.sum() - 1) > _FEASIBLE:
        raise ValueError(f"beta must sum to 1, got {beta.sum():.12g}.")
    with get_backend() as backend:
        objective = problem.on(backend)
        stack = objective.stack
        everyone = np.arange(len(u))
        beta = beta / beta.sum()
        q = stack.products(everyone, u) @ u
        v = (stack.diag - stack.products(everyone, beta)) @ beta
    q, v = (objective.scales * x[objective.varying].clip(0) for x in (q, v))
    return lower_bound(problem.loss.dual_term(u), q, v)


@dataclass(frozen=True)
class _Problem:
    """Checked arguments. The `loss` is on the `kept` rows, those of positive weight."""

    grams: Array
    kept: Array
    loss: MarginLoss

    @classmethod
    def checked(cls, grams: Any, y: Any, C: float, loss: str, sample_weight: Any) -> "_Problem":
        loss_class = margin_loss(loss)
        grams = check_array(grams, dtype=np.float64, allow_nd=True, input_name="grams")
        grams = np.atleast_3d(grams)
        if grams.ndim != 3 or grams.shape[0] != grams.shape[1] or not grams.size:
            raise ValueError(
                f"grams must have shape (rows, rows, kernels), got {grams.shape}. Use "
                "np.stack(matrices, axis=-1)."
            )
        costs = check_number("C", C, most=LARGEST_COST) * check_weights(sample_weight, len(grams))
        kept, signs = check_signs(y, costs)
        return cls(grams, kept, loss_class.classifying(np.arange(len(kept)), signs, costs[kept]))

    def on(self, backend: Backend) -> RadiusObjective:
        """Return the objective, to be used while `backend` is open."""
        names = [f"grams[:, :, {j}]" for j in range(self.grams.shape[2])]
        stack = GramStack.precomputed(self.grams, names, self.kept, backend, backend.budget)
        return RadiusObjective(stack, [self.loss])

    def solve(self, weights: Any, tol: float) -> tuple[float, Array]:
        """Return g and its gradient."""
        weights = _non_negative("weights", weights, self.grams.shape[2])
        with get_backend() as backend:
            objective = self.on(backend)
            theta = weights[objective.varying] / objective.scales
            if not theta.any():
                raise ValueError("weights must be positive for some kernel that is not constant.")
            point = objective.evaluate(theta, None, check_number("tol", tol))
        if not point.converged:
            warn_unconverged("The ball or the SVM", f"tol={tol:g} was not met", "Raise tol.")
        gradient = np.zeros(len(weights))
        gradient[objective.varying] = point.gradient / objective.scales
        return point.value, gradient

    def dual(self, name: str, values: Any) -> Array:
        """Return a dual vector's entries for the kept rows."""
        vector = _non_negative(name, values, len(self.grams))
        if np.delete(vector, self.kept).any():
            raise ValueError(f"{name} must be 0 where sample_weight is.")
        return np.asarray(vector[self.kept])


def _non_negative(name: str, values: Any, size: int) -> Array:
    if np.shape(values) != (size,):
        raise ValueError(f"{name} must have shape ({size},), got {np.shape(values)}.")
    vector: Array = check_array(values, ensure_2d=False, dtype=np.float64, input_name=name)
    if vector.min() < 0:
        raise ValueError(f"{name} must not be negative.")
    return vector
