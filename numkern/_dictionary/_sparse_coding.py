"""Kernel sparse coding: alternating a coder over shards of rows with a dictionary step."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .._blocks import blocks
from .._history import History, warn_unconverged
from .._operators import BLOCK_ROWS, Features, FittedKernel, map_runs, row_blocks
from .._optim import Coder, MatchingPursuit, Penalty
from .._parallel import Shards, add_tuples
from .._typing import Array
from ..backends import Backend, to_device_of, to_host
from ._atoms import CodeLoss, carried_on, improve_atoms

# The first batch has this many rows for each atom, or this many in all.
_ROWS_PER_ATOM = 8
_SMALLEST_BATCH = 512
# Batches grow slowly while the atoms are still on the move, and double after that.
_GROWTH = 1.2
_SLOW_STEPS = 20
_LARGEST_BATCH = 0.75  # of all rows; beyond this, all are taken
# The atoms drift one way for many steps, so after a batch they go on by this share of their move.
_MOMENTUM = 0.8
# Reseeding can raise a penalty, which may then switch the atom off again, without end. So once
# batches hold all rows, it goes on only up to this iteration.
_RESEEDING_STEPS = 20
_PENALISED_RESEEDING_STEPS = 2
_INDEPENDENT = 1e-8  # the least eigenvalue of reseeded atoms' Gram matrix, under a divergence
# A residual becomes an atom only if it clears the coder's threshold by this factor, and is longer
# than this share of the largest feature, which is beyond the rounding of float32.
_CLEARANCE = 1.01
_FEATURE_ROUNDING = 1e-5
# Pursuit can fit the rows exactly. Below this share of the energy, a relative change means nothing.
_EXACT_FIT = 1e-5

#: For some groups, which of their blocks.
Batch = dict[int, range]


@dataclass(frozen=True)
class PastRows:
    """What a stream's past rows have left: their number, and their loss."""

    count: int
    loss: CodeLoss | None = None


