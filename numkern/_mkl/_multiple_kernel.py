"""The margin-only multiple kernel classifier."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, Self

from .._state import ESTIMATORS
from ._classifier import KernelClassifier
from ._norm_objective import NormObjective
from ._weights import learn_weights


@ESTIMATORS.tagged("multiple_kernel_classifier")
class MultipleKernelClassifier(KernelClassifier):
    """An SVM that learns a weighted sum of kernels from the margin alone (ℓp-norm MKL).

    Over K = Σ θ_j K_j with θ ≥ 0 and ‖θ‖_p ≤ 1, it minimises ½‖w‖² + Σ C_i·loss_i. Unlike
    `RadiusMarginClassifier` it favours kernels of large scale, so normalise them first.

    Parameters
    ----------
    kernels, C, loss, class_weight
        As for `RadiusMarginClassifier`, but C applies to the kernels at the scale given.
    p : float, default=1
        At least 1. 1 chooses few kernels, and ``inf`` is the plain sum of all.
    tol, max_iter, device, memory_limit, n_jobs, verbose
        As for `RadiusMarginClassifier`.

    Attributes
    ----------
    weights_ : ndarray of shape (n_kernels,)
        θ, of unit p-norm. A kernel that is constant on the training rows gets 0.
    importances_ : ndarray of shape (n_kernels,)
        Each kernel's share of ‖w‖².
    kernel_ : callable
        The sum under ``weights_``.
    kernel_names_, jitter_, objective_, duality_gap_, n_iter_, history_
        As for `RadiusMarginClassifier`.
    classes_, support_, support_vectors_, n_support_, dual_coef_, intercept_ : ndarray
        As in ``SVC``, for ``kernel_``. Repeated rows are merged into the first of them.
    """

    def __init__(
        self,
        kernels: Any = None,
        *,
        C: float = 10.0,
        loss: str = "hinge",
        p: float = 1.0,
        class_weight: Mapping[Any, float] | str | None = None,
        tol: float = 1e-3,
        max_iter: int = 1000,
        device: str = "cpu",
        memory_limit: float | str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.kernels = kernels
        self.C = C
        self.loss = loss
        self.p = p
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.device = device
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the kernel and the classifier. `sample_weight` multiplies C for each row."""
        if not (isinstance(self.p, Real) and self.p >= 1):
            raise ValueError(f"p must be a number of at least 1, or inf; got {self.p!r}.")
        with self._fitting() as (backend, history):
            training = self._training_set(X, y, sample_weight, backend)
            stack = training.gram_stack(training.kernels, backend)
            objective = NormObjective(stack, training.losses(self.C), float(self.p))
            search = learn_weights(objective, "newton", None, self.tol, self.max_iter, history)
            self.weights_ = self._store(training, training.kernels, search)
        return self
