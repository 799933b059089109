"""What a device must provide: arrays, a way to run tasks, and the loops that BLAS cannot do."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, Self, TypeVar

from .._typing import Array, Matrix

T = TypeVar("T")
R = TypeVar("R")

#: The links of a `KernelMap`.
EXP, POWER, MATERN_1_2, MATERN_3_2, MATERN_5_2 = range(5)
#: The largest problem that `Backend.smo` takes.
MAX_WORKING_SET = 4096
#: What `Backend.block_smo` allows for each variable; a problem that needs more is crawling.
BLOCK_STEPS = 50


class KernelMap(NamedTuple):
    """Turns a tile S of inner products or distances into one kernel for each parameter.

    With b = factor·S[i, j] + left.shift[i] + right.shift[j], the kernel of parameter p is

    - `POWER`: (b·left.scale[i]·right.scale[j])**p
    - `EXP`: exp(−p·b)
    - the three Matérn links: exp(−t) times 1, 1 + t or 1 + t + t²/3, at t = √(p·b)

    Parameters ascend, so that a kernel can often be built from the one before.
    """

    link: int
    factor: float
    parameters: Array


class RowTerms(NamedTuple):
    """The terms of a `KernelMap` that belong to one row each."""

    shift: Array
    scale: Array


class Distance(NamedTuple):
    """A sum over coordinates. The last ones are codes, and the others numbers.

    A number adds its difference, `squared` or absolute. A code adds its `mismatch` if it differs.
    """

    squared: bool
    mismatch: Array  # on the host


class Pairs(NamedTuple):
    """Pairs of rows, as `Backend.pairs` holds them."""

    positions: Array  # (pairs, 2)
    by_row: tuple[Array, ...] = ()  # the backend's own index of them


class BlockProblems(NamedTuple):
    """Dual problems on one stored matrix. Each (start, stop) in `runs` holds the terms of one.

    It maximises linear·u − ½uᵀQu within ``low <= u <= high`` at constant Σu, where Q is
    ``scale * matrix[rows][:, rows]`` plus diag(ridge). Only the matrix is on the device.
    """

    matrix: Array
    scale: float
    rows: Array
    runs: Array
    linear: Array
    ridge: Array
    low: Array
    high: Array


class SymmetricTrees(NamedTuple):
    """Trees of at most 8 levels, in which all nodes of a level compare one feature with one value.

    A level sets its bit of a point's leaf if a code differs from that value, or a number is above.
    """

    features: Array  # (trees, levels), in int32
    thresholds: Array  # the same, in float32
    leaves: Array  # (trees, targets, 2**levels), in float32


class Booster(NamedTuple):
    """A fit by gradient boosting. It learns from the first points, as many as have `weights`."""

    bins: Array  # (features, points), in uint8
    Y: Array  # (targets, weighted points), in float32 like the next two
    weights: Array
    values: Array  # (targets, points): the sums so far
    uses: Array  # of each feature, from 1
    random: Array  # the generator's state, one uint64


class BoostingRules(NamedTuple):
    """How a `Booster` grows a tree."""

    of_classes: bool  # under the log loss, and otherwise the squared error
    codes: int  # the first features, which have at most `grid` bins
    bin_counts: Array  # of each feature, at least 2
    grid: int  # the most groups of bins, between which a feature is cut at one try
    tried: float  # about how many features, for each level
    drawn: float  # about how many points choose a tree's questions
    ridge: float  # on the leaves


class Cholesky(Protocol):
    """The factors of a batch of matrices K. After `inverse` or `inverse_diagonal` they are used up.

    Arguments and results are on the device, with the batch on their first axis.
    """

    @property
    def failed(self) -> Array:
        """Which matrices are not positive definite, on the host. If any, nothing else holds."""

    def solve(self, Y: Array) -> Array:
        """Return K⁻¹Y in `Backend.factor_dtype`, for Y of shape (batch, n, columns)."""

    def log_determinant(self) -> Array:
        """Return log det K, in float64."""

    def inverse(self) -> Array:
        """Return matrices in `Backend.factor_dtype` whose lower triangles are those of K⁻¹."""

    def inverse_diagonal(self, first: int = 0) -> Array:
        """Return the diagonals of K⁻¹ from entry `first` on, in float64.

        Those depend only on the factors' trailing blocks.
        """


class Backend(Protocol):
    """One device. Enter it for the length of a fit or a prediction.

    Matrices, `RowTerms` and whatever has an entry for each pair stay on the device. The short
    vectors that solvers keep, such as weights and gradients, come and go as NumPy arrays.
    """

    #: NumPy or CuPy.
    xp: Any
    #: How many tasks may run, and so hold memory, at once.
    workers: int
    #: The bytes that the whole job may use, and those of them that each running task may.
    budget: int
    scratch: int
    #: The widest that a tile should be.
    tile_columns: int
    #: The most groups of rows that are worth working on as one shard.
    groups_per_shard: int
    #: The most terms of a problem for `block_smo`.
    largest_block: float
    #: The most rows for which a factorisation is cheaper than a Krylov space.
    factored_rows: int
    #: What `Pairs` and a sign take for each pair.
    pair_bytes: int
    #: Whether it holds no threads and no device, so that its work may be kept for later calls.
    stateless: bool
    #: The number of its GPU, on which `lasting` arrays serve later calls; None on the host.
    gpu: int | None
    #: The matrices of K's size that a `Cholesky` may hold beside K.
    factor_copies: int
    #: The precision of a `Cholesky`.
    factor_dtype: Any
    #: The most entries that are worth stacking into a batch of matrices; 0 for one at a time.
    batch_entries: int

    @property
    def host(self) -> "HostBackend":
        """The CPU backend for what only the host can do. On the CPU, this one."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *error: object) -> None: ...

    def put(self, array: Array, dtype: Any = None) -> Array:
        """Return `array` on the device, without a copy if it is there."""

    def keep(self, array: Array) -> Array:
        """Like `put`, for an array of a fitted model: a GPU's copy lasts as long as the array."""

    def lasting(self) -> AbstractContextManager[object]:
        """Return the context in which to make arrays that may outlive this job."""

    def map(self, task: Callable[[T], R], items: Iterable[T], nested: bool = False) -> Iterator[R]:
        """Yield ``task(item)`` in order, so that sums do not depend on the number of threads.

        `nested` tasks use `map` themselves. If they are few, they run in turn on all the threads.
        """

    def map_together(self, task: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Return each ``task(item)``. A GPU serves the tasks' calls of `block_smo` as one, so
        there they all hold their memory at once.
        """

    def tile_rows(self, width: int, most: int = 256) -> int:
        """Return how many rows of `width` floats a task should take at a time.

        `most` is what suits a CPU's cache. A GPU takes as many as its memory allows.
        """

    def run(self, task: Callable[[T], object], items: Iterable[T]) -> None:
        """Call `task` on every item, for its effect."""

    # Kernel tiles

    def distances(self, metric: str, A: Array, B: Array) -> Array:
        """Return the "manhattan", "sqeuclidean" or "chi2" distances between two sets of rows."""

    def tanimoto(self, A: Array, B: Array) -> Array:
        """Return |a ∧ b| / |a ∨ b| between rows of bits in uint64, or 1 between zero rows."""

    def take(self, matrix: Array, rows: Array, columns: Array) -> Array:
        """Return ``matrix[rows][:, columns]`` in float64."""

    def mix(
        self,
        tile: Array,
        kernels: KernelMap,
        left: RowTerms,
        right: RowTerms,
        weights: Array,
        out: Array,
        slots: Array,
        start: int,
        add: bool,
    ) -> None:
        """Write, or add, row i of Σ_t weights[t]·K_t to ``out[slots[i], start:]``."""

    def products(
        self, tile: Array, kernels: KernelMap, left: RowTerms, right: RowTerms, u: Array, v: Array
    ) -> tuple[Array, Array]:
        """Return K_t v and K_tᵀ u, one row for each kernel t, without storing any K_t.

        The results are on the device, and u and v may be.
        """

    def combine_rows(self, matrix: Array, slots: Array, v: Array) -> Array:
        """Return ``v @ matrix[slots]``."""

    # Dense kernels with learned scales. Points are the columns of C-ordered arrays on the device.
    # The first axis of every array is a batch of separate problems.

    def decay(
        self,
        A: Array,
        B: Array,
        distance: Distance,
        amplitude: float,
        out: Array,
        lower: bool = False,
    ) -> None:
        """Set out[i, j] = amplitude·exp(−distance), if `lower` only for j ≤ i.

        The distance is cut at 40. The arrays are all float32 or all float64.
        """

    def decay_sums(self, A: Array, distance: Distance, K: Array, inverse: Array, U: Array) -> Array:
        """Sum w = K·(inverse − UᵀU) over j < i: times each coordinate's part of the distance
        between points i and j, and last by itself.

        A and K are float32, and K may be overwritten. The other two are in `factor_dtype`. The sums
        are over the whole batch, in float64 and on the device.
        """

    def cholesky(self, K: Array, noise: Array) -> Cholesky:
        """Factorise K + diag(noise), from float32 lower triangles, which may be overwritten.

        The noise is on the host.
        """

    # Solvers

    def curvatures(
        self, matrix: Array, slots: Array, columns: Array, scale: float, diag: Array, out: Array
    ) -> None:
        """Set out[i, j] = diag[i] + diag[j] − 2·scale·matrix[slots[i], columns[j]] for i ≠ j.

        The diagonal is zero.
        """

    def smo(
        self, curvatures: Array, gradient: Array, u: Array, low: Array, high: Array, tol: float
    ) -> int:
        """Improve `u` in place by SMO steps, and return how many were taken.

        It maximises a concave quadratic within ``low <= u <= high`` at constant Σu, given the
        `gradient` at `u` and the curvature along each e_i − e_j. It returns once no pair's slope
        exceeds `tol`, or after a fraction of a second.
        """

    def block_smo(self, problems: BlockProblems, u: Array, tol: float, dtype: Any) -> Array:
        """Improve `u` in place until no pair's slope exceeds `tol`, or for `BLOCK_STEPS`.

        Return the gradient there, which outside the runs means nothing. The steps are chosen in
        the precision `dtype`.
        """

    def block_products(self, matrices: Array, rows: Array, runs: Array, u: Array) -> Array:
        """Return ``K[rows[b]][:, rows[b]] @ u[b]`` for each b = (start, stop) in `runs`, joined.

        The result has a row for each symmetric K of the `matrices`, which alone are on the device.
        """

    def solve(self, A: Array, B: Array) -> Array:
        """Return A⁻¹B for two stacks on the device. A is symmetric, and usually definite."""

    def lasso(
        self, gram: Array, correlations: Array, alpha: float, positive: bool = False, most: int = 0
    ) -> tuple[Array, int]:
        """Return each row's minimiser of ½aᵀGa − aᵀh + alpha·‖a‖₁, and how many rows failed.

        If `positive`, a ≥ 0. With `most` > 0 and alpha = 0 it is orthogonal matching pursuit: a
        row stops at that many atoms, and an atom whose coefficient changes sign may stay.
        """

    def code_sums(self, codes: Array, features: Array, squares: Array, products: Array) -> float:
        """Add AᵀA to `squares` and AᵀΦ to `products`, for sparse codes A; return Σ|A|."""

    def pairs(self, positions: Array, rows: int) -> Pairs:
        """Return pairs among that many rows, ready for `pair_gradient`."""

    def pair_distances(self, embedding: Array, positions: Array) -> Array:
        """Return the squared distance of each pair of rows."""

    def logistic(
        self,
        distances: Array,
        signs: Array,
        bounds: Array,
        scale: float,
        thresholds: Array,
        slopes: Array,
    ) -> Array:
        """Sum log(1 + exp(sign·z)), z = scale·distance − threshold, and its two z-derivatives.

        Group g has its own threshold and sums, and the pairs from bounds[g] to bounds[g + 1]. The
        result has shape (3, groups), and each pair's first derivative goes to `slopes`.
        """

    def pair_gradient(self, embedding: Array, pairs: Pairs, slopes: Array) -> Array:
        """Return the gradient of ½ Σ slopes·distances in the embedding.

        The embedding may be the first rows only, if `slopes` belongs to just their pairs.
        """

    def nearest(self, inner: Array, norms: Array, start: int, labels: Array, k: int) -> Array:
        """Return the k nearest rows of the same label and of other labels, shape (rows, 2, k).

        `inner` holds the inner products of rows ``start, start + 1, ...`` with all rows, whose
        squared lengths are `norms`. A row is not its own neighbour; −1 fills missing places.
        """


class HostBackend(Backend, Protocol):
    """The CPU, which also has the loops whose irregular memory access would not suit a GPU."""

    def boost(
        self, booster: Booster, rules: BoostingRules, rate: float, trees: SymmetricTrees
    ) -> None:
        """Fill in the `trees`, with bins as thresholds, and update the booster in place.

        One target chooses a tree's questions. All take `rate` times a Newton step in its leaves.
        """

    def add_trees(self, trees: SymmetricTrees, codes: int, inputs: Array, sums: Array) -> None:
        """Add the trees' values to `sums`. Points are columns, whose first features are `codes`."""

    def count_kmers(self, text: Array, bounds: Array, k: int) -> tuple[Matrix, Array]:
        """Count the runs of k letters in each string ``text[bounds[i]:bounds[i + 1]]``.

        Return a CSR matrix with a column for each distinct run, and a place of each in the text.
        """

    def sparse_inner(self, A: Matrix, B: Matrix) -> Array:
        """Return the dense ABᵀ of CSR matrices, in a time that ignores their number of columns."""

    def sparse_distances(self, metric: str, A: Matrix, B: Matrix) -> Array:
        """Return `distances` between CSR rows that have at most one entry in each place."""
