"""The radius-margin classifier and regressor."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._checks import check_choice
from .._estimator import Claim
from .._history import History
from .._operators import FixedKernel, GramStack
from .._optim import MarginLoss
from .._state import ESTIMATORS
from .._typing import Array
from ..backends import Backend
from ._classifier import KernelClassifier
from ._feature_scales import feature_shares, learn_scales
from ._machine import KernelMachine
from ._objective import Iterate
from ._problem import SVMProblem
from ._radius_objective import RadiusObjective
from ._regressor import KernelRegressor
from ._search import WeightSearch, length
from ._weights import learn_weights

# Of each search for the weights, while `max_iter` counts the scales' steps.
_INNER_ITERATIONS = 1000
_UNUSED = 1e-100  # the share of a kernel of no weight, whose scales count if all are such


class RadiusMarginMachine(KernelMachine):
    """Minimises the radius-margin objective, over the weights and any anisotropic scales."""

    norm: str | None
    solver: str

    _learns_scales = True
    _fields = KernelMachine._fields | {
        "radius_": "figure",
        "feature_importances_": "figure? features",
    }

    def _check_parameters(self) -> None:
        check_choice("norm", self.norm, ("l1", "l2", None))
        check_choice("solver", self.solver, ("newton", "projected_gradient"))
        super()._check_parameters()

    def _objective(self, stack: GramStack, losses: Sequence[MarginLoss]) -> RadiusObjective:
        return RadiusObjective(stack, losses)

    def _minimize(
        self, training: SVMProblem, C: float, history: History
    ) -> tuple[list[FixedKernel], WeightSearch]:
        if training.learnable:
            kernels = self._learn_scales(training, training.kernels, C, history)
            return kernels, self._solve(training, kernels, C, None, self.tol)
        stack = training.gram_stack(training.kernels)
        objective = self._objective(stack, training.targets.losses(C))
        search = learn_weights(objective, self.solver, self.norm, self.tol, self.max_iter, history)
        return training.kernels, search

    def _fold_stacks(self, training: SVMProblem, trains: list[Array]) -> list[GramStack]:
        """Each fold learns its own scales, once: doing so at every C would cost as many fits."""
        if not training.learnable:
            return super()._fold_stacks(training, trains)
        C = 1 / training.targets.weights.mean()
        learned = [
            self._learn_scales(training.subset(t), training.kernels, C, History()) for t in trains
        ]
        share = replace(training, budget=training.budget // len(trains))
        return [share.gram_stack(kernels) for kernels in learned]

    def _learn_scales(
        self, training: SVMProblem, kernels: list[FixedKernel], C: float, history: History
    ) -> list[FixedKernel]:
        X = training.data.X[training.rows]
        solve = partial(self._solve, training)
        return learn_scales(
            kernels, X, solve, C, self.tol, self.max_iter, training.backend, history
        )

    def _solve(
        self,
        training: SVMProblem,
        kernels: Sequence[FixedKernel],
        C: float,
        start: Iterate | None,
        tol: float,
    ) -> WeightSearch:
        objective = self._objective(training.gram_stack(kernels), training.targets.losses(C))
        return learn_weights(
            objective, self.solver, self.norm, tol, _INNER_ITERATIONS, History(), start
        )

    def _store(
        self, training: SVMProblem, kernels: Sequence[FixedKernel], search: WeightSearch
    ) -> None:
        super()._store(training, kernels, search)
        size = length(search.weights, self.norm)
        self.weights_ = search.weights / size
        self.radius_ = size**-0.5
        if training.learnable:
            self.feature_importances_ = self._feature_shares(training, kernels)
            self.duality_gap_ = np.nan

    def _claim(self, X: Any, y: Any, sample_weight: Any, backend: Backend) -> Claim:
        if hasattr(self, "feature_importances_"):
            raise ValueError(
                "This model learned the scales of an AnisotropicRBF. That problem is not convex, "
                "so the fit is a local minimum, and there is no certificate to verify."
            )
        return super()._claim(X, y, sample_weight, backend)

    def _feature_shares(self, training: SVMProblem, learned: Sequence[FixedKernel]) -> Array:
        shares = np.zeros(training.data.X.shape[1])
        for j, kernel in enumerate(learned):
            if kernel.learnable:
                own = feature_shares(training.kernels[j], kernel, len(shares))
                shares += (self.shares_[j] + _UNUSED) * own
        return np.asarray(shares / (shares.sum() or 1))


@ESTIMATORS.tagged("radius_margin_classifier")
class RadiusMarginClassifier(KernelClassifier, RadiusMarginMachine):
    """An SVM that learns a weighted sum of kernels from the margin and the enclosing ball.

    Over K = Σ θ_j K_j with θ ≥ 0, it minimises ½ r²‖w‖² + Σ C_i·loss_i, where r is the radius of
    the smallest ball that holds the training rows (Gai, Chen and Zhang, NIPS 2010). The problem
    is convex up to scale, and ``duality_gap_`` certifies the global optimum. Several classes are
    told apart one against one, on one shared kernel.

    Parameters
    ----------
    kernels : list of kernels, one kernel or "precomputed", optional
        By default X is a raw table, which is encoded and scaled, and held-out rows choose between
        a list of smooth kernels and a list of rough ones. Kernels that you give read X as it is. A
        function ``f(X, Y)`` is a kernel too. With "precomputed", X has shape (rows, training rows,
        kernels), or (rows, training rows) for one kernel. X may be a sequence of any objects if
        all kernels read them.
    C : float or "auto", default="auto"
        The cost of a margin error. It does not depend on the kernels' scale. "auto" chooses a power
        of two on three held-out folds, which also give `predict_proba` and the importances.
    loss : {"auto", "hinge", "squared_hinge"}, default="auto"
        "auto" is the paper's hinge at a given C, and the squared hinge where C is chosen.
    norm : {"l1", "l2", None}, default="l1"
        The constraint of the projected gradient, and the scale of ``weights_``. It does not
        change the optimum.
    solver : {"newton", "projected_gradient"}, default="newton"
        The second is the paper's, and needs many more iterations.
    class_weight : dict or "balanced", optional
        Multiplies C for each class. A fit at a fixed C warns if that had no effect.
    tol : float, default=1e-3
        The relative duality gap at which to stop.
    max_iter : int, default=1000
        The most times that the ball and the SVMs are solved.
    device : {"cpu", "cuda"}, default="cpu"
        "cuda" fits and predicts on CuPy's current GPU, and needs the extra cuda12 or cuda13.
        Without a GPU, `fit` raises an error, and a fitted model warns and runs on the CPU.
    memory_limit : int or str, optional
        Bytes, or text such as "1GB", that a call may use beside X and its result. By default half
        of the memory available. It applies to the host and to a GPU, each for itself.
    n_jobs : int, optional
        Threads; all cores by default.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    weights_ : ndarray of shape (n_kernels,)
        θ for the kernels as given, of unit `norm`; with ``norm=None``, of radius 1.
    importances_ : ndarray of shape (n_kernels,)
        Only with ``C="auto"``: the rise in held-out loss when a kernel reads shuffled rows, floored
        at 0. They sum to 1, and are equal if none rises.
    shares_ : ndarray of shape (n_kernels,)
        Each kernel's share of the squared radius. They sum to 1 and ignore the kernels' scales. A
        nearly diagonal kernel acts as a ridge, and can take most of it even on noise.
    view_importances_ : dict of str to float
        The same as ``importances_``, for each view of ``kernel_bank(views)`` as a whole.
    C_ : float
        Only with ``C="auto"``: the C of this fit. It is 1 if under ten rows can be held out.
    cv_results_ : dict of ndarray
        Only with ``C="auto"``: each "C" that was tried, and its weighted held-out "loss". That is
        the Brier score of the calibrated margins.
    feature_importances_ : ndarray of shape (n_features,)
        Only with an `AnisotropicRBF`: each feature's share of its learned squared distance.
    kernel_names_ : list of str
    kernel_ : callable
        The learned kernel, scaled to radius 1. It takes X in the form that `fit` did.
    jitter_ : ndarray of shape (n_kernels,)
        What was added to the diagonal of each training matrix, because rounding had made it
        indefinite. The certificate is about those sums. It is 0 for the compiled kernels.
    radius_ : float
        The radius under ``weights_``.
    objective_ : float
        The objective of the fitted model, an upper bound on the optimum.
    duality_gap_ : float
        (objective − lower bound) / objective. It is NaN with an `AnisotropicRBF`, which makes the
        problem non-convex: the fit is then a local minimum.
    classes_, support_, support_vectors_, n_support_, dual_coef_, intercept_ : ndarray
        As in ``SVC``, for ``kernel_``. Repeated rows are merged into the first of them. If the
        table holds more than numbers, ``support_vectors_`` is empty: take its rows ``support_``.
    n_iter_ : int
    history_ : dict of ndarray
        "objective", "lower_bound" and "gap" after each iteration; with an `AnisotropicRBF`,
        "objective" and the "C" of its stage.
    """

    _fields = KernelClassifier._fields | RadiusMarginMachine._fields

    def __init__(
        self,
        kernels: Any = None,
        *,
        C: float | str = "auto",
        loss: str = "auto",
        norm: str | None = "l1",
        solver: str = "newton",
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
        self.norm = norm
        self.solver = solver
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.device = device
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.verbose = verbose


@ESTIMATORS.tagged("radius_margin_regressor")
class RadiusMarginRegressor(KernelRegressor, RadiusMarginMachine):
    """Support vector regression that learns a weighted sum of kernels, with a certified optimum.

    Over K = Σ θ_j K_j with θ ≥ 0, it minimises ½ r²‖w‖² + Σ C_i·(|y_i − f(x_i)| − ε)₊, where r is
    the radius of the smallest ball that holds the training rows. y is standardised inside, under
    the sample weights, so predictions follow any shift or scale of it.

    Parameters
    ----------
    kernels
        As for `RadiusMarginClassifier`.
    C : float or "auto", default="auto"
        The cost of an error of one standard deviation of y. "auto" chooses a power of two on three
        held-out folds, which also give the importances.
    epsilon : float, default=0.1
        The largest error that costs nothing, in standard deviations of y.
    norm, solver, tol, max_iter, device, memory_limit, n_jobs, verbose
        As for `RadiusMarginClassifier`.

    Attributes
    ----------
    weights_, importances_, shares_, view_importances_, feature_importances_, kernel_names_, kernel_
        As for `RadiusMarginClassifier`.
    C_, cv_results_, jitter_, radius_, objective_, duality_gap_, n_iter_, history_
        Likewise, for the standardised y. The held-out loss is the mean squared error.
    support_, support_vectors_, n_support_, dual_coef_, intercept_ : ndarray
        As in ``SVR``, for ``kernel_`` and in the units of y. Repeated rows are merged into the
        first of them. A constant model keeps one row, with a coefficient of 0.
    """

    _fields = KernelRegressor._fields | RadiusMarginMachine._fields

    def __init__(
        self,
        kernels: Any = None,
        *,
        C: float | str = "auto",
        epsilon: float = 0.1,
        norm: str | None = "l1",
        solver: str = "newton",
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
        self.norm = norm
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.device = device
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.verbose = verbose
