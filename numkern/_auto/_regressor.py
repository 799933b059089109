"""The regressor for a table as it comes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_random_state

from .._checks import check_axes, check_flag, check_integer, check_number, check_weights
from .._estimator import partitionwise
from .._holdout import Observations
from .._inputs import check_real_targets
from .._state import ESTIMATORS, Record, require
from .._typing import Array
from ..backends import Backend, to_host
from ._base import AutoKernelEstimator
from ._bundles import bundle_outputs
from ._distribution import Distribution
from ._function import Function
from ._members import Job
from ._outcomes import Predicted
from ._response import NumberResponse
from ._warps import Warp, choose_warps, with_warps
from ._wild import without_wild_targets


@ESTIMATORS.tagged("auto_kernel_regressor")
class AutoKernelRegressor(RegressorMixin, AutoKernelEstimator):
    """A regressor that learns its kernels, with predictive distributions and nothing to tune.

    It is the model of `AutoKernelClassifier`, under the squared error, and takes the same tables.
    y may have several columns. The fit is not convex, and has no certificate.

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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the regressor. A whole weight is a number of copies of its row.

        `groups` labels the rows that belong together, such as a patient's. The quantiles are then
        those for a new group, or for a known one if the labels are also a column of X.
        """
        with self._fitting() as (backend, history):
            source = self._read_training(X, backend)
            y = check_real_targets(y, source.shape[0])
            Y = y.reshape(len(y), -1)
            weights = without_wild_targets(source, Y, check_weights(to_host(sample_weight), len(y)))
            self._flat_target = y.ndim == 1
            held_out = self._learn(source, Y, weights, groups, backend, history)
            self._distribution = Distribution.calibrate(
                held_out, self._standardiser, self._model, backend
            )
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return the mean of each row's target, shaped like y.

        With `return_std`, return too the deviation of that mean: what is unknown of the underlying
        function, without the noise. For a new observation, see `predict_quantiles`.
        """
        if check_flag("return_std", return_std):
            return self._means(X), self._deviations(X)
        return self._means(X)

    def predict_quantiles(self, X: Any, quantiles: Any) -> Array:
        """Return the values that a new target stays below with those probabilities.

        They never cross, and lie in the target's evident range.

        Returns
        -------
        ndarray of shape (rows, quantiles), or (rows, targets, quantiles) if y had columns
        """
        return self._quantiles(X, _check_levels(quantiles))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Return the two central quantiles that hold a share `coverage` of new targets.

        Returns
        -------
        ndarray of shape (rows, 2), or (rows, targets, 2) if y had columns
        """
        if check_number("coverage", coverage, most=1) == 1:
            raise ValueError("coverage must be below 1; no finite interval is sure to hold.")
        return self._quantiles(X, np.array([1 - coverage, 1 + coverage]) / 2)

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = None) -> Array:
        """Draw the underlying function at all rows jointly, without the noise.

        The draws are normal, with the mean and the deviation of `predict`.

        Returns
        -------
        ndarray of shape (rows, n_samples), or (rows, targets, n_samples) if y had columns
        """
        check_integer("n_samples", n_samples)
        rng = check_random_state(random_state)
        table = self._read_new(X)
        with self._backend(len(table)) as backend:
            function = self._function(backend)
            function.require_draws(len(table), n_samples)
            new = self._predicted(table, backend, spreads=False)
            return self._shaped(function.draws(new, table, n_samples, rng))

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

    def _outputs(self, job: Job, rows: Observations) -> tuple[Job, Array, tuple[Warp, ...]]:
        Y = self._standardiser.apply(rows.Y)
        warps = choose_warps(job, rows, Y)
        means = rows.means(with_warps(Y, warps)).astype(np.float32)
        data = replace(job.data, Y=means, free_side=np.zeros(means.shape, np.int8))
        return replace(job, data=data), bundle_outputs(means, len(warps)), warps

    @partitionwise
    def _means(self, X: Any) -> Array:
        return self._shaped(self._scored(X))

    @partitionwise
    def _deviations(self, X: Any) -> Array:
        def finish(new: Predicted, backend: Backend) -> Array:
            return self._function(backend).deviations(new)

        return self._shaped(self._predict(X, finish))

    @partitionwise
    def _quantiles(self, X: Any, levels: Array) -> Array:
        def finish(new: Predicted, backend: Backend) -> Array:
            return self._distribution.quantiles(new, levels, backend)

        quantiles = self._predict(X, finish, spreads=True, floats=len(levels))
        return self._shaped(quantiles)

    def _function(self, backend: Backend) -> Function:
        if self._observations is None:
            raise ValueError(
                "This model was saved by a release that did not keep its targets, so it has no "
                "posterior. Fit it again."
            )
        return Function(self._model, self._distribution, self._observations, backend)

    @property
    def _has_copies(self) -> bool:
        return self._distribution.noise.copies is not None

    def _scores(self, new: Predicted) -> Array:
        return self._distribution.means(new)

    def _shaped(self, by_output: Array, axis: int = 1) -> Array:
        return by_output.squeeze(axis) if self._flat_target else by_output

    def _state(self) -> Record:
        return super()._state() | {"distribution": self._distribution.state()}

    def _restore(self, state: Record) -> dict[str, int]:
        sizes = super()._restore(state)
        saved = state["distribution"]
        require(sizes["outputs"] == sizes["targets"] + len(saved["warps"]), "warps")
        self._distribution = Distribution.restore(saved, self._standardiser, self._model)
        return sizes


def _check_levels(quantiles: Any) -> Array:
    wanted = "a list of numbers between 0 and 1, such as [0.05, 0.5, 0.95]"
    check_axes("quantiles", quantiles, [1], wanted)
    levels = np.asarray(quantiles)
    if not (len(levels) and levels.dtype.kind == "f" and ((levels > 0) & (levels < 1)).all()):
        raise ValueError(f"quantiles must be {wanted}; got {quantiles!r}.")
    return levels.astype(float)
