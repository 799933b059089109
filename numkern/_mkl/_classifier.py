"""What the two classifiers share: their input, their fitted model and its predictions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from .._checks import LARGEST_COST, check_number, check_weights
from .._definite import warn_of_jitter
from .._estimator import TrainingRows, blockwise, check_finite
from .._inputs import check_targets, class_factors, encode_classes
from .._memory import reserve
from .._operators import FixedKernel, GramStack
from .._optim import MarginLoss, margin_loss
from .._state import Record, check_fields, require
from .._typing import Array
from ..backends import Backend, to_host
from ._kernel_list import KernelListEstimator
from ._objective import ROUNDING, MarginObjective
from ._one_vs_one import decide, pack, pair_losses
from ._search import WeightSearch


@dataclass(frozen=True)
class TrainingSet:
    """The distinct `rows` of the data, with what the solvers need of them."""

    data: TrainingRows
    rows: Array
    labels: Array
    cost_factors: Array  # C_i / C
    loss: type[MarginLoss]
    kernels: list[FixedKernel]  # those that are evaluated
    budget: int  # for stored kernel values

    def gram_stack(self, kernels: Sequence[FixedKernel], backend: Backend) -> GramStack:
        return self.data.gram_stack(kernels, self.rows, backend, self.budget)

    def losses(self, C: float) -> list[MarginLoss]:
        return pair_losses(self.loss, self.labels, C * self.cost_factors)


class KernelClassifier(ClassifierMixin, KernelListEstimator):
    """Base of the SVMs that learn a weighted sum of kernels."""

    C: float
    loss: str
    class_weight: Mapping[Any, float] | str | None

    _fields = KernelListEstimator._fields | {
        "classes_": "label classes",
        "weights_": "figure kernels",
        "importances_": "figure kernels",
        "jitter_": "real kernels",
        "duality_gap_": "figure",
        "n_support_": "index classes",
        "dual_coef_": "real others support",
        "intercept_": "real pairs",
    }

    @blockwise
    def decision_function(self, X: Any) -> Array:
        """Return the margin toward ``classes_[1]``, or for more classes one score for each."""
        return self._decide(X, lambda scores: scores)

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return the class of each row."""
        chosen = self._decide(X, lambda s: (s > 0).astype(int) if s.ndim == 1 else s.argmax(axis=1))
        return np.asarray(self.classes_[chosen])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the given rows."""
        return float(super().score(X, to_host(y), to_host(sample_weight)))

    def _decide(self, X: Any, finish: Callable[[Array], Array]) -> Array:
        """Stack `finish` of the decision values over blocks of X."""
        X = self._check_new(X)

        def task(K: Array) -> Array:
            scores = decide(check_finite(K), self.dual_coef_, self.intercept_, self.n_support_)
            return finish(scores)

        votes = len(self.classes_) ** 2
        with self._backend() as backend:
            return self.kernel_._map(task, X, self._support_reference, backend, votes)

    def _training_set(self, X: Any, y: Any, sample_weight: Any, backend: Backend) -> TrainingSet:
        """Check the input, and set ``classes_``."""
        check_number("C", self.C, most=LARGEST_COST)
        loss = margin_loss(self.loss)
        data = self._read_training(X, y)
        n = len(data)
        classes, labels = encode_classes(check_targets(y, n))
        weights = check_weights(to_host(sample_weight), n)
        factors = class_factors(self.class_weight, classes, np.bincount(labels, weights))

        job = f"Learning {len(data.names)} kernel(s) on {n} rows"
        solving = MarginObjective.least_bytes(n, len(data.names), terms_per_row=len(classes))
        reserve(backend.budget, solving + data.sorting_bytes(), job)
        rows, weights = data.distinct(labels, weights * (factors[labels] > 0))
        present, renumbered = np.unique(labels[rows], return_inverse=True)
        if len(present) < 2:
            raise ValueError(
                f"y has only {len(present)} class of positive weight; a classifier needs two."
            )
        self.classes_ = classes[present]

        kernels = data.fix_kernels(backend, rows, weights)
        # The stack, a product, and each running SVM of several, copy the rows that they use.
        copies = 2 + min(backend.workers, len(present) - 2)
        budget = reserve(backend.budget, solving + copies * data.prepared_bytes(kernels), job)
        cost_factors = weights * factors[labels[rows]]
        return TrainingSet(data, rows, renumbered, cost_factors, loss, kernels, budget)

    def _store(
        self, training: TrainingSet, kernels: Sequence[FixedKernel], search: WeightSearch
    ) -> Array:
        """Keep the best model of a search, and return the weights of its kernel."""
        best = search.best
        objective = search.objective
        weights = objective.weights(best.theta / best.r2)
        self.kernel_ = training.data.fitted_kernel(kernels, weights)
        self.kernel_names_ = training.data.names
        self.importances_ = objective.importances(best)
        self.jitter_ = objective.stack.jitter
        self.objective_ = best.upper
        self.duality_gap_ = search.gap

        labels = training.labels
        coefficients = pack(labels, objective.losses, best.svms)
        support = np.flatnonzero(coefficients.any(axis=0))
        if not len(support):
            raise ValueError(ROUNDING)
        support = support[np.lexsort((training.rows[support], labels[support]))]
        self._keep_support(training.data, training.rows[support])
        self.dual_coef_ = coefficients[:, support]
        self.n_support_ = np.bincount(labels[support], minlength=len(self.classes_))
        self.intercept_ = np.array([svm.intercept for svm in best.svms])
        # Importances are shares of ‖w‖². With one kernel, only the objective is at stake.
        whole = sum(svm.squared_norm for svm in best.svms) if len(weights) > 1 else 2 * best.upper
        warn_of_jitter(self.kernel_names_, weights * self.jitter_ * (coefficients**2).sum(), whole)
        return weights

    def _state(self) -> Record:
        return super()._state() | {"kernel_names": np.array(self.kernel_names_, dtype=object)}

    def _restore(self, state: Record) -> dict[str, int]:
        sizes = super()._restore(state)
        check_fields(state, {"kernel_names": "text kernels"}, sizes)
        count = sizes["classes"]
        require(sizes["others"] == count - 1, "dual_coef_")
        require(sizes["pairs"] == count * (count - 1) // 2, "intercept_")
        require(sum(self.n_support_.tolist()) == sizes["support"], "n_support_")
        self.kernel_names_ = state["kernel_names"].tolist()
        return sizes
