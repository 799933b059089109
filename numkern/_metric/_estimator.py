"""The kernel metric learner."""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.metaestimators import available_if

from .._checks import check_number_or
from .._estimator import STREAM_FIELDS, FunctionLearner, blockwise
from .._history import History
from .._inputs import check_targets, encode_classes
from .._operators import Functions, recover_basis
from .._parallel import is_dask
from .._state import ESTIMATORS, Record, check_fields
from .._typing import Array, Matrix
from ..backends import Backend, to_host
from ._pair_loss import LogisticPairLoss, pair_bytes
from ._pairs import check_pairs, group_rows
from ._problem import PAIRS_PER_ROW, MetricProblem, principal_axes
from ._reservoir import Reservoir

_STRENGTH = 0.02
_SCALE = 1000.0  # over the rows' variance in feature space
# The default number of functions.
_FEWEST_FUNCTIONS = 16
_MOST_FUNCTIONS = 128
_SCORED_NEIGHBOURS = 10


class _Stream(NamedTuple):
    """What lasts between calls of `partial_fit`, apart from the reservoir of rows."""

    basis: Functions
    variances: Array  # of the basis's uncorrelated functions
    start: Array  # a random W, under which neighbours are mined too
    W: Array

    def state(self) -> Record:
        return {
            "basis": self.basis.coefficients,
            "functions": self.W,
            "variances": self.variances,
            "start": self.start,
        }

    @classmethod
    def restore(cls, saved: Record, functions: Functions, sizes: dict[str, int]) -> "_Stream":
        own = {"variances": "real rank", "start": "real rank outputs"}
        check_fields(saved, STREAM_FIELDS | own, sizes)
        basis = Functions(functions.expansion, saved["basis"])
        return cls(basis, saved["variances"], saved["start"], saved["functions"])


