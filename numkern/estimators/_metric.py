"""The kernel metric learner."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d

from .._history import History
from .._memory import require_memory
from .._typing import Array, Matrix
from ..backends import Backend
from ..kernels._basis import Features
from ..solvers._metric import PAIRS_PER_ROW, MetricProblem, principal_axes
from ._base import encode_classes
from ._learner import FunctionLearner, number_or

_STRENGTH = 0.02
_SCALE = 1000.0  # over the rows' variance in feature space
_BYTES_PER_PAIR = 64


class KernelMetricLearner(FunctionLearner):
    """Learns near-orthogonal functions whose outputs are close for similar rows.

    With u = Σ_j (f_j(x) − f_j(x′))², and t = 1 for a similar pair and −1 for another, it minimises

        mean over pairs of log(1 + exp(t·(scale·u − threshold))) + strength·D(G),

    where G is the Gram matrix of the functions f_j (Xie, Póczos and Xing, UAI 2017).

    Parameters
    ----------
    n_components : int, optional
        The number of functions. By default the number of classes, rounded up to a power of two
        between 16 and 128, or the rank of the basis if that is less.
    kernel : kernel or function, optional
        By default ``RBF("median", width=0.8)``.
    regularizer : str, instance from `numkern.regularizers` or None, default="logdet"
        D: "logdet", "von_neumann" or "frobenius"; or for comparison "hilbert_norm", "dpp" or
        "angle".
    strength : float or "auto", default="auto"
        "auto" is 0.02, times 0.05·n_components² for "angle".
    basis : {"auto", "exact", "nystroem", "fourier"}, default="auto"
        The functions combine the kernel at all training rows ("exact") or at `n_basis` random
        ones ("nystroem"). "auto" is exact up to `n_basis` rows. "fourier" uses `n_basis` random
        Fourier features of an RBF or Laplacian kernel, and keeps no training row.
    n_basis : int, default=1000
    solver : {"lbfgs", "admm"}, default="lbfgs"
        ADMM is the paper's. It minimises the same objective, more slowly, and takes only the
        first three regularisers.
    scale : float or "auto", default="auto"
        "auto" is 1000 over the variance of the rows in feature space.
    threshold : float or "learn", default="learn"
        The paper's loss is ``scale=1, threshold=0``.
    tol : float, default=1e-2
        Stop once five iterations change the objective by less than this share of it, or of 0.05
        if it is smaller.
    max_iter : int, default=500
    random_state : int or RandomState, optional
        Draws the landmarks, the start and the random pairs.
    device, memory_limit, n_jobs, verbose
        As for `RadiusMarginClassifier`.

    Attributes
    ----------
    gram_ : ndarray of shape (n_components, n_components)
    coherence_ : float
        The largest absolute cosine between two functions.
    scale_, threshold_ : float
        A pair is judged similar where ``scale_ * u < threshold_``.
    kernel_ : callable
        The kernel with its parameters fixed.
    objective_ : float
    n_iter_ : int
    history_ : dict of ndarray
        "objective" and "residual" at each iteration. Both jump when `fit` mines new pairs.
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
        scale: float | str = "auto",
        threshold: float | str = "learn",
        tol: float = 1e-2,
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
        self.scale, self.threshold = scale, threshold
        self.tol, self.max_iter, self.random_state = tol, max_iter, random_state
        self.device, self.memory_limit, self.n_jobs = device, memory_limit, n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from class labels, on random pairs and on pairs of near neighbours."""
        with self._fitting() as (backend, budget, history):
            X, y = self._check_data(X, y)
            classes, labels = encode_classes(y)
            if not 1 < len(classes) < len(y):
                raise ValueError(
                    f"y has {len(classes)} class(es) in {len(y)} rows; metric learning needs two "
                    "classes, and two rows in at least one of them."
                )
            random = check_random_state(self.random_state)
            order = random.permutation(len(y))
            usual = int(np.clip(2 ** np.ceil(np.log2(len(classes))), 16, 128))
            budget = _after_pairs(budget, PAIRS_PER_ROW * len(y))

            def solve(problem: MetricProblem, W: Array) -> Array:
                return problem.fit_labels(W, labels[order], self.tol, self.max_iter, random)

            self._learn(X, order, usual, solve, random, backend, budget, history)
        return self

    def fit_pairs(self, X: Any, pairs: Any, similar: Any) -> Self:
        """Learn from given pairs.

        Parameters
        ----------
        X : array of shape (rows, columns)
        pairs : integer array of shape (pairs, 2)
            Positions of rows in X.
        similar : array of shape (pairs,)
            Bools, 0 and 1, or −1 and 1.
        """
        with self._fitting() as (backend, budget, history):
            X = self._check_data(X)
            pairs, similar = _check_pairs(pairs, similar, X.shape[0])
            random = check_random_state(self.random_state)
            order = random.permutation(X.shape[0])
            budget = _after_pairs(budget, len(pairs))

            def solve(problem: MetricProblem, W: Array) -> Array:
                shuffled = np.argsort(order)[pairs]
                return problem.fit_pairs(W, shuffled, similar, self.tol, self.max_iter)

            self._learn(X, order, 16, solve, random, backend, budget, history)
        return self

    def transform(self, X: Any) -> Array:
        """Return the functions' values, between which Euclidean distance is the learned metric."""
        return self._evaluate(X)

    def score(self, X: Any, y: Any) -> float:
        """Return the share of each row's ten nearest other rows that carry its label."""
        embedding, y = self._evaluate(X), column_or_1d(y)
        check_consistent_length(embedding, y)
        if len(y) < 2:
            raise ValueError("X has 1 sample; the score needs at least two rows.")
        search = NearestNeighbors(n_neighbors=min(10, len(y) - 1))
        nearest = search.fit(embedding - embedding.mean(axis=0)).kneighbors(return_distance=False)
        return float((y[nearest] == y[:, None]).mean())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _learn(
        self,
        X: Matrix,
        order: Array,
        usual: int,
        solve: Callable[[MetricProblem, Array], Array],
        random: np.random.RandomState,
        backend: Backend,
        budget: int,
        history: History,
    ) -> None:
        scale = number_or("scale", self.scale, "auto")
        threshold = number_or("threshold", self.threshold, "learn", zero=True)
        basis, values, count = self._make_basis(X, order, usual, random, backend, budget)
        penalty = self._penalty(_STRENGTH, count)
        axes, variances, W = principal_axes(values, count, random)
        basis, self.scale_ = basis.combine(axes), scale or _SCALE / float(variances.sum())
        features = Features(
            basis, X, order, backend, budget // 2, precise=self._precise, centered=True
        )
        problem = MetricProblem(features, variances, self.scale_, threshold, penalty, history)
        W = solve(problem, W)
        self._store(basis, W, penalty.add_to(problem.loss)(W)[0])
        self.threshold_ = problem.loss.threshold


