"""The kernel metric learner."""

from typing import Any, Self

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d

from .._history import History
from .._typing import Array, Matrix
from ..backends import Backend, to_host
from ..kernels._basis import Functions, recover_basis
from ..solvers._metric import PAIRS_PER_ROW, MetricProblem, principal_axes
from ..solvers._pair_loss import PairLoss
from ..solvers._pairs import group_rows
from ._base import encode_classes
from ._lazy import blockwise, is_dask
from ._learner import FunctionLearner, number_or
from ._reservoir import Reservoir

_STRENGTH = 0.02
_SCALE = 1000.0  # over the rows' variance in feature space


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
    n_iter_, n_samples_seen_ : int
    history_ : dict of ndarray
        "objective" and "residual" at each iteration. Both jump when `fit` mines new pairs.
    """

    _centered = True
    #: Between calls of `partial_fit`: the basis, its variances, a random W and the learned one.
    _stream: tuple[Functions, Array, Array, Array] | None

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
        self.n_components = n_components
        self.kernel = kernel
        self.regularizer = regularizer
        self.strength = strength
        self.basis = basis
        self.n_basis = n_basis
        self.solver = solver
        self.scale = scale
        self.threshold = threshold
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.device = device
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from class labels, on random pairs and on pairs of near neighbours.

        X and y may be Dask arrays.
        """
        with self._fitting() as (backend, history):
            X, y = self._check_training(X, y)
            labels = _labels(y)
            random = check_random_state(self.random_state)
            usual = int(np.clip(2 ** np.ceil(np.log2(labels.max() + 1)), 16, 128))
            plan = self._plan(X, usual, backend, PAIRS_PER_ROW * len(y))
            order = random.permutation(len(y))
            basis, variances, W = self._start(X, order, usual, random, backend)
            groups = group_rows(order, labels, random)
            problem = self._problem(variances, W, history)
            features = self._features(X, groups, basis, backend, plan)
            W = problem.fit_labels(features, W, [labels[group] for group in groups], random)
            self._keep(basis, W, problem, len(y))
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
        if is_dask(X):
            raise TypeError("fit_pairs needs X in memory, as a pair may join any two rows.")
        with self._fitting() as (backend, history):
            X = self._check_data(X)
            random = check_random_state(self.random_state)
            n = X.shape[0]
            pairs, similar = _check_pairs(pairs, similar, n)
            plan = self._plan(X, 16, backend, len(pairs), n)
            basis, variances, W = self._start(X, random.permutation(n), 16, random, backend)
            problem = self._problem(variances, W, history)
            features = self._features(X, [np.arange(n)], basis, backend, plan)
            self._keep(basis, problem.fit_pairs(features, W, pairs, similar), problem, n)
        return self

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Learn from one more batch of labelled rows, in at most ten iterations.

        On a new model this is `fit`, which fixes the kernel, the basis and `n_components`: make
        the first batch a fair sample of at least `n_basis` rows. Later rows are paired with each
        other and with a random 4096 of the stream so far, which the model holds.
        """
        if not hasattr(self, "gram_"):
            X, y = self.fit(X, y)._check_data(X, y)
            self._reservoir = Reservoir().joined(X, y, self._stream_random()).cut()
            return self
        with self._fitting(afresh=False) as (backend, history):
            X, y = self._check_data(X, y, reset=False)
            random = self._stream_random()
            rows = self._reservoir.joined(X, y, random)
            labels = _labels(rows.y)
            plan = self._plan(rows.X, len(self.gram_), backend, PAIRS_PER_ROW * len(labels))
            order = random.permutation(len(labels))
            if self._stream is None:
                sample = rows.X[order[: self.n_basis]]
                basis, values, W = recover_basis(self._functions, self.gram_, sample, backend)
                axes, variances, first = principal_axes(values, W.shape[1], random, backend)
                self._stream = basis.combine(backend.put(axes)), variances, first, axes.T @ W
            basis, variances, first, W = self._stream
            groups = group_rows(order, labels, random)
            problem = self._problem(variances, W, history)
            features = self._features(rows.X, groups, basis, backend, plan)
            gone = (self.n_samples_seen_ + len(y)) / len(labels) - 1
            W = problem.update(features, W, [labels[g] for g in groups], random, first, gone)
            self._keep(basis, W, problem, len(y))
            self._stream = (basis, variances, first, W)
            self._reservoir = rows.cut()
        return self

    @blockwise
    def transform(self, X: Any) -> Array:
        """Return the functions' values, between which Euclidean distance is the learned metric."""
        return self._evaluate(X)

    def score(self, X: Any, y: Any) -> float:
        """Return the share of each row's ten nearest other rows that carry its label."""
        embedding = np.asarray(self.transform(X))
        y = column_or_1d(to_host(y))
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

    def _start(
        self, X: Matrix, order: Array, usual: int, random: np.random.RandomState, backend: Backend
    ) -> tuple[Functions, Array, Array]:
        """Return a basis of uncorrelated functions, their variances and a first W."""
        scale = number_or("scale", self.scale, "auto")
        basis, values, count = self._make_basis(X, order, usual, random, backend)
        axes, variances, W = principal_axes(values, count, random, backend)
        self.scale_ = scale or _SCALE / float(variances.sum())
        self._stream = None
        self._reservoir = Reservoir()
        return basis.combine(backend.put(axes)), variances, W

    def _problem(self, variances: Array, W: Array, history: History) -> MetricProblem:
        loss = PairLoss(self.scale_, number_or("threshold", self.threshold, "learn", zero=True))
        penalty = self._penalty(_STRENGTH, W.shape[1])
        return MetricProblem(loss, variances, penalty, self.tol, self.max_iter, history)

    def _keep(self, basis: Functions, W: Array, problem: MetricProblem, rows: int) -> None:
        objective, self.threshold_ = problem.assess(W)
        self._store(basis, W, objective, rows)


def _labels(y: Array) -> Array:
    classes, labels = encode_classes(y)
    if not 1 < len(classes) < len(y):
        raise ValueError(
            f"y has {len(classes)} class(es) in {len(y)} rows; metric learning needs two classes, "
            "and two rows in at least one of them."
        )
    return labels.astype(np.int32)


def _check_pairs(pairs: Any, similar: Any, n: int) -> tuple[Array, Array]:
    pairs = np.asarray(to_host(pairs))
    similar = np.asarray(to_host(similar))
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
