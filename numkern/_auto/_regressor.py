"""The regressor for a table as it comes."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._checks import check_number, check_weights
from .._estimator import partitionwise
from .._inputs import check_real_targets
from .._state import ESTIMATORS, Record
from .._typing import Array
from ..backends import to_host
from ._base import AutoKernelEstimator
from ._noise import Noise
from ._outcomes import Predicted
from ._response import NumberResponse


@ESTIMATORS.tagged("auto_kernel_regressor")
class AutoKernelRegressor(RegressorMixin, AutoKernelEstimator):
    """A regressor that learns its kernels, with prediction intervals and nothing to tune.

    It is the model of `AutoKernelClassifier`, under the squared error, and takes the same tables.
    y may have several columns, which share the kernels. The fit is not convex, and has no
    certificate.

    Parameters
    ----------
    kernels, categorical_features, cell_size, random_state, device, memory_limit, n_jobs, verbose
        As for `AutoKernelClassifier`.

    Attributes
    ----------
    feature_importances_, objective_, n_iter_, history_
        As for `AutoKernelClassifier`.
    """

    _fields = AutoKernelEstimator._fields | {"flat_target": "flag"}

    def __init__(
        self,
        *,
        kernels: Mapping[Any, Any] | None = None,
        categorical_features: Any = "auto",
        cell_size: int | str = "auto",
        random_state: Any = None,
        device: str = "cpu",
        memory_limit: float | str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.kernels = kernels
        self.categorical_features = categorical_features
        self.cell_size = cell_size
        self.random_state = random_state
        self.device = device
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the regressor. A whole weight is a number of copies of its row."""
        with self._fitting() as (backend, history):
            source = self._read_training(X, backend)
            y = check_real_targets(y, source.shape[0])
            weights = check_weights(to_host(sample_weight), len(y))
            self._flat_target = y.ndim == 1
            held_out = self._learn(source, y.reshape(len(y), -1), weights, backend, history)

            def spreads(points: Array, skip: int) -> Array:
                if self._model is None:
                    return np.ones(len(points))
                return self._model[1].spreads(points, backend, skip)

            Y = self._standardiser.apply(held_out.rows.Y)
            self._noise = Noise.calibrate(held_out, Y, spreads)
        return self

    @partitionwise
    def predict(self, X: Any) -> Array:
        """Return the predicted targets, shaped like y."""
        new = self._predicted(X, spreads=False)
        return self._shaped_like_y(self._standardiser.undo(self._noise.means(new)))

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
        new = self._predicted(X, spreads=True)
        half = self._standardiser.scale * self._noise.half_widths(new, coverage)
        center = self._standardiser.undo(self._noise.means(new))
        return self._shaped_like_y(np.stack([center - half, center + half], axis=-1))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² on the given rows."""
        predicted = np.asarray(self.predict(X))
        return float(r2_score(to_host(y), predicted, sample_weight=to_host(sample_weight)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _response(self) -> NumberResponse:
        return NumberResponse()

    def _shaped_like_y(self, by_target: Array) -> Array:
        return by_target[:, 0] if self._flat_target else by_target

    def _predicted(self, X: Any, spreads: bool) -> Predicted:
        check_is_fitted(self)
        return self._predict(X, self._noise.copies is not None, spreads)

    def _state(self) -> Record:
        return super()._state() | {"noise": self._noise.state()}

    def _restore(self, state: Record) -> dict[str, int]:
        sizes = super()._restore(state)
        self._noise = Noise.restore(state["noise"], sizes["ways"], sizes["targets"])
        return sizes