def _after_pairs(budget: int, count: int) -> int:
    require_memory(_BYTES_PER_PAIR * count, budget, f"Holding {count} pairs")
    return budget - _BYTES_PER_PAIR * count


def _check_pairs(pairs: Any, similar: Any, n: int) -> tuple[Array, Array]:
    pairs, similar = np.asarray(pairs), np.asarray(similar)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs) or pairs.dtype.kind not in "iu":
        raise ValueError(
            "pairs must be positions of rows in X, as integers of shape (pairs, 2); got "
            f"{pairs.dtype} of shape {pairs.shape}."
        )
    if pairs.min() < 0 or pairs.max() >= n:
        raise ValueError(f"pairs must hold positions from 0 to {n - 1}, the rows of X.")
    if (own := np.flatnonzero(pairs[:, 0] == pairs[:, 1])).size:
        raise ValueError(f"pairs[{own[0]}] pairs a row with itself; remove such pairs.")
    if similar.shape != (len(pairs),):
        raise ValueError(f"similar must have shape ({len(pairs)},), got {similar.shape}.")
    if set(similar.tolist()) not in ({0, 1}, {-1, 1}):
        raise ValueError(
            "similar must mark both similar and dissimilar pairs, as bools, 1 and 0, or 1 and -1; "
            f"it holds {list(dict.fromkeys(similar.tolist()))[:5]}."
        )
    return pairs, similar == 1
