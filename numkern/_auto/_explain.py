"""Why a model predicts what it does, in terms of the user's own columns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._blocks import blocks, spaced_rows
from .._table import Dates, Encoding, Quantities, RawTable
from .._typing import Array
from ..backends import Backend
from ._model import Model
from ._outcomes import Predicted
from ._reading import block_rows
from ._shapley import Game, Sampler

_MOST_CURVES = 100  # rows, over which an effect is averaged
_MOST_SCANNED = 10_000  # rows, from which its values come
_GRID = np.linspace(0.01, 0.99, 32)  # the quantiles of a number
_MOST_LEVELS = 12


@dataclass(frozen=True, eq=False)
class Explanation:
    """Each column's contribution to each prediction. ``shap.Explanation(**vars(it))`` takes it.

    Attributes
    ----------
    values : ndarray of shape (rows, columns), or (rows, columns, outputs)
    base_values : ndarray of shape (rows,), or (rows, outputs)
        The mean prediction on the training rows. With a row's values it sums to its prediction.
    data : ndarray of shape (rows, columns)
        The rows' cells.
    feature_names : list of str
    """

    values: Array
    base_values: Array
    data: Array
    feature_names: list[str]


class Effect(NamedTuple):
    """The outputs of some rows, when one column takes each of some values in all of them."""

    grid: Array  # rising numbers or dates, or else texts
    outputs: Array  # (grid, rows, outputs)


@dataclass(frozen=True)
class Explainer:
    """`finish` turns what the model says into the outputs that are explained."""

    model: Model
    finish: Callable[[Predicted], Array]
    importances: Array  # of the user's columns
    backend: Backend

    def contributions(
        self, table: RawTable, predicted: Array, weights: Array
    ) -> tuple[Array, Array]:
        """Return the values and the base value, given the training points' weights."""
        game, shares = self._game()
        sampler = Sampler.of(game, self.model.points, weights, self.importances @ shares.sign())
        values = np.empty((len(table), len(self.importances), predicted.shape[1]))
        for part in blocks(len(table), game.block_size):
            for row, point in enumerate(self._points(table.rows(part)), part.start):
                own = sampler.shapley_values(point)
                # What a copy of a training row gains from that needs all its columns alike.
                own += (predicted[row] - sampler.base_value - own.sum(axis=0)) / len(own)
                values[row] = shares @ own
        return values, sampler.base_value

    def effect(self, table: RawTable, column: int) -> Effect:
        """Return the effect of a column on some of the table's rows, at values that it holds."""
        game, shares = self._game()
        table = table.rows(spaced_rows(len(table), _MOST_SCANNED))
        grid, holders = _grid(table, column, self.model.point_map.encoding)
        donors = self._points(table.rows(holders))
        points = self._points(table.rows(spaced_rows(len(table), _MOST_CURVES)))
        player = shares[[column]].indices.max(initial=-1)  # an ignored column has none
        return Effect(grid, game.swapped(points, donors, np.full(len(donors), player)))

    def _points(self, table: RawTable) -> Array:
        return self.model.points_of(table, self.model.point_map.encoding.parse(table))

    def _game(self) -> tuple[Game, sparse.csr_array]:
        """Return the game, and the share of each player that goes to each of the user's columns.

        Columns that make features together, as under one kernel, are one player.
        """
        origins = self.model.point_map.origins()
        pairs = np.array([(own[0], j) for own in set(origins) for j in own]).T
        width = len(self.importances)
        links = sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (width, width))
        columns = np.unique(pairs)
        players = np.unique(connected_components(links)[1][columns], return_inverse=True)[1]
        shares = 1 / np.bincount(players)[players]
        shares = sparse.csr_array((shares, (columns, players)), (width, players.max() + 1))
        player_of = players[np.searchsorted(columns, [own[0] for own in origins])]

        def function(points: Array) -> Array:
            return self.finish(self.model.predict(points, False, self.backend))

        size = block_rows(len(origins) // 2 + len(self.model.bundles), self.backend)
        return Game(function, player_of, size), shares


def cells_of(table: RawTable) -> Array:
    """Return a table's cells as floats if they are numbers, or else as objects. A gap is NaN."""
    columns = [table.column(j) for j in range(table.shape[1])]
    are_numbers = all(column.is_numeric for column in columns)
    cells = np.full(table.shape, np.nan, float if are_numbers else object)
    for own, column in zip(cells.T, columns, strict=True):
        own[column.present] = list(column.cells) if column.is_temporal else column.cells
    return cells


def _grid(table: RawTable, j: int, encoding: Encoding) -> tuple[Array, Array]:
    """Return values of a column that show its effect, and for each a row that holds it."""
    column = table.column(j)
    encoder = encoding.encoders.get(j)
    if not (isinstance(encoder, Quantities) or (encoder is None and column.is_numeric)):
        texts, rows = column.texts
        _, holders, counts = np.unique(rows, return_index=True, return_counts=True)
        holders = holders[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]
        return np.array(texts, object)[rows[holders]], holders

    values = column.by_row(column.cells) if encoder is None else encoder.parse(column)
    if np.isnan(values).all():
        raise column.error("has only gaps, so its effect cannot be shown")
    grid, holders = np.unique(values, return_index=True)
    quantiles = np.nanquantile(values, _GRID, method="nearest")
    evenly = np.linspace(quantiles[0], quantiles[-1], len(_GRID))
    is_few = len(grid) <= len(_GRID)
    places = np.arange(len(grid)) if is_few else np.unique(np.searchsorted(grid, evenly))
    places = places[~np.isnan(grid[places])]
    if isinstance(encoder, Dates):  # which are seconds since 1970
        return grid[places].astype("datetime64[s]"), holders[places]
    return grid[places], holders[places]
