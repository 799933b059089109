"""The classifier for a table as it comes."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from .._checks import check_weights
from .._estimator import partitionwise
from .._holdout import Observations
from .._inputs import check_targets, class_factors, encode_classes, warn_of_lost_classes
from .._state import ESTIMATORS, Record, require
from .._typing import Array
from ..backends import to_host
from ._base import AutoKernelEstimator
from ._members import Job
from ._outcomes import Predicted
from ._probabilities import Logits
from ._response import ClassResponse


@ESTIMATORS.tagged("auto_kernel_classifier")
class AutoKernelClassifier(ClassifierMixin, AutoKernelEstimator):
    """A classifier that learns its kernels, with calibrated probabilities and nothing to tune.

    X may hold numbers of any unit, text, categories, booleans, dates and gaps, and may be
    memory-mapped or a Dask collection. The model is a blend of kernel machines, boosted trees and,
    for a wide table, linear models. A large table's kernel machines are fitted in overlapping
    cells, in a time that is linear in the rows. The fit is not convex, and has no certificate.

    Parameters
    ----------
    class_weight : dict or "balanced", optional
        The probabilities become those of a population in which each class is that much more common.
    kernels : dict, optional
        From a column, or a tuple of columns, to a kernel, such as ``{"peptide": Spectrum(3)}``. It
        takes the place of what the model would do with those columns, and its amplitude is learned.
    categorical_features : "auto", or positions, names or a mask, default="auto"
        Numeric columns to treat as categories. Text and pandas categories always are.
    cell_size : "auto" or int, default="auto"
        The most distinct rows in one exact fit. Under "auto" a table of up to 3000 is fitted
        whole, and a larger one in cells of 1500; both are less if `memory_limit` calls for it.
    random_state : int or RandomState, optional
        Draws the samples that stand for a large table. The fit of a small one draws nothing. It
        depends on the order of the rows only if that betrays groups.
    device, memory_limit, n_jobs, verbose
        As for `RadiusMarginClassifier`.

    Attributes
    ----------
    classes_ : ndarray
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the squared change of the prediction, when that column takes another
        row's value. They sum to 1.
    objective_ : float
        What the search for the kernel minimised. Values from different tables do not compare.
    n_iter_ : int
    history_ : dict of ndarray
        The best "objective" so far, after each of at most 20 evaluations.
    """

    _fields = AutoKernelEstimator._fields | {"classes_": "label classes"}

    def __init__(
        self,
        *,
        class_weight: Mapping[Any, float] | str | None = None,
        kernels: Mapping[Any, Any] | None = None,
        categorical_features: Any = "auto",
        cell_size: int | str = "auto",
        random_state: Any = None,
        device: str = "cpu",
        memory_limit: float | str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.class_weight = class_weight
        self.kernels = kernels
        self.categorical_features = categorical_features
        self.cell_size = cell_size
        self.random_state = random_state
        self.device = device
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the classifier. A whole weight is a number of copies of its row.

        `groups` labels the rows that belong together, such as a patient's. The probabilities are
        then those for a new group, or for a known one if the labels are also a column of X.
        """
        with self._fitting() as (backend, history):
            source = self._read_training(X, backend)
            classes, labels = encode_classes(check_targets(y, source.shape[0]))
            weights = check_weights(to_host(sample_weight), len(labels))
            totals = np.bincount(labels, weights)
            factors = class_factors(self.class_weight, classes, totals)
            present = np.flatnonzero((totals > 0) & (factors > 0))
            if len(present) < 2:
                raise ValueError(
                    f"y has only {len(present)} class of positive weight; a classifier needs two."
                )
            warn_of_lost_classes(classes, present)
            self.classes_ = classes[present]
            # Of two classes, the second one's indicator says it all.
            indicated = present[1:] if len(present) == 2 else present
            Y = labels[:, None] == indicated
            weights = weights * (factors[labels] > 0)
            held_out = self._learn(source, Y, weights, groups, backend, history)
            self._logits = Logits.calibrate(held_out, self._response(), factors[present])
        return self

    @partitionwise
    def decision_function(self, X: Any) -> Array:
        """Return the log odds of ``classes_[1]``, or for more classes a logit for each."""
        return self._shaped(self._scored(X))

    @partitionwise
    def predict_proba(self, X: Any) -> Array:
        """Return each class's probability."""
        check_is_fitted(self)
        logits, response = self._logits, self._response()
        found = self._predict(X, lambda new, _: logits(new, response))
        return np.asarray(softmax(found, axis=1))

    @partitionwise
    def predict(self, X: Any) -> Array:
        """Return the most probable class."""
        chosen = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[chosen])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the given rows."""
        predicted = np.asarray(self.predict(X))
        return float(accuracy_score(to_host(y), predicted, sample_weight=to_host(sample_weight)))

    def _response(self) -> ClassResponse:
        return ClassResponse(self._standardiser)

    def _outputs(self, job: Job, rows: Observations) -> tuple[Job, Array, tuple[()]]:
        return job, np.zeros(rows.Y.shape[1], int), ()

    def _scores(self, new: Predicted) -> Array:
        logits = self._logits(new, self._response())
        return np.diff(logits) if len(self.classes_) == 2 else logits

    def _shaped(self, by_output: Array, axis: int = 1) -> Array:
        return by_output.squeeze(axis) if len(self.classes_) == 2 else by_output

    @property
    def _has_copies(self) -> bool:
        return self._logits.copies is not None

    def _state(self) -> Record:
        return super()._state() | {"logits": self._logits.state()}

    def _restore(self, state: Record) -> dict[str, int]:
        sizes = super()._restore(state)
        count = sizes["classes"]
        require(count > 1 and sizes["targets"] == (1 if count == 2 else count), "classes_")
        require(sizes["outputs"] == sizes["targets"], "bundles")
        self._logits = Logits.restore(state["logits"], sizes["ways"], count)
        return sizes