@dataclass(frozen=True)
class SparseCoding:
    """The problem on shards of shuffled `Features`. `energy` is the mean of k(x, x).

    W and the sums stay on the backend's device; what the methods take and return is on the host.
    """

    features: Shards
    energy: float
    coder: Coder
    ridge: float
    penalty: Penalty
    tol: float
    history: History
    backend: Backend

    def fit(self, W: Array, max_iter: int) -> Array:
        """Return the atoms, from the start W.

        Early steps use growing batches, and momentum. Once a batch holds all rows, every step
        lowers the objective, unless the coder is greedy. It stops when one gains at most a share
        `tol`.
        """
        everything = self._batch(0, self._blocks)
        previous = np.inf
        batches = self._growing_batches(W.shape[1])
        reseeding = _PENALISED_RESEEDING_STEPS if self.penalty.regularizer else _RESEEDING_STEPS
        W = self.backend.put(W)
        # Greedy codes jump, and momentum would amplify that noise.
        momentum = not isinstance(self.coder, MatchingPursuit)
        stepped = None  # where the last step ended, before its momentum
        while True:
            last = len(self.history) + 1 >= max_iter
            batch = everything if last else next(batches, everything)
            loss, objective, _ = self._encode(batch, W)
            error = self._tolerance(objective)
            if batch is everything and previous - objective <= error:
                return to_host(W)
            if last:
                warn_unconverged("Dictionary learning", f"it still moved at max_iter={max_iter}")
                return to_host(W)
            previous = objective if batch is everything else np.inf
            W = improve_atoms(loss, W, self.penalty, error, batch is everything)
            before, stepped = stepped, W
            if len(self.history) <= reseeding or batch is not everything:
                seeded = self._reseed(loss, W)
                if seeded is not W:
                    W = seeded
                    previous = np.inf
                    before = stepped = None
            if momentum and batch is not everything and before is not None:
                W = carried_on(W, _MOMENTUM * (W - before), self.penalty)

    def update(self, W: Array, past: PastRows) -> tuple[Array, PastRows]:
        """Make one pass in small batches, each joining the past's sums (Mairal et al., 2010)."""
        size = -(-_first_batch(W.shape[1]) // BLOCK_ROWS)
        W = self.backend.put(W)
        seen = past.count
        loss = past.loss and past.loss.moved(self.backend.put)
        for part in blocks(self._blocks, size):
            new, objective, rows = self._encode(self._batch(part.start, part.stop), W)
            # Every row counts alike: fading the past helps little, and ruins a sorted stream.
            seen += rows
            share = rows / seen
            loss = loss or self._loss_settled_at(W, new.squares)
            loss = CodeLoss(
                loss.squares + share * (new.squares - loss.squares),
                loss.products + share * (new.products - loss.products),
            )
            error = self._tolerance(objective)
            W = self._reseed(loss, improve_atoms(loss, W, self.penalty, error, False))
        return to_host(W), PastRows(seen, loss and loss.moved(to_host))

    def _tolerance(self, objective: float) -> float:
        return self.tol * max(objective - self.penalty.least, _EXACT_FIT * self.energy)

    @property
    def _blocks(self) -> int:
        return sum(-(-size // BLOCK_ROWS) for size in self.features.sizes)

    def _batch(self, start: int, stop: int) -> Batch:
        """Return the blocks from `start` to `stop`, counting through all groups."""
        batch = {}
        for k, size in enumerate(self.features.sizes):
            count = -(-size // BLOCK_ROWS)
            batch[k] = range(max(start, 0), min(stop, count))
            start = start - count
            stop = stop - count
        return {k: chosen for k, chosen in batch.items() if chosen}

    def _growing_batches(self, atoms: int) -> Iterator[Batch]:
        """Yield batches for as long as they are well short of all rows."""
        total = self._blocks
        start = 0
        steps = 0
        size = _first_batch(atoms) * total / sum(self.features.sizes)
        while size < _LARGEST_BATCH * total:
            start = min(start % total, total - round(size))
            yield self._batch(start, start + round(size))
            start = start + round(size)
            steps = steps + 1
            size *= _GROWTH if steps < _SLOW_STEPS else 2

    def _encode(self, batch: Batch, W: Array) -> tuple[CodeLoss, float, int]:
        """Code a batch, and record it; return its loss, its objective and its number of rows."""
        squares, products, l1_norm, rows = self.features.sums(_code_sums, batch, W, self.coder)
        ridge = self.ridge * self.backend.xp.eye(len(squares))
        loss = CodeLoss(squares / rows + ridge, products / rows)
        constant = self.energy / 2 + self.coder.alpha * l1_norm / rows
        objective = constant + self.penalty.add_to(loss)(W)[0]
        self.history.record(objective=objective, rows=rows)
        return loss, objective, rows

    def _loss_settled_at(self, W: Array, squares: Array) -> CodeLoss:
        """Return a loss that W minimises: a stand-in for the sums of a finished fit."""
        return CodeLoss(squares, self.penalty.add_to(CodeLoss(squares, 0 * W))(W)[1])

    def _reseed(self, loss: CodeLoss, W: Array) -> Array:
        """Point unused atoms at what is left of badly coded rows; return W itself if none move."""
        dead = np.flatnonzero(to_host(loss.squares.diagonal()) <= self.ridge)
        if not len(dead):
            return W
        block = len(self.history) % self._blocks
        (seeds,) = self.features.sums(
            _seeds, self._batch(block, block + 1), W, self.coder, len(dead)
        )
        seeded = to_host(W).copy()
        seeded[:, dead[: len(seeds)]] = seeds.T
        usable = (
            self.penalty.regularizer is None
            or W.shape[1] > len(W)
            or np.linalg.eigvalsh(seeded.T @ seeded)[0] > _INDEPENDENT
        )
        return to_device_of(seeded, W) if len(seeds) and usable else W


def _first_batch(atoms: int) -> int:
    return max(_ROWS_PER_ATOM * atoms, _SMALLEST_BATCH)


def mean_diagonal(features: Shards, kernel: FittedKernel) -> float:
    """Return the mean of k(x, x) over all shards."""
    (trace,) = features.sums(_trace, dict.fromkeys(range(len(features.sizes))), kernel)
    return float(trace / sum(features.sizes))


def _trace(features: Features, backend: Backend, _: object, kernel: FittedKernel) -> tuple[float]:
    first = features.rows[:1]
    parts = (
        rows
        for span in features.spans(backend)
        for rows in row_blocks(features.rows.X, features.rows.index[span], backend)
    )
    return (sum(kernel._diagonal(rows, None, first, backend).sum() for rows in parts),)


def _code_sums(
    features: Features, backend: Backend, chosen: Mapping[int, range], W: Array, coder: Coder
) -> tuple[Array, Array, float, int]:
    """Return AᵀA, ΦᵀA, Σ|A| and the number of rows, for the codes A of the `chosen` blocks."""
    read = features.reader(backend)
    gram = W.T @ W
    atoms = features.lift(W)

    def task(run: Sequence[slice]) -> tuple[Array, Array, float]:
        xp = backend.xp
        l1_norm = 0.0
        squares = xp.zeros(gram.shape)
        products = xp.zeros(atoms.shape[::-1], atoms.dtype)
        for values in map(read, run):
            codes = coder.encode(gram, values @ atoms, backend)
            l1_norm += backend.code_sums(codes, values, squares, products)
        return squares, products, l1_norm

    spans = features.spans(backend, chosen)
    squares, products, l1_norm = add_tuples(map_runs(task, spans, backend))
    return squares, features.lower(products.T), l1_norm, spans[-1].stop - spans[0].start


def _seeds(
    features: Features,
    backend: Backend,
    chosen: Mapping[int, range],
    W: Array,
    coder: Coder,
    most: int,
) -> tuple[Array]:
    """Return the directions of a block's largest residuals, where an atom would be used."""
    (span,) = features.spans(backend, chosen)
    rows = features.lower(features.reader(backend)(span).T).T
    residuals = to_host(rows - coder.encode(W.T @ W, rows @ W, backend) @ W.T)
    lengths = np.linalg.norm(residuals, axis=1)
    worst = np.argsort(-lengths)[:most]
    shortest = _CLEARANCE * coder.alpha + _FEATURE_ROUNDING * float(abs(rows).max())
    worst = worst[lengths[worst] > shortest]
    return (residuals[worst] / lengths[worst, None],)
