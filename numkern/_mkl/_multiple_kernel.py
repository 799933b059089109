"""The margin-only multiple kernel classifier and regressor."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from .._history import History
from .._operators import FixedKernel, GramStack
from .._optim import MarginLoss
from .._state import ESTIMATORS
from ._classifier import KernelClassifier
from ._machine import KernelMachine
from ._norm_objective import NormObjective
from ._problem import SVMProblem
from ._regressor import KernelRegressor
from ._search import WeightSearch
from ._weights import learn_weights


class MultipleKernelMachine(KernelMachine):
    """Minimises the plain SVM value, over weights of unit p-norm."""

    p: float

    def _check_parameters(self) -> None:
        if not (isinstance(self.p, Real) and self.p >= 1):
            raise ValueError(f"p must be a number of at least 1, or inf; got {self.p!r}.")
        super()._check_parameters()

    def _objective(self, stack: GramStack, losses: Sequence[MarginLoss]) -> NormObjective:
        return NormObjective(stack, losses, float(self.p))

    def _minimize(
        self, training: SVMProblem, C: float, history: History
    ) -> tuple[list[FixedKernel], WeightSearch]:
        stack = training.gram_stack(training.kernels)
        objective = self._objective(stack, training.targets.losses(C))
        search = learn_weights(objective, "newton", None, self.tol, self.max_iter, history)
        return training.kernels, search

    @property
    def _weight_norm(self) -> float:
        return float(self.p)

    def _kernel_size(self, stack: GramStack) -> float:
        """Return half the squared diameter of the sum under equal weights of unit norm."""
        diameters = stack.squared_diameters()
        return float(diameters.sum() / len(diameters) ** (1 / self.p) / 2)


@ESTIMATORS.tagged("multiple_kernel_classifier")
class MultipleKernelClassifier(KernelClassifier, MultipleKernelMachine):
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
    shares_ : ndarray of shape (n_kernels,)
        Each kernel's share of ‖w‖².
    kernel_ : callable
        The sum under ``weights_``.
    importances_, view_importances_, C_, cv_results_, kernel_names_, jitter_, objective_
        As for `RadiusMarginClassifier`.
    duality_gap_, n_iter_, history_
        Likewise.
    classes_, support_, support_vectors_, n_support_, dual_coef_, intercept_ : ndarray
        As in ``SVC``, for ``kernel_``. Repeated rows are merged into the first of them.
    """

    def __init__(
        self,
        kernels: Any = None,
        *,
        C: float | str = "auto",
        loss: str = "auto",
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


@ESTIMATORS.tagged("multiple_kernel_regressor")
class MultipleKernelRegressor(KernelRegressor, MultipleKernelMachine):
    """Support vector regression that learns a weighted sum of kernels from the margin alone.

    Over K = Σ θ_j K_j with θ ≥ 0 and ‖θ‖_p ≤ 1, it minimises ½‖w‖² + Σ C_i·(|y_i − f(x_i)| − ε)₊.
    With one kernel and a fixed C, it is ``SVR`` on the standardised y.

    Parameters
    ----------
    kernels, C, epsilon
        As for `RadiusMarginRegressor`, but C applies to the kernels at the scale given.
    p, tol, max_iter, device, memory_limit, n_jobs, verbose
        As for `MultipleKernelClassifier`.

    Attributes
    ----------
    weights_, shares_, kernel_
        As for `MultipleKernelClassifier`.
    importances_, view_importances_, C_, cv_results_, kernel_names_, jitter_, objective_
        As for `RadiusMarginRegressor`.
    support_, support_vectors_, n_support_, dual_coef_, intercept_, duality_gap_, n_iter_, history_
        Likewise.
    """

    def __init__(
        self,
        kernels: Any = None,
        *,
        C: float | str = "auto",
        epsilon: float = 0.1,
        p: float = 1.0,
        tol: float = 1e-3,
        max_iter: int = 1000,
        device: str = "cpu",
        memory_limit: float | str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.kernels = kernels
        self.C = C
        self.epsilon = epsilon
        self.p = p
        self.tol = tol
        self.max_iter = max_iter
        self.device = device
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.verbose = verbose
