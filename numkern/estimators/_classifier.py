"""The radius-margin classifier."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._blocks import blocks
from .._checks import check_choice, check_number, check_weights
from .._typing import Array, Matrix
from ..kernels import kernel_bank
from ..kernels._families import Kernel, as_kernel
from ..kernels._gram import GramStack
from ..kernels._mixture import Mixture, PrecomputedMixture
from ..solvers._kernel_learning import learn_weights, length
from ..solvers._radius_margin import RadiusMargin
from ._base import KernelEstimator, check_finite, encode_classes
from ._one_vs_one import decide, make_tasks, pack
from ._rows import distinct_rows


class RadiusMarginClassifier(ClassifierMixin, KernelEstimator):
    """An SVM that learns a weighted sum of kernels from the margin and the enclosing ball.

    Over K = Σ θ_j K_j with θ ≥ 0, it minimises ½ r²‖w‖² + Σ C_i·loss_i, where r is the radius of
    the smallest ball that holds the training rows (Gai, Chen and Zhang, NIPS 2010). The problem
    is convex up to scale, and ``duality_gap_`` certifies the global optimum. Several classes are
    told apart one against one, on one shared kernel.

    Parameters
    ----------
    kernels : list of kernels, one kernel or "precomputed", optional
        By default `kernel_bank()`. A function ``f(X, Y)`` is a kernel too. With "precomputed",
        X has shape (rows, training rows, kernels), or (rows, training rows) for one kernel.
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
    device : {"cpu"}, default="cpu"
    memory_limit : int or str, optional
        Bytes, or text such as "1GB", for cached kernel values. By default a quarter of memory.
    n_jobs : int, optional
        Threads; all cores by default.
    verbose : int, default=0
        Whether to print each iteration.

    Attributes
    ----------
    weights_ : ndarray of shape (n_kernels,)
        θ for the kernels as given, of unit `norm`; with ``norm=None``, of radius 1.
    importances_ : ndarray of shape (n_kernels,)
        Each kernel's share of the squared radius. They sum to 1 and ignore the kernels' scales. A
        nearly diagonal kernel acts as a ridge, and can take a large share even on noise.
    kernel_names_ : list of str
    kernel_ : callable
        The learned kernel, scaled to radius 1.
    radius_ : float
        The radius under ``weights_``.
    objective_ : float
        The objective of the fitted model, an upper bound on the optimum.
    duality_gap_ : float
        (objective − lower bound) / objective.
    classes_, support_, support_vectors_, n_support_, dual_coef_, intercept_ : ndarray
        As in ``SVC``, for ``kernel_``. Repeated rows are merged into the first of them.
    n_iter_ : int
    history_ : dict of ndarray
        "objective", "lower_bound" and "gap" after each iteration.
    """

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
        self.kernels, self.C, self.loss, self.norm, self.solver = kernels, C, loss, norm, solver
        self.class_weight, self.tol, self.max_iter = class_weight, tol, max_iter
        self.device, self.memory_limit, self.n_jobs = device, memory_limit, n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the kernel and the classifier. `sample_weight` multiplies C for each row."""
        check_number("C", self.C, most=1e100)
        check_choice("loss", self.loss, ("hinge", "squared_hinge"))
        check_choice("norm", self.norm, ("l1", "l2", None))
        check_choice("solver", self.solver, ("newton", "projected_gradient"))
        with self._fitting() as (backend, budget, history):
            if self._precomputed:
                X, y = self._check_data(_check_stack(X, np.size(y)), y, allow_nd=True)
            else:
                X, y = self._check_data(X, y)
            rows, labels, weights, costs = self._training_rows(X, y, sample_weight)
            if self._precomputed:
                matrices = np.atleast_3d(X)
                names = [f"precomputed {j}" for j in range(matrices.shape[2])]
                stack = GramStack.precomputed(matrices, names, rows, backend, budget // 2)
            else:
                kernels, sample = self._kernel_list(), self._sample(X[rows], backend, weights)
                terms, names = [k._term(sample) for k in kernels], [k._label() for k in kernels]
                stack = GramStack.of(terms, names, X[rows], backend, budget // 2)

            count = len(self.classes_)
            tasks = make_tasks(labels, count)
            objective = RadiusMargin(stack, tasks, costs, self.loss != "hinge", budget // 2)
            search = learn_weights(
                objective, self.solver, self.norm, self.tol, self.max_iter, history
            )

            best = search.best
            unit = objective.weights(best.theta / best.r2)
            self.kernel_ = (
                PrecomputedMixture(unit) if self._precomputed else Mixture(terms, unit, X.shape[1])
            )
            self.kernel_names_ = names
            self.weights_ = unit / length(unit, self.norm)
            self.radius_ = length(unit, self.norm) ** -0.5
            self.importances_ = objective.importances(best)
            self.objective_, self.duality_gap_ = best.upper, search.gap
            coefficients = pack(labels, count, tasks, best.machines)
            support = np.flatnonzero(coefficients.any(axis=0))
            support = support[np.lexsort((rows[support], labels[support]))]
            self.support_, self.dual_coef_ = rows[support], coefficients[:, support]
            self.support_vectors_ = np.empty((0, 0)) if self._precomputed else X[self.support_]
            self.n_support_ = np.bincount(labels[support], minlength=count)
            self.intercept_ = np.array([machine.intercept for machine in best.machines])
        return self

    def decision_function(self, X: Any) -> Array:
        """Return the margin toward ``classes_[1]``, or for more classes one score for each."""
        check_is_fitted(self)

        def task(K: Array) -> Array:
            return decide(check_finite(K), self.dual_coef_, self.intercept_, self.n_support_)

        kernel = self.kernel_
        if isinstance(kernel, PrecomputedMixture):
            X = _check_stack(X, self.n_features_in_, len(self.weights_))
            X = self._check_new(X, allow_nd=True)
            return np.concatenate([task(kernel(X[s, self.support_])) for s in blocks(len(X), 256)])
        X = self._check_new(X)
        with self._backend() as backend:
            cross = kernel._against(self.support_vectors_, backend)
            return np.concatenate(list(cross.map(task, X)))

    def predict(self, X: Any) -> Array:
        """Return the class of each row."""
        scores = self.decision_function(X)
        chosen = (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        return np.asarray(self.classes_[chosen])

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; if `deep`, also each kernel's, as in ``kernels__0__gamma``."""
        params: dict[str, Any] = super().get_params(deep)
        if deep and isinstance(self.kernels, list | tuple):
            for j, kernel in enumerate(self.kernels):
                params[f"kernels__{j}"] = kernel
                if isinstance(kernel, Kernel):
                    params |= {f"kernels__{j}__{k}": v for k, v in kernel.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, including ``kernels__0`` and ``kernels__0__gamma``."""
        self.kernels = params.pop("kernels", self.kernels)
        if isinstance(self.kernels, list | tuple):
            valid = self.get_params()
            for key in sorted(key for key in params if key.startswith("kernels__")):
                position, _, name = key.removeprefix("kernels__").partition("__")
                if f"kernels__{position}" not in valid:
                    raise ValueError(f"Invalid parameter {key!r} for {len(self.kernels)} kernels.")
                kernels, value = list(self.kernels), params.pop(key)
                if name:  # on a copy, as the list may be shared with other estimators
                    value = clone(as_kernel(kernels[int(position)], key)).set_params(
                        **{name: value}
                    )
                kernels[int(position)] = value
                self.kernels = kernels
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._precomputed
        tags.input_tags.sparse = not self._precomputed
        return tags

    @property
    def _precomputed(self) -> bool:
        return isinstance(self.kernels, str) and self.kernels == "precomputed"

    def _kernel_list(self) -> list[Kernel]:
        if self.kernels is None:
            return kernel_bank()
        if not isinstance(self.kernels, list | tuple):
            return [as_kernel(self.kernels, "kernels, unless a list or 'precomputed',")]
        if not self.kernels:
            raise ValueError("kernels is empty; give at least one kernel, or None for the default.")
        return [as_kernel(kernel, f"kernels[{j}]") for j, kernel in enumerate(self.kernels)]

    def _training_rows(self, X: Matrix, y: Array, sample_weight: Any) -> tuple[Array, ...]:
        """Set ``classes_``; return the rows to train on, with their labels, weights and costs."""
        classes, labels = encode_classes(y)
        weights = check_weights(sample_weight, len(y))
        factors = _class_factors(self.class_weight, classes, np.bincount(labels, weights))
        weights = weights * (factors[labels] > 0)
        identities = np.arange(len(y))[:, None] if self._precomputed else X
        rows, weights = distinct_rows(identities, labels, weights)
        present, renumbered = np.unique(labels[rows], return_inverse=True)
        if len(present) < 2:
            raise ValueError(
                f"y has only {len(present)} class of positive weight; a classifier needs two."
            )
        self.classes_ = classes[present]
        return rows, renumbered, weights, self.C * weights * factors[labels[rows]]


def _class_factors(class_weight: Any, classes: Array, totals: Array) -> Array:
    if isinstance(class_weight, Mapping):
        names = classes.tolist()
        unknown = [key for key in class_weight if key not in names]
        # A fold of a cross-validation may lack a class; a misspelt key leaves one unweighted.
        if unknown and any(name not in class_weight for name in names):
            raise ValueError(f"class_weight names {unknown}, but the classes are {names}.")
        return np.array(
            [check_number(f"class_weight[{n!r}]", class_weight.get(n, 1), zero=True) for n in names]
        )
    check_choice("class_weight, if it is no dict,", class_weight, ("balanced", None))
    if class_weight is None:
        return np.ones(len(classes))
    return np.asarray(totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1))


def _check_stack(X: Any, columns: int, kernels: int | None = None) -> Any:
    """Require the shape of precomputed input: square to fit, and of `kernels` kernels after."""
    listed = isinstance(X, list | tuple) and any(getattr(item, "ndim", 0) > 1 for item in X)
    shape: tuple[int, ...] = () if listed else np.shape(X)
    if (
        len(shape) not in (2, 3)
        or sparse.issparse(X)
        or shape[1] != columns
        or (shape[0] != columns if kernels is None else (*shape, 1)[2] != kernels)
        or 0 in shape
    ):
        wanted = (columns, columns, "kernels") if kernels is None else ("rows", columns, kernels)
        raise ValueError(
            "With kernels='precomputed', X must be a dense array of shape (rows, training rows, "
            f"kernels) = ({', '.join(map(str, wanted))}); got "
            f"{'a list of matrices' if listed else f'shape {shape}'}. Use "
            "np.stack(matrices, axis=-1)."
        )
    return X
