"""The kernel dictionary learner."""

from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from .._checks import check_number
from .._typing import Array
from ..kernels._basis import Features
from ..solvers._dictionary import initial_atoms, learn_dictionary
from ..solvers._lasso import solve_lasso
from ._base import check_finite
from ._learner import FunctionLearner

_STRENGTH = 0.1  # times the mean of k(x, x), over the number of atoms


class KernelDictionaryLearner(FunctionLearner):
    """Learns near-orthogonal atoms in an RKHS, and codes each row as a sparse sum of them.

    Over the atoms f_j, with Gram matrix G, and each row's code a, it minimises

        mean of [½‖φ(x) − Σ a_j f_j‖² + alpha·‖a‖₁] + (ridge/2)·tr G + strength·D(G)

    (Xie, Póczos and Xing, UAI 2017). Under "dpp", "angle" or no regulariser, nothing else fixes
    the atoms' scale, so they are held at unit norm.

    Parameters
    ----------
    n_components : int, optional
        The number of atoms. By default one for every ten rows, between 2 and 128, or the rank of
        the basis if that is less.
    kernel, regularizer, basis, n_basis, solver
        As for `KernelMetricLearner`.
    strength : float or "auto", default="auto"
        "auto" is 0.1 times the mean of k(x, x), over `n_components`; for "angle", times
        0.05·n_components².
    alpha : float, default=0.05
        Larger values give sparser codes. It is in units of √k(x, x), which is 1 for an RBF.
    ridge : float, default=0
    tol : float, default=1e-3
        Stop once a pass over all rows lowers the objective by less than this share.
    max_iter : int, default=500
    random_state : int or RandomState, optional
        Draws the landmarks, the start and the batches.
    device, memory_limit, n_jobs, verbose
        As for `RadiusMarginClassifier`.

    Attributes
    ----------
    gram_ : ndarray of shape (n_components, n_components)
    coherence_ : float
        The largest absolute cosine between two atoms.
    kernel_ : callable
        The kernel with its parameters fixed.
    objective_ : float
    n_iter_ : int
    history_ : dict of ndarray
        The "objective" at each iteration, and the "rows" on which it was estimated: early
        iterations use growing batches.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = None,
        regularizer: Any = "logdet",
        strength: float | str = "auto",
        basis: str = "auto",
        n_basis: int = 1000,
        solver: str = "lbfgs",
        alpha: float = 0.05,
        ridge: float = 0.0,
        tol: float = 1e-3,
        max_iter: int = 500,
        random_state: Any = None,
        device: str = "cpu",
        memory_limit: float | str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_components, self.kernel = n_components, kernel
        self.regularizer, self.strength = regularizer, strength
        self.basis, self.n_basis, self.solver = basis, n_basis, solver
        self.alpha, self.ridge = alpha, ridge
        self.tol, self.max_iter, self.random_state = tol, max_iter, random_state
        self.device, self.memory_limit, self.n_jobs = device, memory_limit, n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the atoms; y is ignored."""
        alpha = check_number("alpha", self.alpha, zero=True)
        ridge = check_number("ridge", self.ridge, zero=True)
        with self._fitting() as (backend, budget, history):
            X = self._check_data(X)
            random = check_random_state(self.random_state)
            order, usual = random.permutation(X.shape[0]), min(max(X.shape[0] // 10, 2), 128)
            basis, values, count = self._make_basis(X, order, usual, random, backend, budget)
            energy = float(self.kernel_._against(X[:1], backend).diag(X).mean())
            penalty = self._penalty(_STRENGTH * energy / count, count)
            W = learn_dictionary(
                Features(basis, X, order, backend, budget // 2, precise=self._precise),
                initial_atoms(values, count, penalty.regularizer is not None, random),
                energy=energy,
                alpha=alpha,
                ridge=ridge,
                penalty=penalty,
                tol=self.tol,
                max_iter=self.max_iter,
                history=history,
            )
            self._store(basis, W, float(history.arrays()["objective"][-1]))
        return self

    def transform(self, X: Any) -> Array:
        """Return the sparse code of each row, as a dense array."""
        X, alpha = self._check_new(X), check_number("alpha", self.alpha, zero=True)
        with self._backend() as backend:
            return self._map(
                lambda h: solve_lasso(self.gram_, h, alpha, backend).astype(X.dtype), X, backend
            )

    def evaluate_atoms(self, X: Any) -> Array:
        """Return f_j(x) for each row and atom."""
        return self._evaluate(X)

    def reconstruction_error(self, X: Any) -> Array:
        """Return ‖φ(x) − Σ a_j f_j‖² for each row and its code."""
        X, alpha = self._check_new(X), check_number("alpha", self.alpha, zero=True)
        with self._backend() as backend:

            def explained(h: Array) -> Array:
                codes = solve_lasso(self.gram_, h, alpha, backend)
                return np.asarray((codes * (2 * h - codes @ self.gram_)).sum(axis=1))

            energies = self.kernel_._against(X[:1], backend).diag(X)
            return np.maximum(check_finite(energies) - self._map(explained, X, backend), 0)

    def score(self, X: Any, y: Any = None) -> float:
        """Return minus the mean reconstruction error; y is ignored."""
        return -float(self.reconstruction_error(X).mean())
