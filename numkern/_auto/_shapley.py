"""Interventional Shapley values of any function of points, by sampling orders of the players.

A walk leads from a background point to the explained one, and changes one player at a time. Each
step's change of the function is credited to its player. A start is walked in some order and in its
reverse, which is exact for that start if no more than two players interact.

Most of the remaining noise comes from the draw of the starts. So the credits are regressed on each
start's own effects, whose means over the whole background are known (control variates). Walks are
added until the standard errors are small, or a budget is spent.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._blocks import blocks, stack_rows
from .._typing import Array
from .._weights import evenly_drawn

_TOLERANCE = 0.008  # of a value's standard error, in deviations of the output
_FIRST_STARTS = 64
# The most starts are this over the players cubed. More players cost more, and each matters less.
_BUDGET = 2**21
_MOST_STARTS = 4096
_LEAST_BACKGROUND = 1024  # points that stand for a larger one
_MOST_CONTROLLED = 16  # players
_RIDGE = 1e-3  # in variances of the output, below which a control is not worth its noise


@dataclass(frozen=True)
class Game:
    """A function from points to outputs, and the player that sets each column of the points."""

    function: Callable[[Array], Array]
    player_of: Array
    block_size: int  # of the points that the function takes at a time

    @property
    def players(self) -> int:
        return int(self.player_of.max()) + 1

    def outputs(self, count: int, points: Callable[[slice], Array]) -> Array:
        """Return the outputs at so many points, which are made a block at a time."""
        parts = blocks(count, self.block_size)
        return stack_rows((self.function(points(part)) for part in parts), count)

    def swapped(self, points: Array, donors: Array, players: Array) -> Array:
        """Return, for each donor, the outputs at all the points once its player has its values."""
        is_swapped = self.player_of == players[:, None]

        def mixed(part: slice) -> Array:
            donor, point = np.divmod(np.arange(part.start, part.stop), len(points))
            return np.where(is_swapped[donor], donors[donor], points[point])

        return self.outputs(len(donors) * len(points), mixed).reshape(len(donors), len(points), -1)


@dataclass(frozen=True)
class Sampler:
    """The same walks serve every explained point, so none depends on the others of its batch."""

    game: Game
    base_value: Array
    scales: Array  # the outputs' deviations
    starts: Array
    start_values: Array
    controls: Array  # (outputs, starts, controls), whose mean over the background is zero
    orders: Array  # the players of each start's steps

    @classmethod
    def of(cls, game: Game, points: Array, weights: Array, importances: Array) -> Self:
        """Plan the walks from a background of weighted points. `importances` are the players'."""
        rng = np.random.RandomState(0)
        count = int(np.clip(_BUDGET // game.players**3, _FIRST_STARTS, _MOST_STARTS))
        kept = rng.permutation(len(points))
        weights = weights[kept]
        if len(kept) > (most := max(2 * count, _LEAST_BACKGROUND)):
            drawn, weights = np.unique(evenly_drawn(weights, most), return_counts=True)
            kept = kept[drawn]
        points = points[kept]

        values = game.outputs(len(points), points.__getitem__)
        base_value = np.average(values, axis=0, weights=weights)
        scales = np.sqrt(np.average((values - base_value) ** 2, axis=0, weights=weights))
        scales[scales == 0] = 1
        controlled = np.argsort(-importances, kind="stable")[:_MOST_CONTROLLED]
        swapped = game.swapped(points, points[controlled % len(points)], controlled)
        controls = np.concatenate([values[None], values - swapped]) / scales
        controls -= np.average(controls, axis=1, weights=weights, keepdims=True)

        starts = _in_rounds(evenly_drawn(weights, count))
        orders = rng.random_sample((count, game.players)).argsort()
        at_starts = points[starts], values[starts], controls.T[:, starts]
        return cls(game, base_value, scales, *at_starts, orders)

    def shapley_values(self, point: Array) -> Array:
        """Return a row for each player. They sum to about the outputs less the `base_value`."""
        credits = self._credits(point, slice(_FIRST_STARTS))
        while True:
            values, errors = _controlled_means(credits, self.controls[:, : len(credits)])
            if (errors <= _TOLERANCE * self.scales).all() or len(credits) == len(self.starts):
                return values
            more = self._credits(point, slice(len(credits), 2 * len(credits)))
            credits = np.concatenate([credits, more])

    def _credits(self, point: Array, some: slice) -> Array:
        """Return those of some starts, for each player and output."""
        own = self.starts[some], self.start_values[some]
        orders = self.orders[some]
        forth, back = (_walk(self.game, *own, each, point) for each in (orders, orders[:, ::-1]))
        return np.asarray((forth + back) / 2)


def _in_rounds(rising: Array) -> Array:
    """Spread each position's repeats evenly, so that any first part is a fair sample."""
    repeats = np.arange(len(rising)) - np.searchsorted(rising, rising)
    turns = (repeats + rising / (rising[-1] + 1)) / np.bincount(rising)[rising]
    return np.asarray(rising[np.argsort(turns, kind="stable")])


def _walk(game: Game, starts: Array, start_values: Array, orders: Array, point: Array) -> Array:
    """Return the change of the outputs at each player's step, on the way from each start."""
    differs = np.zeros(orders.shape, bool)
    np.logical_or.at(differs.T, game.player_of, (starts != point).T)
    # A step that changes nothing needs no evaluation.
    walk, step = np.nonzero(np.take_along_axis(differs, orders, axis=1))
    step_of_column = orders.argsort()[:, game.player_of]

    def reached(part: slice) -> Array:
        is_changed = step_of_column[walk[part]] <= step[part, None]
        return np.where(is_changed, point, starts[walk[part]])

    credits = np.zeros((*orders.shape, start_values.shape[1]))
    if len(walk):
        after = game.outputs(len(walk), reached)
        is_first = np.diff(walk, prepend=-1) > 0
        before = np.where(is_first[:, None], start_values[walk], np.roll(after, 1, axis=0))
        credits[walk, orders[walk, step]] = after - before
    return credits


def _controlled_means(credits: Array, controls: Array) -> tuple[Array, Array]:
    """Return the mean credits where the controls are zero, and their standard errors."""
    count, width = controls.shape[1:]
    Y = credits.transpose(2, 0, 1)
    means, offsets = Y.mean(axis=1, keepdims=True), controls.mean(axis=1, keepdims=True)
    X = controls - offsets
    slopes = np.linalg.solve(X.mT @ X + _RIDGE * count * np.eye(width), X.mT @ Y)
    variances = ((Y - means - X @ slopes) ** 2).sum(axis=1) / (count - width - 1)
    return (means - offsets @ slopes)[:, 0].T, np.sqrt(variances / count).T
