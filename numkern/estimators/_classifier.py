"""What the two classifiers share: their input, their fitted model and its predictions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._checks import check_choice, check_number, check_weights
from .._memory import reserve
from .._typing import Array, Matrix
from ..backends import Backend, to_host
from ..kernels import kernel_bank
from ..kernels._evaluation import Term, prepared_bytes
from ..kernels._families import Kernel, as_kernel
from ..kernels._gram import GramStack, least_cache
from ..kernels._mixture import Mixture, PrecomputedMixture, map_blocks
from ..kernels._sources import row_floats
from ..solvers._kernel_learning import Search
from ..solvers._margin import ROUNDING, Task
from ._base import KernelEstimator, check_finite, encode_classes
from ._lazy import blockwise
from ._one_vs_one import decide, make_tasks, pack
from ._rows import distinct_rows


@dataclass(frozen=True)
class TrainingSet:
    """The distinct `rows` of X, with what the solvers need of them."""

    X: Matrix
    rows: Array
    labels: Array
    factors: Array  # C_i / C
    tasks: list[Task]
    terms: list[Term]  # empty for precomputed kernels
    names: list[str]
    budget: int  # for stored kernel values

    def stack(self, terms: Sequence[Term], backend: Backend) -> GramStack:
        if not terms:
            matrices = np.atleast_3d(self.X)
            return GramStack.precomputed(matrices, self.names, self.rows, backend, self.budget)
        return GramStack.of(terms, self.names, self.X[self.rows], backend, self.budget)


class KernelClassifier(ClassifierMixin, KernelEstimator):
    """Base of the SVMs that learn a weighted sum of kernels."""

    kernels: Any
    C: float
    loss: str
    class_weight: Mapping[Any, float] | str | None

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
                kernels = list(self.kernels)
                value = params.pop(key)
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

    def _decide(self, X: Any, finish: Callable[[Array], Array]) -> Array:
        """Stack `finish` of the decision values over blocks of X."""
        check_is_fitted(self)

        def task(K: Array) -> Array:
            return finish(
                decide(check_finite(K), self.dual_coef_, self.intercept_, self.n_support_)
            )

        X = to_host(X)
        kernel = self.kernel_
        work = len(self.classes_) ** 2
        if isinstance(kernel, PrecomputedMixture):
            _check_stack(X, self.n_features_in_, len(kernel.weights))
        X = self._check_new(X, allow_nd=isinstance(kernel, PrecomputedMixture))
        with self._backend() as backend:
            if isinstance(kernel, PrecomputedMixture):
                # Sending the stack to a GPU would take longer than adding it up.
                return map_blocks(
                    lambda rows: task(kernel(rows[:, self.support_])), X, work, backend.host
                )
            return kernel._against(self.support_vectors_, backend).map(task, X, work)

    def _kernel_list(self) -> list[Kernel]:
        if self.kernels is None:
            return kernel_bank()
        if not isinstance(self.kernels, list | tuple):
            return [as_kernel(self.kernels, "kernels, unless a list or 'precomputed',")]
        if not self.kernels:
            raise ValueError("kernels is empty; give at least one kernel, or None for the default.")
        return [as_kernel(kernel, f"kernels[{j}]") for j, kernel in enumerate(self.kernels)]

    def _training_set(self, X: Any, y: Any, sample_weight: Any, backend: Backend) -> TrainingSet:
        """Check the input, and set ``classes_``."""
        check_number("C", self.C, most=1e100)
        check_choice("loss", self.loss, ("hinge", "squared_hinge"))
        X = to_host(X)
        y = to_host(y)
        sample_weight = to_host(sample_weight)
        if self._precomputed:
            if y is not None:  # otherwise the check below asks for it
                _check_stack(X, len(np.atleast_1d(y)))
            X, y = self._check_data(X, y, allow_nd=True)
        else:
            X, y = self._check_data(X, y)
        classes, labels = encode_classes(y)
        weights = check_weights(sample_weight, len(y))
        factors = _class_factors(self.class_weight, classes, np.bincount(labels, weights))
        weights = weights * (factors[labels] > 0)
        identities = np.arange(len(y))[:, None] if self._precomputed else X
        kernels = [] if self._precomputed else self._kernel_list()
        n = len(y)
        count = len(kernels) or np.atleast_3d(X).shape[2]
        job = f"Learning {count} kernel(s) on {n} rows"
        # Sorting takes five copies of the rows. A solve keeps some floats for each row, kernel and
        # other class, and three solves are held at a time.
        solves = 8 * n * (48 + 16 * count + 3 * len(classes) * (count + 6)) + 3 * least_cache(n)
        reserve(backend.budget, 40 * n * row_floats(identities) + solves, job)
        rows, weights = distinct_rows(identities, labels, weights)
        present, renumbered = np.unique(labels[rows], return_inverse=True)
        if len(present) < 2:
            raise ValueError(
                f"y has only {len(present)} class of positive weight; a classifier needs two."
            )
        self.classes_ = classes[present]
        terms = []
        names = [f"precomputed {j}" for j in range(count)]
        if kernels:
            sample = self._sample(X[rows], backend, weights)
            terms = [k._term(sample) for k in kernels]
            names = [k._label() for k in kernels]
        # A product, and each running task, copies the rows that it uses.
        copies = (2 + min(backend.workers, len(present) - 2)) * prepared_bytes(terms, identities, n)
        budget = reserve(backend.budget, solves + copies, job)
        tasks = make_tasks(renumbered, len(present))
        costs = weights * factors[labels[rows]]
        return TrainingSet(X, rows, renumbered, costs, tasks, terms, names, budget)

    def _store(self, data: TrainingSet, terms: Sequence[Term], search: Search) -> Array:
        """Keep the best model of a search, and return the weights of its kernel."""
        best = search.best
        count = len(self.classes_)
        labels = data.labels
        weights = search.objective.weights(best.theta / best.r2)
        self.kernel_ = (
            Mixture(terms, weights, self.n_features_in_) if terms else PrecomputedMixture(weights)
        )
        self.kernel_names_ = data.names
        self.importances_ = search.objective.importances(best)
        self.objective_ = best.upper
        self.duality_gap_ = search.gap
        coefficients = pack(labels, count, data.tasks, best.machines)
        support = np.flatnonzero(coefficients.any(axis=0))
        if not len(support):
            raise ValueError(ROUNDING)
        support = support[np.lexsort((data.rows[support], labels[support]))]
        self.support_ = data.rows[support]
        self.dual_coef_ = coefficients[:, support]
        self.support_vectors_ = data.X[self.support_] if terms else np.empty((0, 0))
        self.n_support_ = np.bincount(labels[support], minlength=count)
        self.intercept_ = np.array([machine.intercept for machine in best.machines])
        return weights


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


def _check_stack(X: Any, columns: int, kernels: int | None = None) -> None:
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
