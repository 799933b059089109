"""The memory that a search for kernel weights cannot do without."""

from .._estimator import EncodedRows, TrainingRows, reserve_with_threads
from .._memory import FLOAT, FLOAT_WITH_MARGIN
from ..backends import Backend
from ._defaults import RELEVANCE_ROWS, kernel_lists
from ._feature_scales import count_scales
from ._objective import CUT_COPIES, FEWEST_CUTS
from ._path import FOLDS

_KERNEL_VECTORS = 16  # with an entry for each row: diagonals, products and Krylov blocks
_MARGIN_KERNELS = 6  # the solvers' vectors and the fewest cached rows take as much as these
_HESSIANS = 5  # for each of several running SVMs, and twice as many while their sum is factored
_RELEVANCE_COPIES = 4  # of the rows on which features are weighed, and of their kernel matrix
_SCALE_VECTORS = 48  # with an entry for each scale: the history of L-BFGS, and its steps


def reserve_search(
    data: TrainingRows, terms_per_row: int, folds: bool, learns_scales: bool, backend: Backend
) -> int:
    """Return what is left of the budget for caches, or refuse the job."""
    n, p = len(data), len(data.names)
    if folds and isinstance(data, EncodedRows):
        p = max(map(len, kernel_lists().values()))
    outline = data.outline(backend)
    scales = count_scales(outline.kernels) if learns_scales else 0
    # The best point, the centre of the steps, and a trial. Folds add their starts and errors.
    points = 8 if folds else 3
    vectors = (_KERNEL_VECTORS + points * terms_per_row) * (p + _MARGIN_KERNELS)
    # The stack and a product copy the rows. So do a fold and its support.
    copies = 4 if folds else 2
    if scales:  # their slopes take two more copies, and each fold has a stack of its own
        copies += 2 + FOLDS * folds
    weighing = 0
    if isinstance(data, EncodedRows):  # each fold has a stack of its own factors
        copies += (FOLDS - 1) * folds
        sample = min(n, RELEVANCE_ROWS)
        weighing = _RELEVANCE_COPIES * sample * (sample + data.X.shape[1])
    floats = vectors * n + FEWEST_CUTS * CUT_COPIES * p + _SCALE_VECTORS * scales

    def needed(threads: int) -> int:
        running = min(threads, terms_per_row - 2)  # SVMs of several, each on a copy of its rows
        hessians = _HESSIANS * (2 + running * (running > 1))
        solving = (
            FLOAT * max(floats + hessians * p**2, weighing) + FLOAT_WITH_MARGIN * threads * scales
        )
        return solving + data.kernel_bytes(outline, copies + running, threads)

    return reserve_with_threads(backend, needed, f"Learning {p} kernel(s) on {n} rows")