@ESTIMATORS.tagged("kernel_metric_learner")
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
    kernel : kernel, function or "precomputed", optional
        By default ``RBF("median", width=0.8)``. With "precomputed", X has shape (rows, training
        rows), and there is no `partial_fit`.
    regularizer : str, instance from `numkern.regularizers` or None, default="logdet"
        D: "logdet", "von_neumann" or "frobenius"; or for comparison "hilbert_norm", "dpp" or
        "angle".
    strength : float or "auto", default="auto"
        "auto" is 0.02, times 0.05·n_components² for "angle".
    basis : {"auto", "exact", "nystroem", "fourier"}, default="auto"
        The functions combine the kernel at all training rows ("exact") or at `n_basis` random
        ones ("nystroem"). "auto" is exact up to `n_basis` rows. "fourier" uses `n_basis` random
        Fourier features of an RBF, Matérn or Laplacian kernel, and keeps no training row.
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
    jitter_ : float
        What was added to the diagonal of the landmarks' kernel matrix, because rounding had made
        it indefinite. It is 0 for the compiled kernels.
    objective_ : float
    n_iter_, n_samples_seen_ : int
    history_ : dict of ndarray
        "objective" and "residual" at each iteration. Both jump when `fit` mines new pairs.
    """

    _centered = True
    _fields = FunctionLearner._fields | {"scale_": "real", "threshold_": "real"}
    _stream: _Stream | None
    _reservoir: Reservoir | None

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
            data = self._read_training(X, y)
            n = len(data)
            labels = _labels(check_targets(np.asarray(y) if is_dask(y) else y, n))
            random = check_random_state(self.random_state)
            power_of_two = 2 ** np.ceil(np.log2(labels.max() + 1))
            usual = int(np.clip(power_of_two, _FEWEST_FUNCTIONS, _MOST_FUNCTIONS))
            memory = partial(pair_bytes, PAIRS_PER_ROW * n, n, backend)
            plan = self._plan(data.X, data.domain, usual, backend, memory)
            order = random.permutation(n)
            made = self._make_basis(data, plan, order, usual, random, backend)
            basis, variances, W = self._start(*made, random, backend)
            groups = group_rows(order, labels, random)
            problem = self._problem(variances, W, history)
            features = self._features(plan, groups, basis, backend)
            W = problem.fit_labels(features, W, [labels[group] for group in groups], random)
            self._keep(basis, W, problem, n)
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
            data = self._read_training(X)
            n = len(data)
            pairs, similar = check_pairs(pairs, similar, n)
            random = check_random_state(self.random_state)
            memory = partial(pair_bytes, len(pairs), n, backend)
            plan = self._plan(data.X, data.domain, _FEWEST_FUNCTIONS, backend, memory, group=n)
            order = random.permutation(n)
            made = self._make_basis(data, plan, order, _FEWEST_FUNCTIONS, random, backend)
            basis, variances, W = self._start(*made, random, backend)
            problem = self._problem(variances, W, history)
            features = self._features(plan, [np.arange(n)], basis, backend)
            self._keep(basis, problem.fit_pairs(features, W, pairs, similar), problem, n)
        return self

    @available_if(FunctionLearner._can_stream)
    def partial_fit(self, X: Any, y: Any) -> Self:
        """Learn from one more batch of labelled rows, in at most ten iterations.

        On a new model this is `fit`, which fixes the kernel, the basis and `n_components`: make
        the first batch a fair sample of at least `n_basis` rows. Later rows are paired with each
        other and with a random 4096 of the stream so far, which the model holds.
        """
        if not hasattr(self, "gram_"):
            self._reservoir = self.fit(X, y)._batch(X, y, self._stream_random()).cut()
            return self
        with self._fitting(afresh=False) as (backend, history):
            random = self._stream_random()
            batch = self._batch(X, y, random)
            rows = batch if self._reservoir is None else self._reservoir.joined(batch)
            labels = _labels(rows.y)
            n = len(labels)
            memory = partial(pair_bytes, PAIRS_PER_ROW * n, n, backend)
            plan = self._plan(rows.X, self.kernel_._domain, len(self.gram_), backend, memory)
            order = random.permutation(n)
            stream = self._stream or self._resume(rows.X[order[: self.n_basis]], random, backend)
            groups = group_rows(order, labels, random)
            problem = self._problem(stream.variances, stream.W, history)
            features = self._features(plan, groups, stream.basis, backend)
            forgotten = (self.n_samples_seen_ + len(batch.y)) / n - 1
            by_group = [labels[group] for group in groups]
            W = problem.update(features, stream.W, by_group, random, stream.start, forgotten)
            self._keep(stream.basis, W, problem, len(batch.y))
            self._stream = stream._replace(W=W)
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
        search = NearestNeighbors(n_neighbors=min(_SCORED_NEIGHBOURS, len(y) - 1))
        nearest = search.fit(embedding - embedding.mean(axis=0)).kneighbors(return_distance=False)
        return float((y[nearest] == y[:, None]).mean())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number_or("scale", self.scale, "auto")

    def _start(
        self,
        basis: Functions,
        values: Array,
        count: int,
        random: np.random.RandomState,
        backend: Backend,
    ) -> tuple[Functions, Array, Array]:
        """Return a basis of uncorrelated functions, their variances and a first W."""
        axes, variances, W = principal_axes(values, count, random, backend)
        scale = check_number_or("scale", self.scale, "auto")
        self.scale_ = scale or _SCALE / float(variances.sum())
        self._stream = None
        self._reservoir = None
        return basis.combine(backend.put(axes)), variances, W

    def _resume(self, sample: Matrix, random: np.random.RandomState, backend: Backend) -> _Stream:
        """Return the stream that goes on from a finished fit."""
        basis, values, W = recover_basis(self._functions, self.gram_, self.jitter_, sample, backend)
        axes, variances, start = principal_axes(values, W.shape[1], random, backend)
        return _Stream(basis.combine(backend.put(axes)), variances, start, axes.T @ W)

    def _batch(self, X: Any, y: Any, random: np.random.RandomState) -> Reservoir:
        X = self._check_new(X)
        y = check_targets(y, X.shape[0])
        return Reservoir(X, y, random.random_sample(len(y)))

    def _problem(self, variances: Array, W: Array, history: History) -> MetricProblem:
        threshold = check_number_or("threshold", self.threshold, "learn", zero=True)
        loss = LogisticPairLoss(self.scale_, threshold)
        penalty = self._penalty(_STRENGTH, W.shape[1])
        return MetricProblem(loss, variances, penalty, self.tol, self.max_iter, history)

    def _keep(self, basis: Functions, W: Array, problem: MetricProblem, rows: int) -> None:
        objective, self.threshold_ = problem.assess(W)
        self._store(basis, W, objective, rows)

    def _state(self) -> Record:
        stream = self._stream and self._stream.state()
        reservoir = self._reservoir and self._reservoir.state()
        return super()._state() | {"stream": stream, "reservoir": reservoir}

    def _restore(self, state: Record) -> dict[str, int]:
        sizes = super()._restore(state)
        stream = state["stream"]
        kept = state["reservoir"]
        self._stream = None if stream is None else _Stream.restore(stream, self._functions, sizes)
        self._reservoir = None if kept is None else Reservoir.restore(kept, self.kernel_._domain)
        return sizes


def _labels(y: Array) -> Array:
    classes, labels = encode_classes(y)
    if not 1 < len(classes) < len(y):
        raise ValueError(
            f"y has {len(classes)} class(es) in {len(y)} rows; metric learning needs two classes, "
            "and two rows in at least one of them."
        )
    return labels.astype(np.int32)
