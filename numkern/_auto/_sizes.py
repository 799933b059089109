"""The memory that a fit needs, and so how it is cut up."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .._memory import FLOAT, reserve, usable_memory
from ..backends import Backend

#: Of a block of rows in float64, while it is read, encoded and scaled.
READING_COPIES = 10

_MOST_EXACT = 3000  # points; by then cells are about as accurate, and many times faster
#: Larger cells were slower, and no more accurate. The first one that fits the memory is taken.
_CELL_SIZES = (1500, 1200, 900, 700, 500, 350, 250)
# A large table's sample has about this many values, in rows between these bounds. If memory is
# short, it has fewer.
_SAMPLED_VALUES = 5_000_000
_SAMPLED_ROWS = (4096, 50_000)
_FEWEST_SAMPLED = 512
# The same, for the features of a kernel that the user gives.
_FEATURE_VALUES = 9_000_000
_LANDMARKS = (512, 2000)

# That a member may take however few the points are, if there is room: what the deepest trees need.
_SMALL_MEMBER_BYTES = 40_000_000

_TASK_MATRICES = 4  # in float32, that one exact fit holds beside its factor's and given kernels'
# Floats for each row of the table, or each point of a fit, and the same again for each target.
_ROW_FLOATS = 14
_VECTOR_COPIES = 16


class MemoryPlan(NamedTuple):
    """How a table is fitted."""

    cell_size: int  # the most points in one exact fit, which may be all
    sample: int
    task_bytes: int  # of one exact fit on the CPU, so that a model does not depend on the device
    at_once: int  # how many exact fits there is room for
    member_bytes: int  # of the host, that one member may take


@dataclass(frozen=True)
class Sizes:
    """Those of a table. Until it is encoded and merged, `columns` and `points` are bounds."""

    rows: int
    targets: int
    points: int
    columns: int
    kernels: int  # that the user gives, or that read text or the pool
    backend: Backend
    most_landmarks: int = _LANDMARKS[1]

    @property
    def landmarks(self) -> int:
        """The most features of a given kernel."""
        return min(
            int(np.clip(_FEATURE_VALUES // self.points, *_LANDMARKS)),
            self.points,
            self.most_landmarks,
        )

    def sample(self, memory: int | None = None) -> int:
        """Return how many rows stand for all, in that much memory or else in all there is."""
        if memory is None:
            memory = usable_memory(self.backend.host.budget) - self._row_bytes
        wanted = int(np.clip(_SAMPLED_VALUES // self.columns, *_SAMPLED_ROWS))
        return min(max(min(wanted, memory // self._sample_row), _FEWEST_SAMPLED), self.points)

    def with_most_landmarks(self, cell_size: int | None) -> Self:
        """Double `most_landmarks` while there is room beside the fit that half the memory gives."""
        candidates = self._candidates(cell_size)
        roomy = (size for size in candidates if 2 * self._host_bytes(size) <= self._usable)
        size = next(roomy, min(candidates, key=self._host_bytes))
        more = replace(self, most_landmarks=2 * self.most_landmarks)
        while more.landmarks > self.landmarks and more._host_bytes(size) <= self._usable:
            self, more = more, replace(more, most_landmarks=2 * more.most_landmarks)
        return self

    def require_merging(self, cell_size: int | None) -> None:
        """Refuse a table whose rows cannot be merged, for the most that it could need after."""
        if self._row_bytes + self.sample(0) * self._sample_row <= self._usable:
            return
        # The largest exact fit may need more than the smallest cells do.
        counts = {self.points, min(self.points, cell_size or _CELL_SIZES[-1])}
        needs = [replace(self, points=count)._least_bytes(cell_size) for count in counts]
        reserve(self.backend.host.budget, max(needs), f"Fitting {self.rows} rows")

    def plan(self, cell_size: int | None) -> MemoryPlan:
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
            sample = self.sample(left + self.sample(0) * self._sample_row)
            left -= (sample - self.sample(0)) * self._sample_row
        on_host = self._task_bytes(size, host)
        # A small table's members run side by side, and a large one's in turn.
        member = left + self._host_task_bytes(size)
        if size == self.points:
            member = min(max(on_host, _SMALL_MEMBER_BYTES), member)
            left -= max(member - on_host, 0)
        if host is self.backend:
            return MemoryPlan(size, sample, on_host, 1 + left // on_host, member)
        # The host holds a batch's points and targets too, in the room of its own task and beyond.
        at_once = (left + self._host_task_bytes(size)) // self._vector_bytes(size)
        task = self._task_bytes(size, self.backend)
        left = reserve(self.backend.budget, task, purpose)
        if size < self.points:  # the trend holds the sample there
            reserve(self.backend.budget, on_host + self._vector_bytes(sample), purpose)
        return MemoryPlan(size, sample, on_host, max(min(at_once, 1 + left // task), 1), member)

    def _candidates(self, cell_size: int | None) -> list[int]:
        if cell_size is not None:
            return [min(cell_size, self.points)]
        whole = [self.points] if self.points <= _MOST_EXACT else []
        return whole + [size for size in _CELL_SIZES if size < self.points]

    def _fits(self, size: int) -> bool:
        on_device = self._task_bytes(size, self.backend) <= usable_memory(self.backend.budget)
        return on_device and self._host_bytes(size) <= self._usable

    def _least_bytes(self, cell_size: int | None) -> int:
        return min(map(self._host_bytes, self._candidates(cell_size)))

    def _host_bytes(self, size: int) -> int:
        """Return the least for cells of that size."""
        sample = self.points if size == self.points else self.sample(0)
        points = FLOAT * self.points * (2 * self._width + _ROW_FLOATS * (1 + self.targets))
        features = self.kernels * FLOAT * self.landmarks**2
        task = max(self._host_task_bytes(size), READING_COPIES * features // max(self.kernels, 1))
        return self._row_bytes + points + sample * self._sample_row + features + task

    def _task_bytes(self, points: int, backend: Backend) -> int:
        """Return a device's memory for one exact fit on that many points."""
        matrices = _TASK_MATRICES + self.kernels + backend.factor_copies
        return matrices * FLOAT // 2 * points**2 + self._vector_bytes(points)

    def _host_task_bytes(self, size: int) -> int:
        """Beside a GPU, the host is allowed that one's needs, up to those of the largest cell."""
        on_host = size if self.backend.host is self.backend else min(size, _CELL_SIZES[0])
        return self._task_bytes(on_host, self.backend)

    def _vector_bytes(self, points: int) -> int:
        return _VECTOR_COPIES * FLOAT * points * (self._width // 2 + 1 + self.targets)

    @property
    def _usable(self) -> int:
        return usable_memory(self.backend.host.budget)

    @property
    def _width(self) -> int:
        """Of a point, in pairs of float32."""
        return self.columns + self.kernels * self.landmarks // 2

    @property
    def _row_bytes(self) -> int:
        return FLOAT * self.rows * _ROW_FLOATS * (1 + self.targets)

    @property
    def _sample_row(self) -> int:
        return FLOAT * (READING_COPIES * self.columns + self._width + _VECTOR_COPIES * self.targets)
