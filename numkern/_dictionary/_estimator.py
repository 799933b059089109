"""The kernel dictionary learner."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted

from .._checks import check_axes, check_flag, check_integer, check_number
from .._estimator import STREAM_FIELDS, FunctionLearner, blockwise, check_finite, only_if
from .._history import History
from .._inputs import Table
from .._operators import Functions, Landmarks, recover_basis
from .._optim import Coder, Lasso, MatchingPursuit
from .._parallel import Shards, cut_groups
from .._state import ESTIMATORS, Record, check_fields
from .._typing import Array
from ..backends import Backend, get_backend, to_host
from ..regularizers import HilbertNorm, _as_regularizer
from ._atoms import CodeLoss, initial_atoms
from ._frames import overcomplete
from ._preimages import is_linear, preimages, simplest_form
from ._sparse_coding import PastRows, SparseCoding, mean_diagonal

_STRENGTH = 0.1  # times the mean of k(x, x), over the number of atoms
# The divergences pull atoms toward unit norm. The Hilbert norm only shrinks them, so it gets less.
_HILBERT_DIVISOR = 10
# The default number of atoms.
_ROWS_PER_ATOM = 10
_FEWEST_ATOMS = 2
_MOST_ATOMS = 128


class _Stream(NamedTuple):
    """What lasts between calls of `partial_fit`."""

    basis: Functions
    W: Array
    past: PastRows

    def state(self) -> Record:
        assert self.past.loss is not None
        return {
            "basis": self.basis.coefficients,
            "functions": self.W,
            "rows": self.past.count,
            "squares": self.past.loss.squares,
            "products": self.past.loss.products,
        }

    @classmethod
    def restore(cls, saved: Record, functions: Functions, sizes: dict[str, int]) -> "_Stream":
        sums = {"rows": "index", "squares": "real outputs outputs", "products": "real rank outputs"}
        check_fields(saved, STREAM_FIELDS | sums, sizes)
        past = PastRows(saved["rows"], CodeLoss(saved["squares"], saved["products"]))
        return cls(Functions(functions.expansion, saved["basis"]), saved["functions"], past)


@ESTIMATORS.tagged("kernel_dictionary_learner")
class KernelDictionaryLearner(FunctionLearner):
    """Learns near-orthogonal atoms in an RKHS, and codes each row as a sparse sum of them.

    Over the atoms f_j, with Gram matrix G, and each row's code a, it minimises

        mean of [½‖φ(x) − Σ a_j f_j‖² + alpha·‖a‖₁] + (ridge/2)·tr G + strength·D(G)

    (Xie, Póczos and Xing, UAI 2017). Under "dpp", "angle" or no regulariser, nothing else fixes
    the atoms' scale, so they are held at unit norm.

    There may be more atoms than the basis has rank, as is usual under `Linear`. G is then singular,
    so the atoms are held at unit norm, and a divergence or "dpp" is taken of (G + I) / 2, less its
    value at a tight frame. That form is always minimised by L-BFGS.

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
    n_nonzero : int, optional
        If given, codes have at most this many atoms, chosen by orthogonal matching pursuit, and
        `alpha` counts as 0.
    positive : bool, default=False
        Whether codes must not be negative. The atoms stay free.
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
    components_ : ndarray of shape (n_components, n_features)
        The atoms as rows of the input: `inverse_transform` of the identity, computed on each use.
        Under `Linear`, ``gram_`` is ``components_ @ components_.T``.
    gram_ : ndarray of shape (n_components, n_components)
    coherence_ : float
        The largest absolute cosine between two atoms.
    kernel_ : callable
        The kernel with its parameters fixed.
    jitter_ : float
        As for `KernelMetricLearner`.
    objective_ : float
    n_iter_, n_samples_seen_ : int
    history_ : dict of ndarray
        The "objective" at each iteration, and the "rows" on which it was estimated: early
        iterations use growing batches.
    """

    _centered = False
    _farthest_row = 1e3  # beyond this, it sets the strength and the tolerance for all rows
    _stream: _Stream | None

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
        n_nonzero: int | None = None,
        positive: bool = False,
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
        self.n_nonzero = n_nonzero
        self.positive = positive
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
            data = self._read_training(X)
            random = check_random_state(self.random_state)
            usual = min(max(len(data) // _ROWS_PER_ATOM, _FEWEST_ATOMS), _MOST_ATOMS)
            work = self._workload(data, usual, backend)
            placement = self._place(data.X, data.domain, work, backend)
            order = random.permutation(len(data))
            basis, values, count = self._make_basis(data, placement, order, usual, random, backend)
            rank = values.shape[1]
            if count > rank and not is_linear(self.kernel_):
                self._warn_of_rank(rank)
            features = self._features(placement, cut_groups(order), basis, backend)
            diagonal = data.known_diagonal(slice(None))
            problem = self._problem(features, diagonal, (rank, count), history, backend)
            start = initial_atoms(values, count, problem.penalty.regularizer is not None, random)
            W = problem.fit(start, self.max_iter)
            self._store(basis, W, history.last("objective"), len(data))
            self._stream = None
        return self

    @only_if(FunctionLearner._can_stream)
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from one more batch of rows, in a single pass; y is ignored.

        On a new model this is `fit`, which fixes the kernel, the basis and `n_components`: make
        the first batch a fair sample of at least `n_basis` rows.
        """
        if not hasattr(self, "gram_"):
            return self.fit(X)
        with self._fitting(afresh=False) as (backend, history):
            X = self._check_new(X)
            self._warn_of_new_size()
            work = self._stream_workload(X, X.shape[0])
            placement = self._place(X, self.kernel_._domain, work, backend)
            order = self._stream_random().permutation(X.shape[0])
            self._warn_of_far_row(X, order, None, backend)
            if self._stream is None:
                basis, _, W = recover_basis(
                    self._functions, self.gram_, self.jitter_, X, order[:1], backend
                )
                self._stream = _Stream(basis, W, PastRows(self.n_samples_seen_))
            basis, W, past = self._stream
            features = self._features(placement, cut_groups(order), basis, backend)
            W, past = self._problem(features, None, W.shape, history, backend).update(W, past)
            self._store(basis, W, history.last("objective"), len(order))
            self._stream = _Stream(basis, W, past)
        return self

    @blockwise
    def transform(self, X: Any) -> Array:
        """Return the sparse code of each row, as a dense array."""
        X = self._check_new(X)
        atoms = simplest_form(self._functions, X, self.memory_limit)
        return self._map(atoms, self._codes, X)

    def _can_invert(self) -> None:
        """Raise AttributeError unless codes can be turned back into rows."""
        if hasattr(self, "gram_"):
            on_landmarks = isinstance(self._functions.expansion, Landmarks)
            possible = on_landmarks and isinstance(self.kernel_._domain, Table)
        else:
            possible = self.basis != "fourier" and not self._precomputed
        if not possible:
            raise AttributeError(
                "components_ and inverse_transform are made from training rows of a numeric table. "
                "Objects, a precomputed kernel and basis='fourier' leave the model none."
            )

    @only_if(_can_invert)
    def inverse_transform(self, codes: Any) -> Array:
        """Return the row that each code stands for. It needs landmarks from a numeric table.

        Under `Linear` this is ``codes @ components_``. Otherwise it is a pre-image: a row z, within
        the range of the landmarks' columns, whose φ(z) is near Σ a_j f_j. The search is local, and
        made for an RBF; under other kernels it may end at the nearest landmark.
        """
        check_is_fitted(self)
        codes = to_host(codes)
        check_axes("codes", codes, [2], f"of shape (rows, {len(self.gram_)}), even for one row")
        floats = [np.float64, np.float32]
        codes = check_array(codes, "csr", dtype=floats, input_name="codes")
        if codes.shape[1] != len(self.gram_):
            raise ValueError(
                f"codes has {codes.shape[1]} columns, but the model has {len(self.gram_)} atoms."
            )
        with get_backend("cpu", self.n_jobs, self.memory_limit) as backend:
            rows = preimages(self._functions, codes, backend)
        return rows.astype(codes.dtype, copy=False)

    @property
    def components_(self) -> Array:
        check_is_fitted(self)
        self._can_invert()
        components: Array = self.inverse_transform(np.eye(len(self.gram_)))
        return components

    @blockwise
    def evaluate_atoms(self, X: Any) -> Array:
        """Return f_j(x) for each row and atom."""
        X = self._check_new(X)
        return self._map(self._functions, lambda values, _: values, X)

    @blockwise
    def reconstruction_error(self, X: Any, *, diag: Any = None) -> Array:
        """Return ‖φ(x) − Σ a_j f_j‖² for each row and its code.

        With a precomputed kernel, `diag` is k(x, x) of the rows. It may be left out if the training
        diagonal is constant, which is then assumed of them too.
        """
        X = self._check_new(X)
        with self._backend() as backend:
            gram = backend.keep(self.gram_)

            def explained(values: Array) -> Array:
                codes = self._codes(check_finite(values), backend)
                return (codes * (2 * values - codes @ gram)).sum(axis=1)

            lengths = check_finite(self.kernel_._diagonal(X, diag, X[:1], backend))
            return np.asarray(np.maximum(lengths - self._functions.map(explained, X, backend), 0))

    def score(self, X: Any, y: Any = None, *, diag: Any = None) -> float:
        """Return minus the mean `reconstruction_error`; y is ignored."""
        return -float(self.reconstruction_error(X, diag=diag).mean())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._coder()
        if self.n_nonzero is not None and self.alpha != 0:
            self._warn_if_given("alpha", "n_nonzero sets the sparsity")
        shrinking = isinstance(self._penalty(automatic=1.0, count=1).regularizer, HilbertNorm)
        if shrinking and self.n_nonzero is not None:
            raise ValueError(
                "With n_nonzero nothing resists 'hilbert_norm', which would shrink the atoms to "
                "zero. Use another regularizer, or None."
            )

    def _coder(self) -> Coder:
        alpha = check_number("alpha", self.alpha, zero=True)
        positive = check_flag("positive", self.positive)
        if self.n_nonzero is None:
            return Lasso(alpha, positive)
        return MatchingPursuit(check_integer("n_nonzero", self.n_nonzero), positive)

    def _codes(self, values: Array, backend: Backend) -> Array:
        return self._coder().encode(self.gram_, values, backend)

    def _problem(
        self,
        features: Shards,
        diagonal: Array | None,
        shape: tuple[int, ...],
        history: History,
        backend: Backend,
    ) -> SparseCoding:
        """Return the problem of a W of that shape. `diagonal` is k(x, x), if it is given."""
        rank, count = shape
        coder = self._coder()
        ridge = check_number("ridge", self.ridge, zero=True)
        energy = (
            mean_diagonal(features, self.kernel_) if diagonal is None else float(diagonal.mean())
        )
        strength = _STRENGTH * energy / count
        if isinstance(_as_regularizer(self.regularizer), HilbertNorm):
            strength /= _HILBERT_DIVISOR
        penalty = self._penalty(strength, count)
        if count > rank:
            self._warn_if_given("solver", "more atoms than the basis has rank need L-BFGS")
            penalty = overcomplete(penalty, count, rank)
        return SparseCoding(features, energy, coder, ridge, penalty, self.tol, history, backend)

    def _state(self) -> Record:
        return super()._state() | {"stream": self._stream and self._stream.state()}

    def _restore(self, state: Record) -> dict[str, int]:
        sizes = super()._restore(state)
        saved = state["stream"]
        self._stream = None if saved is None else _Stream.restore(saved, self._functions, sizes)
        return sizes
