"""The enclosing ball as an outlier detector."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from .._blocks import spaced_rows
from .._checks import check_number, check_weights
from .._digests import matrix_digests
from .._estimator import (
    EncodedRows,
    EvaluatedRows,
    SupportEstimator,
    TrainingRows,
    blockwise,
    check_finite,
    far_rows_of_stack,
    is_raw_table,
    reserve_with_threads,
)
from .._history import History, warn_unconverged
from .._holdout import Copies, check_groups, new_value_quantile
from .._memory import FLOAT
from .._operators import RowCache
from .._optim import Ball, BallDual, ball_caps
from .._state import ESTIMATORS, Record
from .._typing import Array, Matrix
from ..backends import Backend, to_host
from ..kernels import Kernel
from ._automatic import NeighbourhoodRBF, held_out_affinities

# Rows on the boundary must be inliers, although prediction rounds otherwise than the solver. So
# the boundary is widened by a share of the squared radius, and by the larger of a share of the
# centre's squared norm and a multiple of the differences seen on some support rows.
_RADIUS_ROUNDING = 1e-11
_CENTER_ROUNDING = 1e-14
_SAFETY = 4
_ROW_VECTORS = 48  # with an entry for each row: the solver's, and the fewest cached rows
_COMPARED_ROWS = 64
_COPY = 1 - 1e-4  # the kernel within a hundredth of its width
# An automatic threshold stays this far above the score of a row at infinity, which is an outlier.
_SCORE_ROUNDING = 1e-14
# A far row that pulls the centre by this many usual distances has pulled it out of the other rows.
_LARGEST_PULL = 2.0


@ESTIMATORS.tagged("enclosing_ball")
class EnclosingBall(OutlierMixin, SupportEstimator):
    """The smallest ball in feature space around the rows, as an outlier detector (SVDD).

    It maximises β·diag K − βᵀKβ over Σβ = 1 and 0 ≤ β_i ≤ w_i / (nu·Σw). The centre is
    Σ β_i φ(x_i), and the radius reaches the farthest row that is not at its bound.

    Parameters
    ----------
    kernel : "auto", kernel, function or "precomputed", default="auto"
        "auto" takes a raw table, which is encoded and scaled. Its kernel is an RBF as narrow as the
        rows' neighbourhoods, and its threshold comes from five held-out folds. A kernel that you
        give reads X as it is. With "precomputed", X has shape (rows, training rows), and the
        methods take k(x, x) of its rows as `diag`. They do without it if the training diagonal is
        constant, which they then assume of new rows too.
    nu : float in [0, 1], default=0.05
        The largest share of the training weight left outside. 0 is the hard ball. With "auto", it
        is also the share of new rows like the training rows that are flagged.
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
        −radius², widened by rounding error so that rows on the boundary are inliers. With "auto",
        the `nu` quantile of the held-out scores.
    support_, support_vectors_ : ndarray
        The rows with β > 0, as for `RadiusMarginClassifier`.
    dual_coef_ : ndarray of shape (1, n_support)
        Their β.
    kernel_ : callable
        The kernel with its parameters fixed.
    jitter_ : float
        As for `RadiusMarginClassifier`.
    objective_ : float
    n_iter_ : int
    history_ : dict of ndarray
        "objective" and a bound on its relative "gap", at the start and after each working set.
    """

    #: The training rows' squared distances while they were held out.
    _held_out: Copies | None

    _uncertified = "is convex, but keeps no witness of its optimum"
    _fields = SupportEstimator._fields | {
        "dual_coef_": "real one support",
        "radius_": "real",
        "offset_": "real",
        "jitter_": "real",
        "center_norm": "real",
    }

    def __init__(
        self,
        kernel: Any = "auto",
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

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Find the ball around the rows of X; y is ignored.

        With ``kernel="auto"``, the rows of each of the `groups` are held out together, so that the
        threshold is one for new groups.
        """
        check_number("nu", self.nu, zero=True, most=1)
        with self._fitting() as (backend, history):
            data: TrainingRows
            if self._reads_raw_tables and is_raw_table(X):
                data = EncodedRows.read(X, sample_weight, self._kernels(), self, for_outliers=True)
                self._reserve(data, backend)
                data = data.loaded()
            else:
                data = self._read_training(X)
            weights = check_weights(to_host(sample_weight), len(data))
            self._fit(data, weights, check_groups(groups, len(data)), backend, history)
        return self

    def fit_predict(self, X: Any, y: Any = None, **fit_params: Any) -> Array:
        """Fit, and return 1 for each training row that is an inlier and −1 for the others."""
        self.fit(X, **fit_params)
        diag = self._given_diagonal(X) if self._precomputed else None
        return self.predict(X, diag=diag)

    @blockwise
    def score_samples(self, X: Any, *, diag: Any = None) -> Array:
        """Return minus the squared distance of each row from the centre.

        With ``kernel="auto"``, a copy of a training row gets the score that it had while it
        was held out. Under so narrow a kernel it would otherwise seem normal, however strange.
        """
        X = self._check_new(X)
        with self._backend(X.shape[0]) as backend:
            return -self._squared_distances(X, diag, backend)

    @blockwise
    def decision_function(self, X: Any, *, diag: Any = None) -> Array:
        """Return `score_samples` − ``offset_``, which is negative for outliers."""
        return np.asarray(self.score_samples(X, diag=diag) - self.offset_)

    @blockwise
    def predict(self, X: Any, *, diag: Any = None) -> Array:
        """Return 1 for inliers and −1 for outliers."""
        return np.where(self.decision_function(X, diag=diag) >= 0, 1, -1)

    @property
    def _reads_raw_tables(self) -> bool:
        return self.kernel is None or (isinstance(self.kernel, str) and self.kernel == "auto")

    def _given_diagonal(self, K: Any) -> Array:
        return np.asarray(to_host(self._check_new(K).diagonal())).ravel()

    def _kernels(self) -> list[Kernel]:
        return [NeighbourhoodRBF(float(self.nu))] if self._reads_raw_tables else super()._kernels()

    def _fit(
        self,
        data: TrainingRows,
        given: Array,
        groups: Array | None,
        backend: Backend,
        history: History,
    ) -> None:
        budget = self._reserve(data, backend)
        rows, weights = data.distinct(np.zeros(len(data), int), given)
        if self._reads_raw_tables:
            assert isinstance(data, EvaluatedRows)
            units = data.units(rows, groups)
            data = replace(data, kernels=[NeighbourhoodRBF(float(self.nu), units)])
        kernels = data.fix_kernels(backend, rows, weights)
        stack = data.gram_stack(kernels, rows, backend, budget)
        gram = RowCache(stack, np.ones(1), stack.spare_bytes)
        solve = partial(self._solve, gram, stack.squared_diameters()[0])
        ball = solve(ball_caps(weights, self.nu), history)
        for far in far_rows_of_stack(stack, rows).values():
            if far.ratio * ball.beta[rows == far.position].sum() > _LARGEST_PULL:
                far.warn(data.names[0], "it pulls the ball away from the others")

        support = np.flatnonzero(ball.beta)
        support = support[np.argsort(rows[support])]
        self.kernel_ = data.fitted_kernel(kernels, np.ones(1))
        self.jitter_ = float(stack.jitter[0])
        self._keep_support(data, rows[support])
        self.dual_coef_ = ball.beta[None, support]
        self.objective_ = ball.dual
        self.radius_ = ball.squared_radius**0.5
        self._center_norm = float(ball.beta @ gram.diag) - ball.dual
        self._held_out = None
        self.offset_ = -(self.radius_**2 + self._rounding_margin(data, ball, support, backend))
        if self._reads_raw_tables and len(rows) > 1:
            farthest = -(1 + self._center_norm)
            scores = farthest + 2 * held_out_affinities(ball, solve, gram, weights, units, self.nu)
            level = new_value_quantile(scores, weights, self.nu)
            self.offset_ = max(level, farthest + _SCORE_ROUNDING)
            self._held_out = Copies.of(matrix_digests(to_host(data.X[rows])), -scores[:, None])

    def _reserve(self, data: TrainingRows, backend: Backend) -> int:
        """Return what is left of the budget for caches, or refuse the job."""
        n = len(data)
        outline = data.outline(backend)
        # The stack and the support copy the rows. Held-out scores sort them again.
        copies = 5 if self._reads_raw_tables else 2

        def needed(threads: int) -> int:
            return FLOAT * _ROW_VECTORS * n + data.kernel_bytes(outline, copies, threads)

        return reserve_with_threads(backend, needed, f"A ball around {n} rows")

    def _solve(
        self, gram: RowCache, squared_diameter: float, caps: Array, history: History | None = None
    ) -> Ball:
        dual = BallDual(gram, squared_diameter, caps)
        ball = dual.solve(self.tol, max_rounds=self.max_iter, history=history)
        if not ball.converged:
            warn_unconverged("The enclosing ball", f"its gap is above tol={self.tol:g}")
        return ball

    def _squared_distances(self, X: Matrix, diag: Any, backend: Backend) -> Array:
        support = self._support_reference
        beta = backend.keep(self.dual_coef_)[0]

        def task(K: Array) -> Array:
            columns: Array = backend.xp.stack([K @ beta, K.max(axis=1), K.argmax(axis=1)], axis=1)
            return columns

        # This comes first, as it refuses rows for which there is no room.
        with_center, nearness, nearest = self.kernel_._map(task, X, support, backend).T
        own = self.kernel_._diagonal(X, diag, support, backend) + self.jitter_
        distances = np.maximum(check_finite(own - 2 * with_center + self._center_norm), 0)
        if self._held_out is None:
            return distances
        digests = matrix_digests(to_host(X))
        # Only a support row seems normal through its own weight, and so would a rounded copy of it.
        is_near = nearness > _COPY
        digests[is_near] = matrix_digests(support[nearest[is_near].astype(int)])
        is_copy, held_out = self._held_out.look_up(digests)
        distances[is_copy] = held_out[:, 0]
        return distances

    def _rounding_margin(
        self, data: TrainingRows, ball: Ball, support: Array, backend: Backend
    ) -> float:
        """Return by how much a predicted squared distance may exceed the solver's."""
        some = spaced_rows(len(support), _COMPARED_ROWS)
        rows = self.support_[some]
        predicted = self._squared_distances(data.X[rows], data.known_diagonal(rows), backend)
        # A row that is passed again counts as a new one, which shares no jitter with the centre.
        from_jitter = 2 * self.jitter_ * self.dual_coef_[0]
        solved = ball.squared_distances[support] + from_jitter
        error = float(np.abs(predicted - solved[some]).max())
        rounding = max(_CENTER_ROUNDING * abs(self._center_norm), _SAFETY * error)
        return float(_RADIUS_ROUNDING * self.radius_**2 + rounding + from_jitter.max())

    def _state(self) -> Record:
        return super()._state() | {"held_out": self._held_out and self._held_out.state()}

    def _restore(self, state: Record) -> dict[str, int]:
        self._held_out = state["held_out"] and Copies.restore(state["held_out"], 1)
        return super()._restore(state)
