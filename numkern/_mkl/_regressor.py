"""What the two regressors share: their targets and their predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from .._checks import LARGEST_COST, check_number
from .._estimator import TrainingRows, blockwise, check_finite
from .._inputs import check_real_targets
from .._operators import FixedKernel
from .._state import Record, require
from .._typing import Array
from ..backends import to_host
from ._machine import KernelMachine
from ._problem import SVMProblem
from ._search import WeightSearch
from ._targets import RealTargets, Targets

_TERMS_PER_ROW = 2  # one for each side of the tube


class KernelRegressor(RegressorMixin, KernelMachine):
    """Predicts a number, under the ε-insensitive loss."""

    epsilon: float

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return the value at each row."""
        X = self._check_new(X)
        with self._backend(X.shape[0]) as backend:
            coefficients = backend.keep(self.dual_coef_)[0]

            def task(K: Array) -> Array:
                return check_finite(K) @ coefficients

            values = self.kernel_._map(task, X, self._support_reference, backend)
        return np.asarray(values + self.intercept_[0])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² on the given rows."""
        return float(super().score(X, to_host(y), to_host(sample_weight)))

    def _check_parameters(self) -> None:
        check_number("epsilon", self.epsilon, zero=True, most=LARGEST_COST)
        super()._check_parameters()

    def _encode(self, y: Array) -> tuple[Array, int]:
        return np.unique(check_real_targets(y, len(y)), return_inverse=True)[1], _TERMS_PER_ROW

    def _distinct_targets(
        self, data: TrainingRows, y: Array, labels: Array, weights: Array
    ) -> tuple[Array, Array, Targets]:
        rows, weights = data.distinct(labels, weights)
        if len(rows) < 2:
            raise ValueError("X has 1 sample that is distinct and has weight; a fit needs two.")
        # Sorted by X before y, the rows and so the fit are the same for −y.
        order = np.argsort(data.ranks(rows), kind="stable")
        rows = rows[order]
        weights = weights[order]
        targets = RealTargets.standardised(y[rows].astype(float), weights, float(self.epsilon))
        return rows, weights, targets

    def _store(
        self, training: SVMProblem, kernels: Sequence[FixedKernel], search: WeightSearch
    ) -> None:
        super()._store(training, kernels, search)
        targets = training.targets
        assert isinstance(targets, RealTargets)
        with np.errstate(over="ignore"):
            self.dual_coef_ = targets.scale * self.dual_coef_
            self.intercept_ = targets.scale * self.intercept_ + targets.center
            if not np.isfinite(np.abs(self.dual_coef_).sum() + self.intercept_[0]):
                raise ValueError("y is too large: the coefficients overflow. Scale it down.")

    def _restore(self, state: Record) -> dict[str, int]:
        sizes = super()._restore(state)
        require(sizes["others"] == 1, "dual_coef_")
        require(sizes["machines"] == 1, "intercept_")
        require(sizes["strata"] == 1, "n_support_")
        return sizes
