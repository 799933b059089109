"""Dual problems whose state stays on the device from their first round to their last."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from ..._blocks import blocks
from ..._typing import Array
from .._arrays import to_host
from .._interface import BLOCK_STEPS, MAX_WORKING_SET, BlockProblems
from . import _rounds, _smo
from ._devices import Device
from ._jit import WARP

# The rounds that are queued before the host looks. Two are enough for most problems that fit one
# working set. Ctrl-C has to wait for the later ones.
_FIRST_ROUNDS = 2
_LATER_ROUNDS = 4
_FEWEST_PLACES = 4  # of a working set: two for free variables, and one to go each way


class Request(NamedTuple):
    """The arguments of one call of `Backend.block_smo`."""

    problems: BlockProblems
    u: Array
    tol: float
    dtype: Any


def solve_requests(requests: Sequence[Request], device: Device, scratch: int) -> list[Array]:
    """Improve each request's u in place, a block for each problem, and return the gradients."""
    state = _State(requests, device, scratch)
    state.review(first=True)
    rounds = _FIRST_ROUNDS
    while True:
        for _ in range(rounds):
            state.improve()
            state.review(first=False)
        u, gradient, unsolved = state.fetch()
        if not unsolved:
            break
        rounds = _LATER_ROUNDS
    for request, terms in zip(requests, state.terms_of, strict=True):
        request.u[:] = u[terms]
    return [gradient[terms] for terms in state.terms_of]


def product_sizes(runs: Array) -> tuple[int, int]:
    """Return the blocks that `block_products` needs for one matrix, and the longest run's terms."""
    longest = int(np.diff(runs).max())
    return len(runs) * -(-longest // WARP), longest


class _State:
    """The terms and the problems of some requests, one after another. `_rounds` names the rest."""

    def __init__(self, requests: Sequence[Request], device: Device, scratch: int) -> None:
        xp = device.xp
        self._device = device
        self._problems = [request.problems for request in requests]
        #: Where each request's terms lie.
        self.terms_of = _slices([len(request.u) for request in requests])
        self._runs_of = _slices([len(problems.runs) for problems in self._problems])
        runs = np.vstack(
            [
                problems.runs + terms.start
                for problems, terms in zip(self._problems, self.terms_of, strict=True)
            ]
        )
        lengths = runs[:, 1] - runs[:, 0]

        dtype = np.result_type(*(request.dtype for request in requests))
        entries = scratch // dtype.itemsize
        places = min(lengths.max(), MAX_WORKING_SET, max(isqrt(entries), _FEWEST_PLACES))
        self._choosing = lengths.max() > places
        self._curvatures = xp.empty(
            (min(max(entries // places**2, 1), len(runs)), places, places), dtype
        )

        vectors = np.hstack([_vectors(request) for request in requests])
        self._u, self._gradient, self._ridge, self._low, self._high = device.put(vectors)
        self._rows = device.put(np.concatenate([each.rows for each in self._problems]), np.int64)
        diagonals = [
            problems.scale * problems.matrix.diagonal()[self._rows[terms]]
            for problems, terms in zip(self._problems, self.terms_of, strict=True)
        ]
        self._diag = xp.concatenate(diagonals) + self._ridge
        self._change = self._u.copy()  # from zero, where the gradient is the linear term
        self._stays = xp.zeros(len(self._u), np.int64)
        self._keys = xp.empty(len(self._u), np.int64)

        tolerances = [np.full(len(request.problems.runs), request.tol) for request in requests]
        self._tolerances = device.put(np.concatenate(tolerances), np.float64)
        self._runs = device.put(runs, np.int64)
        self._steps_left = device.put(BLOCK_STEPS * lengths, np.int64)
        self._chosen = self._runs[:, :1] + xp.arange(places)
        self._sizes = xp.empty(len(runs), np.int64)
        self._aims = xp.empty((len(runs), 3))

    def review(self, first: bool) -> None:
        """Bring the gradients up to date, and find which problems need another round."""
        launch = self._device.launch
        for problems, runs in zip(self._problems, self._runs_of, strict=True):
            grid, longest = product_sizes(problems.runs)
            source = problems.matrix[None], self._rows, self._runs[runs], longest, self._change
            target = -problems.scale, self._gradient[None]
            launch(_rounds.block_products, grid, *source, *target)
        given = self._runs, self._tolerances, self._ridge, self._low, self._high
        point = self._u, self._change, self._gradient
        plan = self._chosen.shape[1], first, self._steps_left, self._sizes, self._aims
        launch(_rounds.review, len(self._runs), *given, *point, *plan)

    def improve(self) -> None:
        """Run the SMO on a working set of each problem, as many at once as their curvatures fit."""
        launch = self._device.launch
        point = self._low, self._high, self._u, self._gradient
        if self._choosing:
            work = self._aims, self._stays, self._keys, self._sizes, self._chosen
            launch(_rounds.choose, len(self._runs), self._runs, *point, *work)
        for batch in blocks(len(self._runs), len(self._curvatures)):
            for problems, runs in self._within(batch):
                out = self._curvatures[runs.start - batch.start : runs.stop - batch.start]
                source = problems.matrix, problems.scale, self._rows, self._diag
                sets = self._sizes[runs], self._chosen[runs]
                launch(_rounds.block_curvatures, len(out) * out.shape[1], *source, *sets, out)
            sets = self._sizes[batch], self._chosen[batch]
            progress = self._change, self._steps_left[batch]
            arguments = self._curvatures, *sets, self._aims[batch], *point, *progress
            launch(_smo.smo, batch.stop - batch.start, *arguments)

    def fetch(self) -> tuple[Array, Array, bool]:
        """Wait, and return u, the gradient, and whether any problem needs another round."""
        joined = to_host(self._device.xp.concatenate([self._u, self._gradient, self._sizes]))
        u, gradient, sizes = np.split(joined, [len(self._u), 2 * len(self._u)])
        return u, gradient, bool(sizes.any())

    def _within(self, batch: slice) -> Iterator[tuple[BlockProblems, slice]]:
        """Yield the requests' problems that lie in a batch."""
        for problems, runs in zip(self._problems, self._runs_of, strict=True):
            common = slice(max(runs.start, batch.start), min(runs.stop, batch.stop))
            if common.start < common.stop:
                yield problems, common


def _vectors(request: Request) -> Array:
    problems = request.problems
    return np.array([request.u, problems.linear, problems.ridge, problems.low, problems.high])


def _slices(lengths: list[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise([0, *np.cumsum(lengths).tolist()])]
