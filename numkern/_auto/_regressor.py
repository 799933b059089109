"""The regressor for a table as it comes."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from .._checks import check_number, check_weights
from .._inputs import check_real_targets
from .._state import ESTIMATORS
from .._typing import Array
from .._warnings import warn
from ..backends import Backend, to_host
from ._base import AutoKernelEstimator
from ._judges import NumberJudge
from ._table import RawTable, partitionwise
from ._training import TrainingSet
from ._weights import weighted_quantile


@ESTIMATORS.tagged("auto_kernel_regressor")
class AutoKernelRegressor(RegressorMixin, AutoKernelEstimator):
    """A regressor that learns its kernels, with prediction intervals and nothing to tune.

    It is the model of `AutoKernelClassifier`, under the squared error, and takes the same tables.
    y may have several columns, which share the kernels. The fit is not convex, and has no
    certificate.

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
    _fields = AutoKernelEstimator._fields | {
        "flat_target": "flag",
        "residuals": "real rows targets",
        "residual_weights": "real rows",
        "effective_rows": "real",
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
            source = self._read_training(X, backend)
            y = check_real_targets(y, source.shape[0])
            weights = check_weights(to_host(sample_weight), len(y))
            self._flat_target = y.ndim == 1
            data, held_out = self._learn(source, y.reshape(len(y), -1), weights, backend, history)
            rows = data.rows
            self._residuals = np.abs(rows.Y - held_out) / self._row_spreads(data, backend)[:, None]
            self._residual_weights = rows.weight
            observation = rows.leaving * data.mass[rows.point]
            self._effective_rows = float(rows.weight.sum() ** 2 / (rows.weight @ observation))
        return self

    @partitionwise
    def predict(self, X: Any) -> Array:
        """Return the predicted targets, shaped like y."""
        values = self._predict(self._read_new(X))
        return self._shaped_like_y(self._scaling.undo(values))

    @partitionwise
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
        level = coverage * (1 + 1 / self._effective_rows)  # as in conformal prediction
        if level > 1 and self._residuals.any():
            warn(
                f"A coverage of {coverage:g} needs {coverage / (1 - coverage):.0f} training rows, "
                f"but their weight is that of {self._effective_rows:.0f}. The bounds are those of "
                "the largest held-out error, and may cover less."
            )
        quantiles = np.array([weighted_quantile(r, weights, level) for r in self._residuals.T])
        half = np.outer(self._spreads(table), self._scaling.scale * quantiles)
        center = self._scaling.undo(self._predict(table))
        return self._shaped_like_y(np.stack([center - half, center + half], axis=-1))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² on the given rows."""
        predicted = np.asarray(self.predict(X))
        return float(r2_score(to_host(y), predicted, sample_weight=to_host(sample_weight)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _judge(self) -> NumberJudge:
        return NumberJudge()

    def _shaped_like_y(self, by_target: Array) -> Array:
        return by_target[:, 0] if self._flat_target else by_target

    def _spreads(self, table: RawTable) -> Array:
        if self._model is None:
            return np.ones(len(table))
        with self._backend(len(table)) as backend:
            return self._map(self._model.spreads(backend), table, backend)

    def _row_spreads(self, data: TrainingSet, backend: Backend) -> Array:
        """Return each training row's spread, as it is while that row is held out."""
        rows = data.rows
        if self._model is None:
            return np.ones(len(rows.point))
        spreads = self._model.spreads(backend, skip=1)(data.points)[rows.point]
        point_stays = rows.leaving < 1
        if point_stays.any():
            spreads[point_stays] = self._model.spreads(backend)(
                data.points[rows.point[point_stays]]
            )
        return spreads
