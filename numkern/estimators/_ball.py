"""The enclosing ball as an outlier detector."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from .._blocks import spread_rows
from .._checks import check_number, check_weights
from .._history import warn_unconverged
from .._memory import reserve
from .._typing import Array, Matrix
from ..backends import Backend, to_host
from ..kernels import RBF
from ..kernels._families import as_kernel
from ..kernels._gram import GramStack, RowCache, least_cache
from ..kernels._mixture import Mixture
from ..kernels._sources import row_floats
from ..solvers._ball import ball_caps, fit_ball
from ._base import KernelEstimator, check_finite
from ._lazy import blockwise
from ._rows import distinct_rows


class EnclosingBall(OutlierMixin, KernelEstimator):
    """The smallest ball in feature space around the rows, as an outlier detector (SVDD).

    It maximises β·diag K − βᵀKβ over Σβ = 1 and 0 ≤ β_i ≤ w_i / (nu·Σw). The centre is
    Σ β_i φ(x_i), and the radius reaches the farthest row that is not at its bound.

    Parameters
    ----------
    kernel : kernel or function, optional
        By default ``RBF("median")``.
    nu : float in [0, 1], default=0.05
        The largest share of the training weight left outside. 0 is the hard ball.
    tol : float, default=1e-6
        The relative duality gap at which to stop.
    max_iter : int, default=10000
        The most working sets to solve.
    device, memory_limit, n_jobs, verbose
        As for `RadiusMarginClassifier`.

    Attributes
    ----------
    radius_ : float
    offset_ : float
        −radius², widened by rounding error so that rows on the boundary are inliers.
    support_, support_vectors_ : ndarray
        The rows with β > 0. Repeated rows are merged into the first of them.
    dual_coef_ : ndarray of shape (1, n_support)
        Their β.
    kernel_ : callable
        The kernel with its parameters fixed.
    objective_ : float
    n_iter_ : int
    history_ : dict of ndarray
        "objective" and a bound on its relative "gap", at the start and after each working set.
    """

    def __init__(
        self,
        kernel: Any = None,
        *,
        nu: float = 0.05,
        tol: float = 1e-6,
        max_iter: int = 10_000,
        device: str = "cpu",
        memory_limit: float | str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.kernel = kernel
        self.nu = nu
        self.tol = tol
        self.max_iter = max_iter
        self.device = device
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the ball around the rows of X; y is ignored."""
        check_number("nu", self.nu, zero=True, most=1)
        kernel = RBF("median") if self.kernel is None else as_kernel(self.kernel, "kernel")
        with self._fitting() as (backend, history):
            X = self._check_data(X)
            weights = check_weights(to_host(sample_weight), X.shape[0])
            n = X.shape[0]
            # Sorting takes five copies of the rows, which is more than the kernel keeps of them.
            needed = 8 * n * (5 * row_floats(X) + 32) + least_cache(n)
            budget = reserve(backend.budget, needed, f"A ball around {n} rows")
            rows, weights = distinct_rows(X, np.zeros(len(weights), int), weights)
            terms = [kernel._term(self._sample(X[rows], backend, weights))]
            stack = GramStack.of(terms, [kernel._label()], X[rows], backend, budget)
            gram = RowCache(stack, np.ones(1), stack.spare)
            caps = ball_caps(weights, self.nu)
            ball = fit_ball(gram, stack.spreads()[0], caps, None, self.tol, self.max_iter, history)
            if not ball.converged:
                warn_unconverged("The enclosing ball", f"its gap is above tol={self.tol:g}")

            support = np.flatnonzero(ball.beta)
            support = support[np.argsort(rows[support])]
            self.kernel_ = Mixture(terms, np.ones(1), X.shape[1])
            self.support_ = rows[support]
            self.support_vectors_ = X[rows[support]]
            self.dual_coef_ = ball.beta[None, support]
            self.objective_ = ball.dual
            self.radius_ = ball.boundary(caps) ** 0.5
            self._center_norm = float(ball.beta @ gram.diag) - ball.dual
            # Prediction rounds otherwise than the solver. A few rows show by how much.
            some = support[spread_rows(len(support), 64)]
            error = np.abs(self._distances(X[rows[some]], backend) - ball.distances[some]).max()
            slack = 1e-11 * self.radius_**2 + max(1e-14 * abs(self._center_norm), 4 * float(error))
            self.offset_ = -(self.radius_**2 + slack)
        return self

    @blockwise
    def score_samples(self, X: Any) -> Array:
        """Return minus the squared distance of each row from the centre."""
        X = self._check_new(X)
        with self._backend() as backend:
            return -self._distances(X, backend)

    @blockwise
    def decision_function(self, X: Any) -> Array:
        """Return radius² − distance², which is negative for outliers."""
        return np.asarray(self.score_samples(X) - self.offset_)

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return 1 for inliers and −1 for outliers."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def _distances(self, X: Matrix, backend: Backend) -> Array:
        cross = self.kernel_._against(self.support_vectors_, backend)
        beta = backend.put(self.dual_coef_[0])
        inner = cross.map(lambda K: K @ beta, X)
        return np.maximum(check_finite(cross.diag(X) - 2 * inner + self._center_norm), 0)
