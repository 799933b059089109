"""The classifier for a table as it comes."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from .._checks import check_weights
from .._estimator import blockwise
from .._inputs import check_targets, class_factors, encode_classes
from .._state import ESTIMATORS, Record, require
from .._typing import Array
from ..backends import to_host
from ._base import AutoKernelEstimator
from ._calibration import HeldOutClasses
from ._training import TrainingSet


@ESTIMATORS.tagged("auto_kernel_classifier")
class AutoKernelClassifier(ClassifierMixin, AutoKernelEstimator):
    """A classifier that learns its kernels, with calibrated probabilities and nothing to tune.

    It blends three kernel machines: a Gaussian one, the same in a learned metric, and a Gaussian
    process with a learned scale for each column. X may hold numbers of any unit, text, categories,
    booleans, dates and gaps. The fit is cubic in the rows, is not convex, and has no certificate.

    Parameters
    ----------
    class_weight : dict or "balanced", optional
        The probabilities become those of a population in which each class is that much more common.
    categorical_features : "auto", or positions, names or a mask, default="auto"
        Numeric columns to treat as categories. Text and pandas categories always are.
    cell_size : "auto" or int, default="auto"
        The most distinct rows in one exact fit. All rows go into one, so a table of more is
        refused; under "auto", only `memory_limit` bounds it.
    random_state : ignored
        The result depends only on the set of weighted rows, and not even on their order.
    device, memory_limit, n_jobs, verbose
        As for `RadiusMarginClassifier`.

    Attributes
    ----------
    classes_ : ndarray
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the squared change of the Gaussian process's prediction, when that
        column takes another row's value. They sum to 1.
    objective_ : float
        Minus the log posterior of the Gaussian process's kernel, up to a constant.
    n_iter_ : int
    history_ : dict of ndarray
        The best "objective" so far, after each of at most 20 evaluations.
    """

    _classifies = True
    _folds = 2  # the cheapest; labels need no more
    _fields = AutoKernelEstimator._fields | {
        "classes_": "label classes",
        "slope": "real",
        "offsets": "real classes",
    }

    def __init__(
        self,
        *,
        class_weight: Mapping[Any, float] | str | None = None,
        categorical_features: Any = "auto",
        cell_size: int | str = "auto",
        random_state: Any = None,
        device: str = "cpu",
        memory_limit: float | str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.class_weight = class_weight
        self.categorical_features = categorical_features
        self.cell_size = cell_size
        self.random_state = random_state
        self.device = device
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the kernels and the classifier. A weight is a number of repeats of its row."""
        with self._fitting() as (backend, history):
            table = self._read_training(X)
            classes, labels = encode_classes(check_targets(y, len(table)))
            weights = check_weights(to_host(sample_weight), len(table))
            totals = np.bincount(labels, weights)
            factors = class_factors(self.class_weight, classes, totals)
            present = np.flatnonzero((totals > 0) & (factors > 0))
            if len(present) < 2:
                raise ValueError(
                    f"y has only {len(present)} class of positive weight; a classifier needs two."
                )
            self.classes_ = classes[present]
            # Of two classes, the second one's indicator says it all.
            indicated = present[1:] if len(present) == 2 else present
            Y = (labels[:, None] == indicated).astype(float)
            self._learn(table, Y, weights * (factors[labels] > 0), backend, history)
            self._offsets: Array = self._offsets + np.log(factors[present])
        return self

    @blockwise
    def decision_function(self, X: Any) -> Array:
        """Return the log odds of ``classes_[1]``, or for more classes a logit for each."""
        logits = self._logits(X)
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    @blockwise
    def predict_proba(self, X: Any) -> Array:
        """Return each class's probability."""
        return np.asarray(softmax(self._logits(X), axis=1))

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return the most probable class."""
        chosen = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[chosen])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the given rows."""
        return float(super().score(X, to_host(y), to_host(sample_weight)))

    def _logits(self, X: Any) -> Array:
        scores = self._for_each_class(self._predict(self._read_new(X)))
        return np.asarray(self._slope * scores + self._offsets)

    def _for_each_class(self, targets: Array) -> Array:
        return (
            np.concatenate([1 - targets, targets], axis=-1) if len(self.classes_) == 2 else targets
        )

    def _scores(self, standardised: Array) -> Array:
        return self._for_each_class(self._targets(standardised))

    def _classes_of(self, data: TrainingSet) -> HeldOutClasses:
        return HeldOutClasses(self._scores(data.rows.Y).round(), data.rows.weight)

    def _loss(self, data: TrainingSet, held_out: Array) -> float:
        return self._classes_of(data).calibrate_one(self._scores(held_out)).loss

    def _shares(self, data: TrainingSet, held_out: Array) -> Array:
        """The shares are those of the softmax's slopes, so this sets its other parameters too."""
        classes = self._classes_of(data)
        slopes, power, _ = classes.calibrate(self._scores(held_out))
        self._slope = float(slopes.sum())
        self._offsets = power * classes.log_shares
        return slopes / self._slope

    def _restore(self, state: Record) -> dict[str, int]:
        sizes = super()._restore(state)
        count = sizes["classes"]
        require(count > 1 and sizes["targets"] == (1 if count == 2 else count), "classes_")
        return sizes
