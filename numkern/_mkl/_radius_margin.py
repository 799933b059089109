"""The radius-margin classifier."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from .._checks import check_choice
from .._history import History
from .._operators import FixedKernel
from .._state import ESTIMATORS
from .._typing import Array
from ..backends import Backend
from ._classifier import KernelClassifier, TrainingSet
from ._feature_scales import feature_shares, learn_scales
from ._radius_objective import RadiusObjective
from ._search import WeightSearch, length
from ._weights import learn_weights

_INNER_ITERATIONS = (
    1000  # of each search for the weights, while `max_iter` counts the scales' steps
)
_UNUSED = 1e-100  # the importance of a kernel of no weight, whose scales count if all are such


@ESTIMATORS.tagged("radius_margin_classifier")
class RadiusMarginClassifier(KernelClassifier):
    """An SVM that learns a weighted sum of kernels from the margin and the enclosing ball.

    Over K = Σ θ_j K_j with θ ≥ 0, it minimises ½ r²‖w‖² + Σ C_i·loss_i, where r is the radius of
    the smallest ball that holds the training rows (Gai, Chen and Zhang, NIPS 2010). The problem
    is convex up to scale, and ``duality_gap_`` certifies the global optimum. Several classes are
    told apart one against one, on one shared kernel.

    Parameters
    ----------
    kernels : list of kernels, one kernel or "precomputed", optional
        By default `kernel_bank()`. A function ``f(X, Y)`` is a kernel too. With "precomputed",
        X has shape (rows, training rows, kernels), or (rows, training rows) for one kernel. X may
        be a sequence of any objects if all kernels read them.
    C : float, default=10
        The cost of a margin error. It does not depend on the kernels' scale.
    loss : {"hinge", "squared_hinge"}, default="hinge"
    norm : {"l1", "l2", None}, default="l1"
        The constraint of the projected gradient, and the scale of ``weights_``. It does not
        change the optimum.
    solver : {"newton", "projected_gradient"}, default="newton"
        The second is the paper's, and needs many more iterations.
    class_weight : dict or "balanced", optional
        Multiplies C for each class.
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
        Each kernel's share of the squared radius. They sum to 1 and ignore the kernels' scales. A
        nearly diagonal kernel acts as a ridge, and can take a large share even on noise.
    feature_importances_ : ndarray of shape (n_features,)
        Only with an `AnisotropicRBF`: each feature's share of its learned squared distance.
    kernel_names_ : list of str
    kernel_ : callable
        The learned kernel, scaled to radius 1.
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
        As in ``SVC``, for ``kernel_``. Repeated rows are merged into the first of them.
    n_iter_ : int
    history_ : dict of ndarray
        "objective", "lower_bound" and "gap" after each iteration; with an `AnisotropicRBF`,
        "objective" and the "C" of its stage.
    """

    _fields = KernelClassifier._fields | {
        "radius_": "figure",
        "feature_importances_": "figure? features",
    }

    def __init__(
        self,
        kernels: Any = None,
        *,
        C: float = 10.0,
        loss: str = "hinge",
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the kernel and the classifier. `sample_weight` multiplies C for each row."""
        check_choice("norm", self.norm, ("l1", "l2", None))
        check_choice("solver", self.solver, ("newton", "projected_gradient"))
        with self._fitting() as (backend, history):
            training = self._training_set(X, y, sample_weight, backend)
            if any(kernel.learnable for kernel in training.kernels):
                unit_weights = self._fit_scales(training, backend, history)
            else:
                stack = training.gram_stack(training.kernels, backend)
                objective = RadiusObjective(stack, training.losses(self.C))
                search = learn_weights(
                    objective, self.solver, self.norm, self.tol, self.max_iter, history
                )
                unit_weights = self._store(training, training.kernels, search)
            self.weights_ = unit_weights / length(unit_weights, self.norm)
            self.radius_ = length(unit_weights, self.norm) ** -0.5
        return self

    def _fit_scales(self, training: TrainingSet, backend: Backend, history: History) -> Array:
        """Learn the anisotropic kernels' scales too; return the weights that give radius 1."""

        def solve(
            kernels: Sequence[FixedKernel], C: float, start: WeightSearch | None, tol: float
        ) -> WeightSearch:
            objective = RadiusObjective(training.gram_stack(kernels, backend), training.losses(C))
            return learn_weights(
                objective, self.solver, self.norm, tol, _INNER_ITERATIONS, History(), start
            )

        X = training.data.X[training.rows]
        learned = learn_scales(
            training.kernels, X, solve, self.C, self.tol, self.max_iter, backend, history
        )
        unit_weights = self._store(training, learned, solve(learned, self.C, None, self.tol))
        shares = np.zeros(X.shape[1])
        for j, kernel in enumerate(learned):
            if kernel.learnable:
                own = feature_shares(training.kernels[j], kernel, X.shape[1])
                shares += (self.importances_[j] + _UNUSED) * own
        self.feature_importances_ = shares / (shares.sum() or 1)
        self.duality_gap_ = np.nan
        return unit_weights
