"""What the two classifiers share: their classes, their decisions and their probabilities."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from .._checks import check_choice
from .._estimator import TrainingRows, blockwise, check_finite, only_if
from .._holdout import fit_temperature
from .._inputs import class_factors, encode_classes, warn_of_lost_classes
from .._operators import FixedKernel
from .._optim import MarginLoss, margin_loss
from .._state import Record, require
from .._typing import Array
from .._warnings import warn
from ..backends import to_host
from ._machine import KernelMachine
from ._objective import ROUNDING
from ._one_vs_one import coupled_logits, decide, pair_margins
from ._path import Trial
from ._problem import SVMProblem
from ._search import WeightSearch
from ._targets import ClassTargets, Targets

_UNFOLDED_FACTOR = 1.0  # of the softmax, where there are too few rows to hold any out
# A cost matters only to a row whose coefficient reaches it. If a smaller share of the support rows
# do, the model has memorised the labels, and class weights change next to no prediction.
_FEW_COSTLY_ROWS = 0.05


def _check_probabilities(model: "KernelClassifier") -> None:
    fitted = hasattr(model, "classes_")
    if not (hasattr(model, "C_") if fitted else model._automatic):
        raise AttributeError(
            "predict_proba is calibrated on held-out rows, and a fit at a given C holds none out. "
            "Fit with C='auto', or wrap the model in scikit-learn's CalibratedClassifierCV."
        )


class KernelClassifier(ClassifierMixin, KernelMachine):
    """Predicts a class, one against one."""

    loss: str
    class_weight: Mapping[Any, float] | str | None

    _fields = KernelMachine._fields | {
        "classes_": "label strata",
        "softmax_factor": "real?",
        "couples_pairs": "flag",
    }

    @blockwise
    def decision_function(self, X: Any) -> Array:
        """Return the margin toward ``classes_[1]``, or for more classes one score for each.

        Those scores are the logits of `predict_proba`, or after a fit at a given C, votes.
        """
        return self._decide(X, lambda scores: scores)

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return the class of each row."""
        chosen = self._decide(X, lambda scores: _by_class(scores).argmax(axis=1))
        return np.asarray(self.classes_[chosen])

    @only_if(_check_probabilities)
    @blockwise
    def predict_proba(self, X: Any) -> Array:
        """Return each class's probability, as calibrated on the folds of ``C="auto"``.

        Under `class_weight`, these are the probabilities of the reweighted population.
        """
        check_is_fitted(self)
        factor = 1 if self._couples_pairs else self._softmax_factor
        return self._decide(X, lambda scores: softmax(factor * _by_class(scores), 1))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the given rows."""
        return float(super().score(X, to_host(y), to_host(sample_weight)))

    def _decide(self, X: Any, finish: Callable[[Array], Array]) -> Array:
        """Stack `finish` of the decision values over blocks of X."""
        X = self._check_new(X)
        votes = len(self.classes_) ** 2
        with self._backend(X.shape[0]) as backend:
            coefficients = backend.keep(self.dual_coef_)

            def task(K: Array) -> Array:
                K = check_finite(K)
                margins = pair_margins(K, coefficients, self.intercept_, self.n_support_)
                if self._couples_pairs:
                    return finish(coupled_logits(margins, self._softmax_factor))
                return finish(decide(margins))

            return self.kernel_._map(task, X, self._support_reference, backend, votes)

    def _check_parameters(self) -> None:
        check_choice("loss", self.loss, ("hinge", "squared_hinge", "auto"))
        super()._check_parameters()

    @property
    def _loss(self) -> type[MarginLoss]:
        usual = "squared_hinge" if self._automatic else "hinge"
        return margin_loss(usual if self.loss == "auto" else self.loss)

    def _encode(self, y: Array) -> tuple[Array, int]:
        self.classes_, labels = encode_classes(y)
        return labels, len(self.classes_)

    def _distinct_targets(
        self, data: TrainingRows, y: Array, labels: Array, weights: Array
    ) -> tuple[Array, Array, Targets]:
        factors = class_factors(self.class_weight, self.classes_, np.bincount(labels, weights))
        rows, weights = data.distinct(labels, weights * (factors[labels] > 0))
        present, renumbered = np.unique(labels[rows], return_inverse=True)
        if len(present) < 2:
            raise ValueError(
                f"y has only {len(present)} class of positive weight; a classifier needs two."
            )
        warn_of_lost_classes(self.classes_, present)
        self.classes_ = self.classes_[present]
        costs = weights * factors[labels[rows]]
        reweighted = bool(np.ptp(factors[present]))
        return rows, weights, ClassTargets(renumbered, costs, self._loss, reweighted)

    def _keep_held_out(self, best: Trial | None) -> None:
        if best is None:
            self._softmax_factor = _UNFOLDED_FACTOR
            return
        self._softmax_factor = fit_temperature(best.errors, best.targets.weights).factor

    def _store(
        self, training: SVMProblem, kernels: Sequence[FixedKernel], search: WeightSearch
    ) -> None:
        super()._store(training, kernels, search)
        if not self.dual_coef_.any():
            raise ValueError(ROUNDING)
        self._couples_pairs = self._automatic and len(self.classes_) > 2
        if self._automatic:
            return
        self.__dict__.pop("_softmax_factor", None)  # of an earlier fit
        assert isinstance(training.targets, ClassTargets)
        if training.targets.reweighted and _costly_share(search) < _FEW_COSTLY_ROWS:
            warn(
                f"class_weight had no effect, or next to none: at C={float(self.C):g} the model "
                "fits nearly every training row, so it has no errors to weigh. Use C='auto', or a "
                "smaller C."
            )

    def _restore(self, state: Record) -> dict[str, int]:
        sizes = super()._restore(state)
        count = sizes["strata"]
        require(sizes["others"] == count - 1, "dual_coef_")
        require(sizes["machines"] == count * (count - 1) // 2, "intercept_")
        factor = state["softmax_factor"]
        require(factor is None if state["C_"] is None else factor and factor > 0, "softmax_factor")
        require(factor or not state["couples_pairs"], "couples_pairs")
        return sizes


def _costly_share(search: WeightSearch) -> float:
    """Return the share of the non-zero coefficients that are as large as their rows' costs."""
    sizes = np.abs(np.concatenate([svm.u for svm in search.best.svms]))
    costs = np.concatenate([loss.costs for loss in search.objective.losses])
    return np.count_nonzero(sizes >= costs) / np.count_nonzero(sizes)


def _by_class(scores: Array) -> Array:
    """Return decision values with a column for each class, also where there are two."""
    return np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 else scores
