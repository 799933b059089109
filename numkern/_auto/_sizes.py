"""The memory that a fit needs, and so how it is cut up."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from .._memory import FLOAT, reserve, usable_memory
from ..backends import Backend
from ._table import ENCODING_COPIES

_MOST_EXACT = 3000  # points; by then cells are about as accurate, and many times faster
#: Larger cells were slower, and no more accurate. The first one that fits the memory is taken.
_CELL_SIZES = (1500, 1200, 900, 700, 500, 350, 250)

_MOST_SAMPLED = 50_000  # rows that stand for a large table
_SAMPLED_VALUES = 5_000_000  # a wide table gets fewer,
_ENOUGH_SAMPLED = 4096  # down to these;
_FEWEST_SAMPLED = 512  # and if memory is short, down to these

_SINGLE = 4  # bytes in a float32
_ROW_FLOATS = 14  # for a row of the table: its weight, its digest and its places in some sortings
_ROW_TARGET_COPIES = 8
_TASK_MATRICES = 4  # that one exact fit holds, beside what its factor takes
_TASK_COPIES = 8  # of its points and its targets
_EXACT_COPIES = 16  # of all points and targets, which last for the whole of an exact fit
_POINT_COPIES = 2  # in cells: the points, and the tree's sample or a block in transit
_POINT_FLOATS = 20  # for a point's distances from the patches' centres, and its entries in cells
_POINT_TARGET_COPIES = 6
_SAMPLE_TARGET_COPIES = 24  # for the trend and the calibration


class Plan(NamedTuple):
    """How a table is fitted."""

    cell_size: int  # the most points in one exact fit, which may be all
    sample: int
    trend_bytes: int  # those of one exact fit on the CPU, so that every device has the same trend
    at_once: int  # how many exact fits there is room for


@dataclass(frozen=True)
class Sizes:
    """Those of a table, before and after it is encoded and merged."""

    table_rows: int
    table_columns: int
    targets: int
    rows: int
    points: int
    columns: int
    backend: Backend

    def sample_to_encode(self) -> int:
        """Return how many rows the encoding is learned on, or 0 if the table cannot be read.

        The last three sizes are still guesses.
        """
        usable = usable_memory(self.backend.host.budget)
        if self._reading_bytes > usable:
            return 0
        return min(self._sample(usable - self._held), self.rows)

    def fits(self, cell_size: int | None) -> bool:
        """Return whether `plan` would find a plan."""
        return any(map(self._fits, self._candidates(cell_size)))

    def require_most(self, cell_size: int | None, columns: int) -> None:
        """Refuse a table that is not merged yet, for the most that it could need at that width.

        A larger limit encodes a larger sample, which may have more categories.
        """
        needs = [self._reading_bytes]
        for points in {self.points, min(self.points, cell_size or _CELL_SIZES[-1])}:
            sizes = replace(self, points=points, columns=columns)
            needs.append(min(map(sizes._host_bytes, sizes._candidates(cell_size))))
        reserve(self.backend.host.budget, max(needs), f"Fitting {self.table_rows} rows")

    def plan(self, cell_size: int | None) -> Plan:
        """Return the plan for that cell size, or for the best one that fits, or refuse the job."""
        host = self.backend.host
        candidates = self._candidates(cell_size)
        size = next(filter(self._fits, candidates), min(candidates, key=self._host_bytes))
        purpose = f"Fitting {self.points} distinct rows in cells of {size}"
        if size == self.points:
            purpose = f"An exact fit on {size} distinct rows"
        left = reserve(host.budget, self._host_bytes(size), purpose)
        sample = self.points
        if size < self.points:
            fewest = min(self.points, _FEWEST_SAMPLED)
            sample = min(self._sample(left + fewest * self._sample_row), self.points)
            left -= (sample - fewest) * self._sample_row
        on_host = self._task_bytes(size, host)
        if host is self.backend:
            return Plan(size, sample, on_host, 1 + left // on_host)
        # The host holds a batch's points and targets too, in the room of its own task and beyond.
        at_once = (left + self._host_task_bytes(size)) // self._vector_bytes(size)
        task = self._task_bytes(size, self.backend)
        left = reserve(self.backend.budget, task, purpose)
        if size < self.points:
            reserve(self.backend.budget, on_host + sample * self._trend_row, purpose)
        return Plan(size, sample, on_host, max(min(at_once, 1 + left // task), 1))

    def _task_bytes(self, points: int, backend: Backend) -> int:
        """Return a device's memory for one exact fit on that many points."""
        matrices = _TASK_MATRICES + backend.factor_copies
        return matrices * _SINGLE * points**2 + self._vector_bytes(points)

    def _vector_bytes(self, points: int) -> int:
        floats = points * self.columns + points * self.rows // self.points * self.targets
        return _TASK_COPIES * FLOAT * floats

    def _candidates(self, cell_size: int | None) -> list[int]:
        if cell_size is not None:
            return [min(cell_size, self.points)]
        whole = [self.points] if self.points <= _MOST_EXACT else []
        return whole + [size for size in _CELL_SIZES if size < self.points]

    def _fits(self, size: int) -> bool:
        task = self._task_bytes(size, self.backend)
        on_host = self._host_bytes(size) <= usable_memory(self.backend.host.budget)
        return on_host and task <= usable_memory(self.backend.budget)

    def _host_bytes(self, size: int) -> int:
        """Return the least for cells of that size. Work on the sample takes the place of a cell."""
        if size == self.points:
            floats = _EXACT_COPIES * (self.points * self._width + self.rows * self.targets)
            sample = 0
        else:
            point = _POINT_COPIES * self.columns + _POINT_TARGET_COPIES * self.targets
            floats = self.points * (_POINT_FLOATS + point)
            sample = min(self.points, _FEWEST_SAMPLED)
        return self._held + FLOAT * floats + sample * self._sample_row + self._host_task_bytes(size)

    def _host_task_bytes(self, size: int) -> int:
        """Beside a GPU, the host is allowed that one's needs, up to those of the largest cell."""
        on_host = size if self.backend.host is self.backend else min(size, _CELL_SIZES[0])
        return self._task_bytes(on_host, self.backend)

    def _sample(self, memory: int) -> int:
        wanted = min(max(_SAMPLED_VALUES // self._width, _ENOUGH_SAMPLED), _MOST_SAMPLED)
        return min(wanted, memory // self._sample_row)

    @property
    def _reading_bytes(self) -> int:
        return self._held + min(self.rows, _FEWEST_SAMPLED) * self._sample_row

    @property
    def _width(self) -> int:
        return max(self.table_columns, self.columns)

    @property
    def _held(self) -> int:
        return FLOAT * self.table_rows * (_ROW_FLOATS + _ROW_TARGET_COPIES * self.targets)

    @property
    def _trend_row(self) -> int:
        return FLOAT * (self.columns + _SAMPLE_TARGET_COPIES * self.targets)

    @property
    def _sample_row(self) -> int:
        return FLOAT * (ENCODING_COPIES * self._width + _SAMPLE_TARGET_COPIES * self.targets)
