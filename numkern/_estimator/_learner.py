"""What the metric learner and the dictionary learner share: a basis, a penalty and functions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags, check_random_state

from .._checks import check_choice, check_integer, check_number_or
from .._cosines import coherence
from .._definite import repairing_jitter
from .._inputs import Domain, axes_fault, row_floats
from .._memory import FLOAT
from .._operators import (
    CHECKED_ROWS,
    FixedKernel,
    FourierFeatures,
    Functions,
    Landmarks,
    Layout,
    check_overflow,
    evaluating_bytes,
    orthonormal_basis,
    reference_bytes,
    values_at,
)
from .._optim import Penalty
from .._parallel import Shards, is_dask, largest_group, whole_rows
from .._state import Record, check_fields, require
from .._typing import Array, Matrix
from .._warnings import warn
from ..backends import Backend, get_backend, to_host
from ..kernels import RBF, Kernel
from ..regularizers import _as_regularizer, _Bregman
from ._kernel_estimator import KernelEstimator, check_finite
from ._lazy import LazyTransformerMixin
from ._outlying import far_row_of_kernel
from ._placement import Placement, place_rows
from ._training import TrainingRows
from ._units import warn_of_units
from ._workload import Workload

#: The saved fields that every learner's stream has.
STREAM_FIELDS = {"basis": "real expansion rank", "functions": "real rank outputs"}

_FINEST_SINGLE = 1e-5  # a finer tolerance needs float64 features
_PARAMETER_ROWS = 512  # of a Dask array, at the least, that fix a kernel's automatic parameters
_LAYOUT_ROWS = 32  # whose features decide their precision and offset
_OUTPUT_CHOICES = ("default", "pandas", "polars")


class FunctionLearner(ClassNamePrefixFeaturesOutMixin, LazyTransformerMixin, KernelEstimator):
    """Base of the estimators that learn near-orthogonal functions of an RKHS."""

    n_components: int | None
    kernel: Any
    regularizer: Any
    strength: float | str
    basis: str
    n_basis: int
    solver: str
    random_state: Any

    #: Whether only differences between the functions' values matter.
    _centered: ClassVar[bool]
    #: How many times as far out as the usual row one may lie, without harm to the others.
    _farthest_row: ClassVar[float]
    _fields = KernelEstimator._fields | {
        "gram_": "real outputs outputs",
        "coherence_": "figure",
        "jitter_": "real",
        "n_samples_seen_": "index",
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit, and return `transform` of X."""
        return self.fit(X, y, **fit_params).transform(X)

    @property
    def _n_features_out(self) -> int:
        return len(self.gram_)

    def _default_kernels(self) -> list[Kernel]:
        return [RBF("median", width=0.8)]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._penalty(automatic=1.0, count=1)
        check_choice("basis", self.basis, ("auto", "exact", "nystroem", "fourier"))
        check_integer("n_basis", self.n_basis)
        if self.n_components is not None:
            check_integer("n_components", self.n_components)
        if self.basis == "exact":
            self._warn_if_given("n_basis", "basis='exact' takes all rows")
        if self.regularizer is None and self.strength != 0:
            self._warn_if_given("strength", "regularizer is None")

    def _warn_if_given(self, name: str, reason: str) -> None:
        """Say that a parameter is ignored, unless it has its default."""
        value = getattr(self, name)
        # A subclass may fix the parameter, and not take it.
        parameter = signature(type(self)).parameters.get(name)
        if parameter is not None and value != parameter.default:
            warn(f"{name}={value!r} is ignored, as {reason}. Leave it out.")

    def _warn_of_new_size(self) -> None:
        """Say if `n_components` was changed in the middle of a stream."""
        if self.n_components not in (None, self._n_features_out):
            warn(
                f"n_components={self.n_components} is ignored, as partial_fit keeps the "
                f"{self._n_features_out} of the first fit. Call fit to start again."
            )

    def _function_count(self, usual: int, domain: Domain) -> int:
        """Return how many functions to learn, given the number that the basis would suggest."""
        return usual if self.n_components is None else int(self.n_components)

    def _penalty(self, automatic: float, count: int) -> Penalty:
        """Return the penalty on `count` functions; `automatic` is log-det's default strength."""
        check_choice("solver", self.solver, ("lbfgs", "admm"))
        regularizer = _as_regularizer(self.regularizer)
        strength = check_number_or("strength", self.strength, "auto", zero=True)
        if regularizer is None or strength == 0:
            penalty = Penalty(None, 0.0, self.solver)
        else:
            strength = strength or automatic * regularizer._usual_strength(count)
            penalty = Penalty(regularizer, strength, self.solver)
        if self.solver == "admm" and not isinstance(penalty.regularizer, _Bregman):
            raise ValueError(
                "solver='admm' needs the 'frobenius', 'logdet' or 'von_neumann' regularizer at a "
                "positive strength; use solver='lbfgs'."
            )
        return penalty

    def _read_training(self, X: Any, y: Any = None) -> TrainingRows:
        """A Dask array stays where it is, and its values are checked later, block by block."""
        if not is_dask(X) or self._precomputed:
            return super()._read_training(X, y)
        if X.ndim != 2:
            raise axes_fault(X.shape)
        if self.basis == "exact":
            raise ValueError("basis='exact' would gather a Dask array; use basis='nystroem'.")
        X = whole_rows(X)
        stand_in = np.zeros((min(X.shape[0], 1), X.shape[1]), X.dtype)
        return replace(super()._read_training(stand_in), X=X)

    def _basis_size(self, n: int) -> int:
        n_basis = int(self.n_basis)
        return {"exact": n, "fourier": n_basis}.get(self.basis, min(n_basis, n))

    def _workload(self, data: TrainingRows, usual: int, backend: Backend) -> Workload:
        """Return the sizes of a new fit. `usual` is the default number of functions."""
        X, n = data.X, len(data)
        size = self._basis_size(n)
        count = self._function_count(min(size, usual), data.domain)
        kernels, held = data.outline(backend)
        row = FLOAT * row_floats(X)
        if is_dask(X):  # the rows that stand for it
            held += row * min(n, max(self.n_basis, _PARAMETER_ROWS))
        shard = 0
        if self.basis == "fourier":  # the frequencies
            held += FLOAT * X.shape[-1] * (size + 1)
        elif kernels:  # the landmarks are held as they are drawn, and in the order of the pivots
            shard = max(reference_bytes(kernels, X) // n, 2 * row) * size
        task = evaluating_bytes(kernels, X)
        return Workload(n, max(size, count), count, largest_group(n), shard, task, held)

    def _stream_workload(self, X: Matrix, n: int) -> Workload:
        """Return the sizes of an update of the fitted basis, on n rows like those of X."""
        kernels, kept = self.kernel_._kernels, self._kept_rows()
        shard = 0 if kept is None else reference_bytes(kernels, kept)
        task = max(evaluating_bytes(kernels, rows) for rows in (X, kept) if rows is not None)
        size, count = self._functions.coefficients.shape
        return Workload(n, max(size, count), count, largest_group(n), shard, task)

    def _place(self, X: Matrix, domain: Domain, work: Workload, backend: Backend) -> Placement:
        return place_rows(X, domain, work, backend, self.memory_limit is not None)

    def _make_basis(
        self,
        data: TrainingRows,
        placement: Placement,
        order: Array,
        usual: int,
        random: np.random.RandomState,
        backend: Backend,
    ) -> tuple[Functions, Array, int]:
        """Return a basis on the first rows in `order`, its values, and how many to learn.

        `usual` is the number of functions to learn by default, if the basis has room for them.
        """
        positions = order
        rows, order = placement.sample(order, max(self.n_basis, _PARAMETER_ROWS))
        data = replace(data, X=rows)
        kernels = data.fix_kernels(backend)
        self.kernel_ = data.fitted_kernel(kernels, np.ones(1))
        self.jitter_ = 0.0
        chosen = order if self.basis == "exact" else order[: self.n_basis]
        if self.basis == "fourier":
            waves = FourierFeatures.draw(kernels, rows.shape[-1], self.n_basis, random)
            values = to_host(values_at(waves.on(backend), rows, chosen, backend))
            basis = Functions(waves, np.eye(values.shape[1]))
        else:
            basis, values = self._landmark_basis(data, kernels, chosen, backend)

        self._warn_of_far_row(placement.X, positions, data.known_diagonal(slice(None)), backend)
        if self.kernel is None:
            warn_of_units(rows, order, data.domain, getattr(self, "feature_names_in_", None))
        rank = values.shape[1]
        return basis, values, self._function_count(min(usual, rank), data.domain)

    def _warn_of_far_row(
        self, X: Matrix, positions: Array, diag: Array | None, backend: Backend
    ) -> None:
        far = far_row_of_kernel(self.kernel_, X, positions, diag, backend)
        if far is not None and far.ratio > self._farthest_row:
            name = "'precomputed'" if self._precomputed else self._kernels()[0]._label()
            far.warn(name, "it can drown what the other rows have to teach")

    def _warn_of_rank(self, rank: int) -> None:
        warn(
            f"n_components={self.n_components} exceeds the rank {rank} of the basis, so the "
            "outputs depend on each other. Lower n_components, or raise n_basis if there are more "
            "distinct rows."
        )

    def _landmark_basis(
        self, data: TrainingRows, kernels: list[FixedKernel], chosen: Array, backend: Backend
    ) -> tuple[Functions, Array]:
        landmarks = data.domain.reference(chosen, data.domain.rows_at(data.X, chosen))
        K = to_host(values_at(self.kernel_._against(landmarks, backend), data.X, chosen, backend))
        (name,) = data.names
        check_overflow(name, K)
        if not (kernels and kernels[0].pairwise.proven):
            block = K[:CHECKED_ROWS, :CHECKED_ROWS]
            self.jitter_ = repairing_jitter(f"Kernel {name}", block, K.diagonal())
            K[np.diag_indices_from(K)] += self.jitter_
        return orthonormal_basis(self.kernel_, landmarks, K)

    def _features(
        self, placement: Placement, groups: list[Array], basis: Functions, backend: Backend
    ) -> Shards:
        """Return the basis's `Features` on each group of rows."""
        rows, index = placement.sample(groups[0], _LAYOUT_ROWS)
        sample = values_at(basis.expansion.on(backend), rows, index[:_LAYOUT_ROWS], backend)
        precise = self.tol < _FINEST_SINGLE
        layout = Layout.choose(basis, sample, placement.X.shape[0], precise, self._centered)
        # Dask runs a task on each core already.
        remote = partial(get_backend, self.device, self.n_jobs or 1, self.memory_limit)
        return layout.features(placement.deal(groups, backend, remote), placement.budget)

    def _kept_rows(self) -> Matrix | None:
        expansion = self._functions.expansion
        return expansion.rows if isinstance(expansion, Landmarks) else None

    def _can_stream(self) -> None:
        """Raise AttributeError unless `partial_fit` is available."""
        if self._precomputed:
            raise AttributeError(
                "partial_fit cannot take kernel='precomputed', as later batches have no columns "
                "in it. Use fit, or give the kernel as a function."
            )

    def _stream_random(self) -> np.random.RandomState:
        """Return a generator that differs from batch to batch, even under a fixed seed."""
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        return np.random.RandomState([seed, self.n_samples_seen_ % 2**32])

    def _store(self, basis: Functions, W: Array, objective: float, rows: int) -> None:
        self._functions = basis.combine(W)
        self.gram_: Array = W.T @ W
        self.coherence_ = coherence(self.gram_)
        self.objective_ = objective
        self.n_samples_seen_: int = getattr(self, "n_samples_seen_", 0) + rows

    def _map(
        self,
        functions: Functions,
        task: Callable[[Array, Backend], Array],
        X: Matrix,
        plus: Functions | None = None,
    ) -> Array:
        """Stack `task` of the functions' values, `plus` others', over blocks of validated rows."""
        dtype = np.float32 if X.dtype == np.float32 else np.float64
        with self._backend(X.shape[0]) as backend:

            def finish(values: Array) -> Array:
                result = task(check_finite(values), backend)
                if dtype is np.float32 and float(abs(result).max()) > float(np.finfo(dtype).max):
                    raise ValueError("The output overflows float32. Pass X in float64.")
                return result.astype(dtype, copy=False)

            return functions.map(finish, X, backend, plus)

    def _state(self) -> Record:
        # A stream's basis shares this expansion, and the expansion shares `kernel_`.
        functions = self._functions
        assert isinstance(functions.expansion, Landmarks | FourierFeatures)
        own = {"coefficients": functions.coefficients, "output": self._output_choice()}
        return super()._state() | functions.expansion.state() | own

    def _restore(self, state: Record) -> dict[str, int]:
        sizes = super()._restore(state)
        check_fields(state, {"coefficients": "real expansion outputs"}, sizes)
        require((state["landmarks"] is None) != (state["frequencies"] is None), "landmarks")
        kind = Landmarks if state["frequencies"] is None else FourierFeatures
        expansion = kind.restore(state, self.kernel_, sizes["expansion"])
        self._functions = Functions(expansion, state["coefficients"])
        require(state["output"] in (None, *_OUTPUT_CHOICES), "output")
        if state["output"] is not None:
            self.set_output(transform=state["output"])
        return sizes

    def _output_choice(self) -> str | None:
        """Return what `set_output` was given. It has no getter, so compare with what it leaves."""
        blank = vars(type(self)())
        for choice in _OUTPUT_CHOICES:
            marked = vars(type(self)().set_output(transform=choice))
            if all(vars(self).get(name) == marked[name] for name in marked.keys() - blank):
                return choice
        return None
