"""The sizes of a fit in cells, which shrink to suit the memory."""

from dataclasses import dataclass
from typing import Self

from ..._memory import FLOAT
from .._job import Job
from .._table import sample_size
from ._trend_fit import MOST_RAMPS, trend_bytes

#: Larger cells were slower, and no more accurate. Each is taken in turn, until one fits.
_CELL_SIZES = (1500, 1200, 900, 700, 500, 350, 250)
_OVERLAP = 1.5  # a cell's points, for each one in its core
_SAMPLED_PER_CELL = 64  # with these a core's size is known to about an eighth
_POINT_COPIES = 2  # the points, and the tree's sample or a block in transit
_POINT_BYTES = 160  # for its distances from the patches' centres, and its entries in cells
_TARGET_COPIES = 6  # of a point's targets, in cells and their coefficients
_SAMPLE_TARGET_COPIES = 24  # of a sampled row's targets, for the trend and the calibration


@dataclass(frozen=True)
class Plan:
    """Numbers of points, but for the last three."""

    cell_size: int
    sample: int  # for the views, the trend and the blend
    tree_sample: int
    cells: int
    ramps: int
    at_once: int  # cells that are being fitted

    @classmethod
    def of(cls, job: Job, cell_size: int | None) -> Self:
        """Return the plan for cells of that size, or of the best one, or refuse the job."""
        n = len(job.data)
        sizes = [size for size in _CELL_SIZES if size < n] or [n - 1]
        for size in sizes if cell_size is None else [cell_size]:
            # The sample's work is done before the cells', so it may use the memory of one.
            task = job.task_bytes(size)
            row_bytes = job.encoding_bytes(1) + FLOAT * _SAMPLE_TARGET_COPIES * job.targets
            sample = min(sample_size(job.columns, row_bytes, job.backend.host.budget), n)
            ramps = max(k for k in range(1, MOST_RAMPS + 1) if k == 1 or trend_bytes(k) <= task)
            point = _POINT_BYTES + FLOAT * (
                _POINT_COPIES * job.columns + _TARGET_COPIES * job.targets
            )
            host_bytes = n * point + sample * row_bytes
            if job.room_for_tasks(host_bytes, size):
                break
        at_once = job.reserve_task(
            host_bytes, size, f"Fitting {n} distinct rows in cells of {size}"
        )
        cells = min(max(round(_OVERLAP * n / size), 2), n)
        tree_sample = min(max(sample, _SAMPLED_PER_CELL * cells), n)
        return cls(size, sample, tree_sample, cells, ramps, at_once)
