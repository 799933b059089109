"""What the metric learner and the dictionary learner share: a basis, a penalty and functions."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state, column_or_1d

from .._checks import check_choice, check_integer, check_number, check_semidefinite
from .._cosines import coherence
from .._typing import Array, Matrix
from ..backends import Backend, Shards, get_backend, to_host
from ..kernels import RBF
from ..kernels._basis import Functions, orthonormal_basis
from ..kernels._families import as_kernel
from ..kernels._features import Layout
from ..kernels._fourier import FourierFeatures
from ..kernels._mixture import Mixture
from ..kernels._sources import row_floats
from ..regularizers import _as_regularizer, _Bregman
from ..solvers._near_orthogonal import Penalty
from ..solvers._pairs import GROUP_ROWS
from ._base import KernelEstimator, check_finite
from ._lazy import is_dask
from ._plan import Job, Plan, fetch_rows

_FINEST_SINGLE = 1e-5  # a finer tolerance needs float64 features


class FunctionLearner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelEstimator):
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.gram_)

    def _penalty(self, automatic: float, count: int) -> Penalty:
        """Return the penalty on `count` functions; `automatic` is log-det's default strength."""
        check_choice("solver", self.solver, ("lbfgs", "admm"))
        regularizer = _as_regularizer(self.regularizer)
        strength = number_or("strength", self.strength, "auto", zero=True)
        if regularizer is None or strength == 0:
            regularizer = None
            strength = 0.0
        if self.solver == "admm" and not isinstance(regularizer, _Bregman):
            raise ValueError(
                "solver='admm' needs the 'frobenius', 'logdet' or 'von_neumann' regularizer at a "
                "positive strength; use solver='lbfgs'."
            )
        if regularizer is not None and strength is None:
            strength = automatic * regularizer._usual_strength(count)
        return Penalty(regularizer, strength or 0.0, self.solver)

    def _check_training(self, X: Any, y: Any = "no_validation") -> Any:
        """Validate X, and y if given. A Dask array is checked later, block by block."""
        if not is_dask(X):
            return self._check_data(X, y)
        from ..backends._dask import whole_rows

        X = whole_rows(X)
        self._check_data(np.zeros((min(X.shape[0], 1), *X.shape[1:]), X.dtype))
        if isinstance(y, str):
            return X
        y = column_or_1d(np.asarray(y))
        if len(y) != X.shape[0]:
            raise ValueError(f"X has {X.shape[0]} rows, but y has {len(y)}.")
        return X, y

    def _plan(
        self, X: Matrix, usual: int, backend: Backend, pairs: int = 0, group: int | None = None
    ) -> Plan:
        """Check the parameters and the size of the job.

        `usual` is the default number of functions, and `pairs` may join any of `group` rows.
        """
        self._penalty(1.0, 1)
        check_choice("basis", self.basis, ("auto", "exact", "nystroem", "fourier"))
        n = X.shape[0]
        m = check_integer("n_basis", self.n_basis)
        if self.basis == "exact" and is_dask(X):
            raise ValueError("basis='exact' would gather a Dask array; use basis='nystroem'.")
        m = {"exact": n, "fourier": m}.get(self.basis, min(m, n))
        count = min(m, usual) if self.n_components is None else self.n_components
        count = check_integer("n_components", count)
        floats = X.shape[1] if self.basis == "fourier" else row_floats(X)
        job = Job(max(m, count), floats, count, pairs, group or GROUP_ROWS)
        return Plan.of(X, job, backend, self.memory_limit is not None)

    def _make_basis(
        self, X: Matrix, order: Array, usual: int, random: np.random.RandomState, backend: Backend
    ) -> tuple[Functions, Array, int]:
        """Return a basis on the first rows in `order`, its values on them, and `n_components`.

        `usual` is the number of functions to learn by default, if the basis has room for them.
        """
        kernel = RBF("median", 0.8) if self.kernel is None else as_kernel(self.kernel, "kernel")
        if is_dask(X):  # the kernel's automatic parameters come from a sample too
            X = fetch_rows(X, order[: max(self.n_basis, 512)])
            order = np.arange(X.shape[0])
        term = kernel._term(self._sample(X, backend))
        self.kernel_ = Mixture([term], np.ones(1), X.shape[1])
        landmarks = X[order if self.basis == "exact" else order[: self.n_basis]]
        if self.basis == "fourier":
            waves = FourierFeatures.draw(term, X.shape[1], self.n_basis, random)
            values = to_host(waves.on(backend)(landmarks))
            basis = Functions(waves, np.eye(values.shape[1]))
        else:
            K = to_host(self.kernel_._against(landmarks, backend)(landmarks))
            if not np.abs(K).max() < 1e250:
                raise ValueError(f"Kernel {kernel._label()} overflows on X. Scale X down.")
            if term.measure.kind == "function":
                check_semidefinite(f"Kernel {kernel._label()}", K[:1000, :1000])
            basis, values = orthonormal_basis(self.kernel_, landmarks, K)

        rank = values.shape[1]
        count = int(self.n_components or 0) or min(usual, rank)
        if count > rank:
            warnings.warn(
                f"n_components={count} exceeds the rank {rank} of the basis, so the outputs depend "
                "on each other, and gram_ includes directions on which every row is zero. Lower "
                "n_components, or raise n_basis if there are more distinct rows.",
                stacklevel=3,
            )
            basis = basis.padded(count - rank)
            values = np.pad(values, ((0, 0), (0, count - rank)))
        return basis, values, count

    def _features(
        self, X: Matrix, groups: list[Array], basis: Functions, backend: Backend, plan: Plan
    ) -> Shards:
        """Return the basis's `Features` on each group of rows."""
        values = basis.expansion.on(backend)(fetch_rows(X, groups[0][:32]))
        layout = Layout.choose(basis, values, X.shape[0], self.tol < _FINEST_SINGLE, self._centered)
        # Dask runs a task on each core already.
        remote = partial(get_backend, self.device, self.n_jobs or 1, self.memory_limit)
        return layout.features(plan.deal(X, groups, backend, remote), plan.budget)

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

    def _map(self, task: Callable[[Array, Backend], Array], X: Matrix) -> Array:
        """Stack `task` of the functions' values over blocks of validated rows."""
        dtype = np.float32 if X.dtype == np.float32 else np.float64
        with self._backend() as backend:

            def finish(values: Array) -> Array:
                result = task(check_finite(values), backend)
                if dtype is np.float32 and float(abs(result).max()) > float(np.finfo(dtype).max):
                    raise ValueError("The output overflows float32. Pass X in float64.")
                return result.astype(dtype, copy=False)

            return self._functions.map(finish, X, backend)

    def _evaluate(self, X: Any) -> Array:
        return self._map(lambda values, _: values, self._check_new(X))


def number_or(name: str, value: Any, word: str, *, zero: bool = False) -> float | None:
    """Return a parameter that is a number, or None if it is `word`."""
    if not isinstance(value, str):
        return check_number(name, value, zero=zero)
    check_choice(f"{name}, if it is no number,", value, [word])
    return None
