"""The regressor for a table as it comes."""

from typing import Any, Self

import numpy as np
from scipy.optimize import nnls
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from .._checks import check_number, check_weights
from .._estimator import blockwise
from .._inputs import check_real_targets
from .._state import ESTIMATORS
from .._typing import Array
from ..backends import Backend, to_host
from ._base import AutoKernelEstimator
from ._quantiles import weighted_quantile
from ._raw import RawTable
from ._training import TrainingSet

_HEAVIEST = 10.0  # times the median weight, so that no single residual decides an interval


@ESTIMATORS.tagged("auto_kernel_regressor")
class AutoKernelRegressor(RegressorMixin, AutoKernelEstimator):
    """A regressor that learns its kernels, with prediction intervals and nothing to tune.

    It is the blend of `AutoKernelClassifier`, under the squared error. y may have several columns,
    which share the kernels. The fit is cubic in the rows, is not convex, and has no certificate.

    Parameters
    ----------
    categorical_features, cell_size, random_state, device, memory_limit, n_jobs, verbose
        As for `AutoKernelClassifier`.

    Attributes
    ----------
    feature_importances_, objective_, n_iter_, history_
        As for `AutoKernelClassifier`.
    """

    _classifies = False
    _folds = 3  # with 2, their kernels are so much worse than the final one that intervals are wide
    _fields = AutoKernelEstimator._fields | {
        "flat_target": "flag",
        "residuals": "real rows targets",
        "residual_weights": "real rows",
    }

    def __init__(
        self,
        *,
        categorical_features: Any = "auto",
        cell_size: int | str = "auto",
        random_state: Any = None,
        device: str = "cpu",
        memory_limit: float | str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.categorical_features = categorical_features
        self.cell_size = cell_size
        self.random_state = random_state
        self.device = device
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the kernels and the regressor. A weight is a number of repeats of its row."""
        with self._fitting() as (backend, history):
            table = self._read_training(X)
            y = check_real_targets(y, len(table))
            weights = check_weights(to_host(sample_weight), len(table))
            self._flat_target = y.ndim == 1
            data, held_out = self._learn(table, y.reshape(len(y), -1), weights, backend, history)
            rows = data.rows
            self._residuals = np.abs(rows.Y - held_out) / self._row_spreads(data, backend)[:, None]
            self._residual_weights = rows.weight.clip(max=_HEAVIEST * np.median(rows.weight))
        return self

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return the predicted targets, shaped like y."""
        return self._shaped_like_y(self._predict(self._read_new(X)))

    @blockwise
    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Return bounds that hold a share `coverage` of new targets.

        They are a quantile of the held-out residuals, and wider where training rows are scarce.
        That share is over all new rows that are drawn like the training rows, and not for each.

        Returns
        -------
        ndarray of shape (rows, 2), or (rows, targets, 2) if y had columns
        """
        if check_number("coverage", coverage, most=1) == 1:
            raise ValueError("coverage must be below 1; no finite interval is sure to hold.")
        table = self._read_new(X)
        weights = self._residual_weights
        # Conformal prediction's (n + 1) / n, for the effective number of rows.
        level = coverage * (1 + (weights @ weights) / weights.sum() ** 2)
        quantiles = np.array([weighted_quantile(r, weights, level) for r in self._residuals.T])
        half = np.outer(self._spreads(table), self._target_scale * quantiles)
        center = self._predict(table)
        return self._shaped_like_y(np.stack([center - half, center + half], axis=-1))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² on the given rows."""
        return float(super().score(X, to_host(y), to_host(sample_weight)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _shaped_like_y(self, by_target: Array) -> Array:
        return by_target[:, 0] if self._flat_target else by_target

    def _spreads(self, table: RawTable) -> Array:
        if self._blend is None:
            return np.ones(len(table))
        with self._backend() as backend:
            return self._map(self._blend.spreads(backend), table, backend)

    def _row_spreads(self, data: TrainingSet, backend: Backend) -> Array:
        """Return each training row's spread, as it is while that row is held out."""
        rows = data.rows
        if self._blend is None:
            return np.ones(len(rows.point))
        spreads = self._blend.spreads(backend, skip=1)(data.points)[rows.point]
        point_stays = rows.leaving < 1
        if point_stays.any():
            spreads[point_stays] = self._blend.spreads(backend)(data.points)[
                rows.point[point_stays]
            ]
        return spreads

    def _loss(self, data: TrainingSet, held_out: Array) -> float:
        return float(data.rows.weight @ ((held_out - data.rows.Y) ** 2).sum(axis=1))

    def _shares(self, data: TrainingSet, held_out: Array) -> Array:
        """Return the shares of least squared error among those that sum to 1.

        Non-negative least squares on the errors, with a row that asks for that sum, gives a
        multiple of them.
        """
        errors = (held_out - data.rows.Y) * np.sqrt(data.rows.weight)[:, None]
        errors = errors.reshape(len(held_out), -1).T
        system = np.vstack([errors / (np.linalg.norm(errors) or 1), np.ones(len(held_out))])
        shares: Array = nnls(system, np.append(np.zeros(len(errors)), 1))[0]
        return shares / float(shares.sum())
