"""The memory that a metric's pairs and its blend add to a learner's."""

from dataclasses import replace

from .._estimator import Workload
from .._memory import FLOAT, FLOAT_WITH_MARGIN
from ..backends import Backend

_WORKING_BYTES = 44  # of a pair being worked on: its distance and slope, and positions being sorted
_EMBEDDING_COPIES = 16  # of a row's embedding or gradient, counting the threads' own sums


def with_pairs(
    work: Workload, pairs: int, rows: int, blended: int, other_bytes: int, backend: Backend
) -> Workload:
    """Add `pairs` among that many rows, and a blend with `blended` coordinates if there are any."""
    held = 2 * backend.pair_bytes * pairs  # mining holds them twice
    row = (_WORKING_BYTES * pairs + 2 * held) // rows + FLOAT * _EMBEDDING_COPIES * work.functions
    width = work.functions + blended if blended else 0
    blend = FLOAT_WITH_MARGIN * width * (work.group + width)
    return replace(work, loss_bytes=held + blend + other_bytes, row_bytes=row)
