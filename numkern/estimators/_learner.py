"""What the metric learner and the dictionary learner share: a basis, a penalty and functions."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from .._checks import check_choice, check_integer, check_number, check_semidefinite
from .._cosines import coherence
from .._memory import require_memory
from .._typing import Array, Matrix
from ..backends import Backend
from ..kernels import RBF
from ..kernels._basis import Functions, orthonormal_basis
from ..kernels._families import as_kernel
from ..kernels._fourier import FourierFeatures
from ..kernels._mixture import Mixture
from ..regularizers import _as_regularizer, _Bregman
from ..solvers._near_orthogonal import Penalty
from ._base import KernelEstimator, check_finite


class FunctionLearner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelEstimator):
    """Base of the estimators that learn near-orthogonal functions of an RKHS."""

    n_components: int | None
    kernel: Any
    regularizer: Any
    strength: float | str
    basis: str
    n_basis: int
    solver: str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.gram_)

    @property
    def _precise(self) -> bool:
        """Whether the tolerance is too fine for float32 features."""
        return self.tol < 1e-5

    def _penalty(self, automatic: float, count: int) -> Penalty:
        """Return the penalty on `count` functions; `automatic` is log-det's default strength."""
        check_choice("solver", self.solver, ("lbfgs", "admm"))
        regularizer = _as_regularizer(self.regularizer)
        strength = number_or("strength", self.strength, "auto", zero=True)
        if regularizer is None or strength == 0:
            regularizer, strength = None, 0.0
        if self.solver == "admm" and not isinstance(regularizer, _Bregman):
            raise ValueError(
                "solver='admm' needs the 'frobenius', 'logdet' or 'von_neumann' regularizer at a "
                "positive strength; use solver='lbfgs'."
            )
        if regularizer is not None and strength is None:
            strength = automatic * regularizer._usual_strength(count)
        return Penalty(regularizer, strength or 0.0, self.solver)

    def _make_basis(
        self,
        X: Matrix,
        order: Array,
        usual: int,
        random: np.random.RandomState,
        backend: Backend,
        budget: int,
    ) -> tuple[Functions, Array, int]:
        """Return a basis on the first rows in `order`, its values on them, and `n_components`.

        `usual` is the number of functions to learn by default, if the basis has room for them.
        """
        self._penalty(1.0, 1)  # refuses a bad combination before any work
        check_choice("basis", self.basis, ("auto", "exact", "nystroem", "fourier"))
        check_integer("n_basis", self.n_basis)
        if self.n_components is not None:
            check_integer("n_components", self.n_components)
        kernel = RBF("median", 0.8) if self.kernel is None else as_kernel(self.kernel, "kernel")
        landmarks = order if self.basis == "exact" else order[: self.n_basis]
        m = max(self.n_basis if self.basis == "fourier" else len(landmarks), self.n_components or 0)
        require_memory(40 * m * m, budget, f"A basis of {m} functions")

        term = kernel._term(self._sample(X, backend))
        self.kernel_ = Mixture([term], np.ones(1), X.shape[1])
        if self.basis == "fourier":
            waves = FourierFeatures.draw(term, X.shape[1], self.n_basis, random, budget)
            values = waves.on(backend)(X[landmarks])
            basis = Functions(waves, np.eye(values.shape[1]))
        else:
            K = self.kernel_._against(X[landmarks], backend)(X[landmarks])
            if not np.abs(K).max() < 1e250:
                raise ValueError(f"Kernel {kernel._label()} overflows on X. Scale X down.")
            if term.measure.kind == "function":
                check_semidefinite(f"Kernel {kernel._label()}", K[:1000, :1000])
            basis, values = orthonormal_basis(self.kernel_, X[landmarks], K)

        rank = values.shape[1]
        count = self.n_components or min(usual, rank)
        if count > rank:
            warnings.warn(
                f"n_components={count} exceeds the rank {rank} of the basis, so the outputs depend "
                "on each other, and gram_ includes directions on which every row is zero. Lower "
                "n_components, or raise n_basis if there are more distinct rows.",
                stacklevel=3,
            )
            padding = ((0, 0), (0, count - rank))
            basis = replace(basis, coefficients=np.pad(basis.coefficients, padding))
            values = np.pad(values, padding)
        return basis, values, count

    def _store(self, basis: Functions, W: Array, objective: float) -> None:
        self._functions = basis.combine(W)
        self.gram_: Array = W.T @ W
        self.coherence_, self.objective_ = coherence(self.gram_), objective

    def _map(self, task: Callable[[Array], Array], X: Matrix, backend: Backend) -> Array:
        """Stack `task` of the functions' values on each block of X."""
        blocks = self._functions.map(lambda values: task(check_finite(values)), X, backend)
        return np.concatenate(list(blocks))

    def _evaluate(self, X: Any) -> Array:
        X = self._check_new(X)
        with self._backend() as backend:
            return self._map(lambda values: values.astype(X.dtype, copy=False), X, backend)


def number_or(name: str, value: Any, word: str, *, zero: bool = False) -> float | None:
    """Return a parameter that is a number, or None if it is `word`."""
    if not isinstance(value, str):
        return check_number(name, value, zero=zero)
    check_choice(f"{name}, if it is no number,", value, [word])
    return None
