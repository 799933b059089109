"""The memory of the quadratic programs in the kernel weights, which grows with their square."""

from .._memory import FLOAT

# How many cuts are wanted. An optimal combination needs at most two more than there are kernels.
_CUTS_PER_KERNEL = 4
_EXTRA_CUTS = 100
# If memory is short, this many stay. Few of hundreds of kernels get any weight.
_FEWEST_CUTS = 200
_CUT_PARTS = 8  # further ones get at most one part in these of the spare memory
_CUT_COPIES = 12  # of its two rows: as kept, as stacked, and in the solver
_HESSIAN_COPIES = 10  # while one is decomposed, or damped and factored
_HESSIANS_PER_THREAD = 5  # of several SVMs, which wait to be added


def program_bytes(kernels: int, threads: int) -> int:
    """Return the least memory for that many kernels, whose SVMs run on `threads` at once."""
    hessians = _HESSIAN_COPIES + _HESSIANS_PER_THREAD * threads * (threads > 1)
    return FLOAT * hessians * kernels**2 + _fewest_cuts(kernels) * _cut_bytes(kernels)


def affordable_cuts(kernels: int, spare_bytes: int) -> tuple[int, int]:
    """Return how many cuts to keep, and the spare memory that is then left."""
    fewest = _fewest_cuts(kernels)
    more = min(_wanted_cuts(kernels) - fewest, spare_bytes // (_CUT_PARTS * _cut_bytes(kernels)))
    return fewest + more, spare_bytes - more * _cut_bytes(kernels)


def _wanted_cuts(kernels: int) -> int:
    return _CUTS_PER_KERNEL * kernels + _EXTRA_CUTS


def _fewest_cuts(kernels: int) -> int:
    return min(_wanted_cuts(kernels), _FEWEST_CUTS)


def _cut_bytes(kernels: int) -> int:
    return FLOAT * _CUT_COPIES * kernels
