"""The kernel metric learner."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.metaestimators import available_if

from .._checks import check_flag, check_number_or
from .._estimator import FunctionLearner, Placement, TrainingRows, Workload, blockwise
from .._history import History
from .._inputs import Domain, check_targets, row_floats
from .._memory import FLOAT
from .._parallel import is_dask
from .._state import ESTIMATORS, Record
from .._typing import Array, Matrix
from ..backends import Backend, get_backend, to_host
from ._blend import Geometry
from ._comparisons import Comparisons
from ._given import GivenFit
from ._held_out import best_cut, pair_distances
from ._labels import UNKNOWN, can_pair, check_unlabeled, encode_labels, labelled_rows
from ._open_set import OPEN_SHARE, OpenSet, centred_columns, input_width
from ._pair_loss import LogisticPairLoss, PairLoss
from ._pairs import group_rows, random_pairs
from ._prior import PRIOR_AXES, PRIOR_ROWS, prior_functions
from ._problem import PAIRS_PER_ROW, MetricProblem
from ._reservoir import Reservoir, reservoir_bytes
from ._sizes import with_pairs
from ._stream import Stream
from ._triplet_loss import LogisticTripletLoss

_STRENGTH = 0.02
# The default scale, over the rows' variance in feature space. Given pairs get the second number
# times the root of their evidence, if that is less: at the full scale, a few are learned by heart.
_SCALE = 1000.0
_SCALE_OF_EVIDENCE = 3.0
# The default number of functions.
_FEWEST_FUNCTIONS = 16
_MOST_FUNCTIONS = 128
_OPEN_SET_PAIRS = 8  # of each kind for each row, from which labels give the input's geometry
_SCORED_NEIGHBOURS = 10
_PRIOR_COPIES = 5  # of its landmarks, and of the basis's values on them


@ESTIMATORS.tagged("kernel_metric_learner")
class KernelMetricLearner(FunctionLearner):
    """Learns near-orthogonal functions whose outputs are close for similar rows.

    With u = Σ_j (f_j(x) − f_j(x′))², and t = 1 for a similar pair and −1 for another, it minimises

        mean over pairs of log(1 + exp(t·(scale·u − threshold))) + strength·D(G),

    where G is the Gram matrix of the functions f_j (Xie, Póczos and Xing, UAI 2017). A triplet's
    loss is log(1 + exp(3 + scale·(u_nearer − u_farther))).

    Parameters
    ----------
    n_components : int, optional
        The number of functions. By default the number of classes, rounded up to a power of two
        between 16 and 128, or the rank of the basis if that is less. With `open_set` it is the
        number of output columns, and by default one more for each column that the kernel reads.
    open_set : bool, default=False
        Whether the metric will be used on classes that training has not seen. The output then
        joins the functions with the input's own columns, which are scaled by how similar rows
        differ in them. X must be a numeric table.
    unlabeled : int or str, optional
        The label of rows whose class is unknown, such as -1. They join no pair and are no
        landmarks, and `score` leaves them out.
    kernel : kernel, function or "precomputed", optional
        By default ``RBF("median", width=0.8)``. With "precomputed", X has shape (rows, training
        rows), and there is no `partial_fit`.
    regularizer : str, instance from `numkern.regularizers` or None, default="logdet"
        D: "logdet", "von_neumann" or "frobenius"; or for comparison "hilbert_norm", "dpp" or
        "angle".
    strength : float or "auto", default="auto"
        "auto" is 0.02, times 0.05·n_components² for "angle", and times a given `scale` over the
        automatic one.
    basis : {"auto", "exact", "nystroem", "fourier"}, default="auto"
        The functions combine the kernel at all training rows ("exact") or at `n_basis` random
        ones ("nystroem"). "auto" is exact up to `n_basis` rows. "fourier" uses `n_basis` random
        Fourier features of an RBF, Matérn or Laplacian kernel, and keeps no training row.
    n_basis : int, default=1000
    solver : {"lbfgs", "admm"}, default="lbfgs"
        ADMM is the paper's. It minimises the same objective, more slowly, and takes only the
        first three regularisers.
    scale : float or "auto", default="auto"
        "auto" is 1000 over the variance of the rows in feature space. For given pairs or triplets,
        3·√m takes the place of 1000 if it is less, where m counts the pairs of the scarcer kind.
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
    gram_ : ndarray of shape (functions, functions)
        Of the learned functions. Without `open_set`, they are the output's columns.
    coherence_ : float
        The largest absolute cosine between two functions.
    scale_, threshold_ : float
        A pair is judged similar where ``scale_ * u < threshold_``, for its squared distance u in
        the output. After `fit_pairs` and `fit_triplets` the threshold is set on held-out pairs.
    kernel_ : callable
        The kernel with its parameters fixed.
    jitter_ : float
        What was added to the diagonal of the landmarks' kernel matrix, because rounding had made
        it indefinite. It is 0 for the compiled kernels.
    objective_ : float
        Of the functions as they were learned, before any blend with the input's geometry.
    n_iter_, n_samples_seen_ : int
    history_ : dict of ndarray
        "objective" and "residual" at each iteration. Both jump when `fit` mines new pairs.
    """

    _centered = True
    _farthest_row = 1e5  # at ten times this, the basis drops all other directions as rounding
    _fields = FunctionLearner._fields | {
        "scale_": "real",
        "threshold_": "real",
        "relative_scale": "real",
    }
    _stream: Stream | None
    _open: OpenSet | None
    _reservoir: Reservoir | None

    def __init__(
        self,
        n_components: int | None = None,
        *,
        open_set: bool = False,
        unlabeled: Any = None,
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
        self.open_set = open_set
        self.unlabeled = unlabeled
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
        return self._fit_labels(X, y, begins_stream=False)

    def _fit_labels(self, X: Any, y: Any, begins_stream: bool) -> Self:
        with self._fitting() as (backend, history):
            data = self._read_training(X, y)
            n = len(data)
            y = check_targets(np.asarray(y) if is_dask(y) else y, n)
            labels = encode_labels(y, self.unlabeled)
            random = check_random_state(self.random_state)
            power_of_two = 2 ** np.ceil(np.log2(labels.max() + 1))
            usual = int(np.clip(power_of_two, _FEWEST_FUNCTIONS, _MOST_FUNCTIONS))
            kept = reservoir_bytes(None, data.X, self.unlabeled is None) if begins_stream else 0
            work = self._workload(data, usual, backend)
            blended = self._open_columns(data.domain)
            work = with_pairs(work, PAIRS_PER_ROW * n, n, blended, kept, backend)
            placement = self._place(data.X, data.domain, work, backend)
            order = random.permutation(n)
            # An unlabelled landmark would add a direction that no pair holds in place.
            order = order[labels[order] != UNKNOWN]
            stream, _, _ = self._start(data, placement, order, usual, _SCALE, random, backend)
            groups = group_rows(order, labels, random)
            problem = self._problem(self._pair_loss(), stream, history)
            features = self._features(placement, groups, stream.basis, backend)
            W = problem.fit_labels(features, stream.W, [labels[group] for group in groups], random)
            objective, self.threshold_ = problem.assess(W)
            self._store(stream.basis, W, objective, len(order))
            if self.open_set:
                self._open_up(placement.fetch(groups[0]), labels[groups[0]], random, backend)
        return self

    def fit_pairs(self, X: Any, pairs: Any, similar: Any) -> Self:
        """Learn from given pairs.

        Few pairs say little about most directions. So unless `strength`, `scale` or `threshold` is
        given, or `regularizer` is None, the functions are blended with the input's geometry: the
        more so the fewer the pairs, and as far as held-out pairs allow.

        Parameters
        ----------
        X : array of shape (rows, columns)
        pairs : integer array of shape (pairs, 2)
            Positions of rows in X.
        similar : array of shape (pairs,)
            Bools, 0 and 1, or −1 and 1.
        """
        return self._fit_given(X, lambda n: Comparisons.of_pairs(pairs, similar, n))

    def fit_triplets(self, X: Any, triplets: Any) -> Self:
        """Learn from judgements of which of two rows is nearer to a third.

        The result is blended as in `fit_pairs`. ``threshold_`` parts the nearer pairs from the
        farther ones as well as one number can.

        Parameters
        ----------
        X : array of shape (rows, columns)
        triplets : integer array of shape (triplets, 3)
            Positions of rows in X: an anchor, the row nearer to it, and the row farther from it.
        """
        return self._fit_given(X, lambda n: Comparisons.of_triplets(triplets, n))

    @available_if(FunctionLearner._can_stream)
    def partial_fit(self, X: Any, y: Any) -> Self:
        """Learn from one more batch of labelled rows, in at most ten iterations.

        On a new model this is `fit`, which fixes the kernel, the basis and `n_components`: make
        the first batch a fair sample of at least `n_basis` rows. Later rows are paired with each
        other and with a random 4096 of the stream so far, which the model holds. `fit` holds none,
        so after it, rows of a single class only wait there until another class arrives.
        """
        if not hasattr(self, "gram_"):
            self._fit_labels(X, y, begins_stream=True)
            batch, _ = self._batch(self._check_new(X), y, self._stream_random())
            self._reservoir = batch.cut()
            return self
        self._check_parameters()
        self._warn_of_new_size()
        X = self._check_new(X)
        n = X.shape[0] + (0 if self._reservoir is None else len(self._reservoir.y))
        kept = reservoir_bytes(self._reservoir, X, self.unlabeled is None)
        blended = self._open_columns(self.kernel_._domain)
        backend = get_backend(self.device, self.n_jobs, self.memory_limit)
        work = with_pairs(self._stream_workload(X, n), PAIRS_PER_ROW * n, n, blended, kept, backend)
        work.reserve(backend)  # refuses a batch before it is copied
        random = self._stream_random()
        batch, positions = self._batch(X, y, random)
        if not len(batch.y):
            return self
        with self._backend(len(batch.y)) as backend:
            self._warn_of_far_row(X, positions, None, backend)
        rows = batch if self._reservoir is None else self._reservoir.joined(batch)
        if can_pair(rows.y):
            self._update(rows, len(batch.y), work, random)
        else:
            self.n_samples_seen_ += len(batch.y)
        self._reservoir = rows.cut()
        return self

    @blockwise
    def transform(self, X: Any) -> Array:
        """Return the rows' embedding, in which Euclidean distance is the learned metric."""
        X = self._check_new(X)
        if self._open is None:
            return self._map(self._functions, lambda values, _: values, X)
        learned, of_input = self._open.outputs(self._functions)
        return self._map(learned, lambda values, _: values, X, of_input)

    def score(self, X: Any, y: Any) -> float:
        """Return the share of each row's ten nearest other rows that carry its label."""
        embedding = np.asarray(self.transform(X))
        y = column_or_1d(to_host(y))
        check_consistent_length(embedding, y)
        known, y = labelled_rows(y, self.unlabeled)
        if len(y) < 2:
            raise ValueError(f"X has {len(y)} sample with a label; the score needs at least two.")
        embedding = embedding[known]
        search = NearestNeighbors(n_neighbors=min(_SCORED_NEIGHBOURS, len(y) - 1))
        nearest = search.fit(embedding - embedding.mean(axis=0)).kneighbors(return_distance=False)
        return float((y[nearest] == y[:, None]).mean())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.gram_) if self._open is None else self._open.width

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number_or("scale", self.scale, "auto")
        check_flag("open_set", self.open_set)
        check_unlabeled(self.unlabeled)

    def _function_count(self, usual: int, domain: Domain) -> int:
        if not self.open_set or self.n_components is None:
            return super()._function_count(usual, domain)
        width = int(self.n_components)
        return max(min(usual, width), width - input_width(domain))

    def _output_width(self, functions: int) -> int:
        if not self.open_set:
            return functions
        return int(self.n_components or functions + input_width(self.kernel_._domain))

    def _open_columns(self, domain: Domain) -> int:
        """Return how many of the input's columns join the functions."""
        return input_width(domain) if self.open_set else 0

    def _start(
        self,
        data: TrainingRows,
        placement: Placement,
        order: Array,
        usual: int,
        scale: float,
        random: np.random.RandomState,
        backend: Backend,
    ) -> tuple[Stream, Array, Array]:
        """Return the start, its basis's values before their rotation, and that rotation.

        `scale` is the automatic one, for rows of unit variance in feature space.
        """
        basis, values, count = self._make_basis(data, placement, order, usual, random, backend)
        rank = values.shape[1]
        if count > rank:  # functions that are zero on every row let the rest be orthonormal
            self._warn_of_rank(rank)
            basis = basis.padded(count - rank)
            values = np.pad(values, ((0, 0), (0, count - rank)))
        stream, axes = Stream.begin(basis, values, count, random, backend)
        automatic = scale / float(stream.variances.sum())
        self.scale_ = check_number_or("scale", self.scale, "auto") or automatic
        self._relative_scale = self.scale_ / automatic
        self._stream = None
        self._reservoir = None
        self._open = None
        return stream, values, axes

    def _fit_given(self, X: Any, check: Callable[[int], Comparisons]) -> Self:
        """Learn from what `check` returns, given the number of rows."""
        if is_dask(X):
            raise TypeError("Given pairs and triplets need X in memory, as they may join any rows.")
        with self._fitting() as (backend, history):
            data = self._read_training(X)
            n = len(data)
            given = check(n)
            random = check_random_state(self.random_state)
            order = random.permutation(n)
            # Beside the rows that are named, a sample shows how the outputs spread.
            rows = np.union1d(given.named_rows(), order[:PRIOR_ROWS])
            work = self._given_workload(data, len(rows), given.alike.size, backend)
            placement = self._place(data.X, data.domain, work, backend)
            given = given.among(rows)
            scale = min(_SCALE, _SCALE_OF_EVIDENCE * given.evidence**0.5)
            started = self._start(data, placement, order, _FEWEST_FUNCTIONS, scale, random, backend)
            stream, sample, axes = started
            loss = LogisticTripletLoss(self.scale_) if given.are_triplets else self._pair_loss()
            problem = self._problem(loss, stream, history)
            features = self._features(placement, [rows], stream.basis, backend)
            W = problem.fit_given(features, stream.start, given)
            objective, _ = problem.assess(W)
            fit = GivenFit(given, problem, features, stream.start, W, random)
            if self.open_set:
                columns, coordinates = centred_columns(data.X[rows], data.domain, backend)
                maps, cut = fit.beside(coordinates, self._output_width(W.shape[1]))
                self._open = OpenSet(columns, *maps)
            elif self._blends:
                sample = sample[:PRIOR_ROWS]
                landmarks = to_host(data.X[order[: len(sample)]])
                prior = prior_functions(self.kernel_, landmarks, sample, W.shape[1], backend)
                W, cut = fit.blended(axes.T @ prior)
            else:
                cut = fit.cut() if self._given_threshold is None else 0.0
            self._set_threshold(cut)
            self._store(stream.basis, W, objective, n)
        return self

    def _given_workload(self, data: TrainingRows, n: int, pairs: int, backend: Backend) -> Workload:
        """Return the sizes of a fit to that many pairs among n of the rows."""
        work = replace(self._workload(data, _FEWEST_FUNCTIONS, backend), group=n)
        if self.open_set or not self._blends:
            return with_pairs(work, pairs, n, self._open_columns(data.domain), 0, backend)
        floats = min(len(data), work.basis, PRIOR_ROWS) * (work.basis + row_floats(data.X))
        prior = FLOAT * _PRIOR_COPIES * floats
        return with_pairs(work, pairs, n, PRIOR_AXES * work.functions, prior, backend)

    @property
    def _blends(self) -> bool:
        """Whether given pairs leave it to us how far to trust them."""
        defaults = (self.strength, self.scale, self.threshold) == ("auto", "auto", "learn")
        return defaults and self.regularizer is not None

    def _update(
        self, rows: Reservoir, new: int, work: Workload, random: np.random.RandomState
    ) -> None:
        """Take some steps on a stream's rows at hand, of which `new` have just arrived."""
        with self._fitting(afresh=False) as (backend, history):
            labels = encode_labels(rows.y)
            n = len(labels)
            placement = self._place(rows.X, self.kernel_._domain, work, backend)
            order = random.permutation(n)
            stream = self._stream
            if stream is None:
                fitted = self._functions, self.gram_, self.jitter_
                stream = Stream.resume(*fitted, rows.X, order[: self.n_basis], random, backend)
            groups = group_rows(order, labels, random)
            problem = self._problem(self._pair_loss(), stream, history)
            features = self._features(placement, groups, stream.basis, backend)
            forgotten = (self.n_samples_seen_ + new) / n - 1
            by_group = [labels[group] for group in groups]
            W = problem.update(features, stream.W, by_group, random, stream.start, forgotten)
            objective, threshold = problem.assess(W)
            self._store(stream.basis, W, objective, new)
            self._stream = stream._replace(W=W)
            if self._open is None:
                self.threshold_ = threshold
            elif rows.stands_for(self.n_samples_seen_):
                self._open_up(rows.X[groups[0]], by_group[0], random, backend)

    def _open_up(
        self, X: Matrix, labels: Array, random: np.random.RandomState, backend: Backend
    ) -> None:
        """Join the learned functions with the input's columns, as some labelled rows suggest."""
        columns, coordinates = centred_columns(X, self.kernel_._domain, backend)
        pairs = random_pairs(labels, _OPEN_SET_PAIRS, random)
        similar = labels[pairs[:, 0]] == labels[pairs[:, 1]]
        values = self._functions.at(X, backend)
        width = self._output_width(len(self.gram_)) if self._open is None else self._open.width
        geometry = Geometry.of(coordinates, pairs[similar])
        from_functions, from_input = geometry.blend(values, OPEN_SHARE, width)
        self._open = OpenSet(columns, from_functions, from_input)
        embedding = values @ from_functions + coordinates @ from_input
        self._set_threshold(best_cut(pair_distances(embedding, pairs), similar))

    def _batch(self, X: Matrix, y: Any, random: np.random.RandomState) -> tuple[Reservoir, Array]:
        """Return the labelled rows, and their positions in X."""
        known, y = labelled_rows(check_targets(y, X.shape[0]), self.unlabeled)
        batch = Reservoir(to_host(X if known.all() else X[known]), y, random.random_sample(len(y)))
        return batch, np.flatnonzero(known)

    @property
    def _given_threshold(self) -> float | None:
        return check_number_or("threshold", self.threshold, "learn", zero=True)

    def _set_threshold(self, cut: float) -> None:
        """Judge pairs by that squared distance, unless the user has given a threshold."""
        given = self._given_threshold
        self.threshold_ = self.scale_ * cut if given is None else given

    def _pair_loss(self) -> PairLoss:
        return LogisticPairLoss(self.scale_, self._given_threshold)

    def _problem(self, loss: PairLoss, stream: Stream, history: History) -> MetricProblem:
        # Functions grow as 1/√scale, and their norms should cost the same at any scale.
        penalty = self._penalty(_STRENGTH * self._relative_scale, stream.W.shape[1])
        return MetricProblem(loss, stream.variances, penalty, self.tol, self.max_iter, history)

    def _state(self) -> Record:
        return super()._state() | {
            "stream": self._stream and self._stream.state(),
            "reservoir": self._reservoir and self._reservoir.state(),
            "open_set": self._open and self._open.state(),
        }

    def _restore(self, state: Record) -> dict[str, int]:
        sizes = super()._restore(state)
        domain = self.kernel_._domain
        stream = state["stream"]
        kept = state["reservoir"]
        opened = state["open_set"]
        self._stream = None if stream is None else Stream.restore(stream, self._functions, sizes)
        self._reservoir = None if kept is None else Reservoir.restore(kept, domain)
        self._open = None if opened is None else OpenSet.restore(opened, domain, sizes)
        return sizes
