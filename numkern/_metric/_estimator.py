"""The kernel metric learner: its parameters, and what a fitted one offers."""

from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import Tags, check_consistent_length, column_or_1d

from .._estimator import blockwise
from .._state import ESTIMATORS
from .._typing import Array
from ..backends import to_host
from ._labels import labelled_rows
from ._pair_learner import PairLearner
from ._stream_learner import StreamLearner

_SCORED_NEIGHBOURS = 10


@ESTIMATORS.tagged("kernel_metric_learner")
class KernelMetricLearner(StreamLearner, PairLearner):
    """Learns near-orthogonal functions whose outputs are close for similar rows.

    With u = Σ_j (f_j(x) − f_j(x′))², and t = 1 for a similar pair and −1 for another, it minimises

        mean over pairs of log(1 + exp(t·(scale·u − threshold))) + strength·D(G),

    where G is the Gram matrix of the functions f_j (Xie, Póczos and Xing, UAI 2017). A triplet's
    loss is log(1 + exp(3 + scale·(u_nearer − u_farther))).

    Parameters
    ----------
    n_components : int, optional
        The number of functions. By default the number of classes, rounded up to a power of two
        between 16 and 128, or the rank of the basis if that is less. With ``open_set=True`` it is
        the number of output columns, and by default one more for each column that the kernel reads.
    open_set : bool or "auto", default="auto"
        Whether the metric will be used on classes that training has not seen. The output then
        joins the functions with the input's own columns, which are scaled by how similar rows
        differ in them. X must be a numeric table. "auto" keeps a little of the input, in up to 64
        more columns, if it learns from labels on a numeric table and `n_components` is not given.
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
        Of the learned functions. They are the output's first columns, unless it is reduced.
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

    def __init__(
        self,
        n_components: int | None = None,
        *,
        open_set: bool | str = "auto",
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
