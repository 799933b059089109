"""The kernel dictionary learner."""

from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from .._checks import check_number
from .._history import History
from .._typing import Array
from ..backends import Backend, Shards
from ..kernels._basis import Functions, recover_basis
from ..regularizers import HilbertNorm, _as_regularizer
from ..solvers._atoms import initial_atoms
from ..solvers._dictionary import Memory, SparseCoding, mean_energy
from ..solvers._lasso import solve_lasso
from ..solvers._pairs import group_rows
from ._base import check_finite
from ._lazy import blockwise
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
        "auto" is 0.1 times the mean of k(x, x), over `n_components`. That is multiplied by 0.1
        for "hilbert_norm", and by 0.05·n_components² for "angle".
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
    n_iter_, n_samples_seen_ : int
    history_ : dict of ndarray
        The "objective" at each iteration, and the "rows" on which it was estimated: early
        iterations use growing batches.
    """

    _centered = False
    #: Between calls of `partial_fit`: the basis, W and the sums of past rows.
    _stream: tuple[Functions, Array, Memory] | None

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
        self.n_components = n_components
        self.kernel = kernel
        self.regularizer = regularizer
        self.strength = strength
        self.basis = basis
        self.n_basis = n_basis
        self.solver = solver
        self.alpha = alpha
        self.ridge = ridge
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.device = device
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the atoms; y is ignored. X may be a Dask array."""
        with self._fitting() as (backend, history):
            X = self._check_training(X)
            random = check_random_state(self.random_state)
            n = X.shape[0]
            usual = min(max(n // 10, 2), 128)
            plan = self._plan(X, usual, backend)
            order = random.permutation(n)
            basis, values, count = self._make_basis(X, order, usual, random, backend)
            features = self._features(X, group_rows(order, None, random), basis, backend, plan)
            problem = self._problem(features, count, history, backend)
            start = initial_atoms(values, count, problem.penalty.regularizer is not None, random)
            W = problem.fit(start, self.max_iter)
            self._store(basis, W, float(history.arrays()["objective"][-1]), n)
            self._stream = None
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from one more batch of rows, in a single pass; y is ignored.

        On a new model this is `fit`, which fixes the kernel, the basis and `n_components`: make
        the first batch a fair sample of at least `n_basis` rows.
        """
        if not hasattr(self, "gram_"):
            return self.fit(X)
        with self._fitting(afresh=False) as (backend, history):
            X = self._check_new(X)
            random = self._stream_random()
            plan = self._plan(X, len(self.gram_), backend)
            order = random.permutation(X.shape[0])
            if self._stream is None:
                basis, _, W = recover_basis(self._functions, self.gram_, X[:1], backend)
                self._stream = basis, W, Memory(self.n_samples_seen_)
            basis, W, memory = self._stream
            features = self._features(X, group_rows(order, None, random), basis, backend, plan)
            W, memory = self._problem(features, W.shape[1], history, backend).update(W, memory)
            self._store(basis, W, float(history.arrays()["objective"][-1]), len(order))
            self._stream = basis, W, memory
        return self

    @blockwise
    def transform(self, X: Any) -> Array:
        """Return the sparse code of each row, as a dense array."""
        return self._map(self._codes, self._check_new(X))

    @blockwise
    def evaluate_atoms(self, X: Any) -> Array:
        """Return f_j(x) for each row and atom."""
        return self._evaluate(X)

    @blockwise
    def reconstruction_error(self, X: Any) -> Array:
        """Return ‖φ(x) − Σ a_j f_j‖² for each row and its code."""
        X = self._check_new(X)
        with self._backend() as backend:
            gram = backend.put(self.gram_)

            def explained(values: Array) -> Array:
                codes = self._codes(check_finite(values), backend)
                return (codes * (2 * values - codes @ gram)).sum(axis=1)

            energies = check_finite(self.kernel_._against(X[:1], backend).diag(X))
            return np.asarray(np.maximum(energies - self._functions.map(explained, X, backend), 0))

    def score(self, X: Any, y: Any = None) -> float:
        """Return minus the mean reconstruction error; y is ignored."""
        return -float(self.reconstruction_error(X).mean())

    def _codes(self, values: Array, backend: Backend) -> Array:
        return solve_lasso(
            self.gram_, values, check_number("alpha", self.alpha, zero=True), backend
        )

    def _problem(
        self, features: Shards, count: int, history: History, backend: Backend
    ) -> SparseCoding:
        alpha = check_number("alpha", self.alpha, zero=True)
        ridge = check_number("ridge", self.ridge, zero=True)
        energy = mean_energy(features, self.kernel_)
        # The divergences pull atoms toward unit norm; the Hilbert norm only shrinks them.
        shrinks = isinstance(_as_regularizer(self.regularizer), HilbertNorm)
        penalty = self._penalty(_STRENGTH * energy / count / (10 if shrinks else 1), count)
        return SparseCoding(features, energy, alpha, ridge, penalty, self.tol, history, backend)
