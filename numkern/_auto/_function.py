"""What remains unknown of the function under the noise: its deviations, and joint draws.

That is the posterior of a blend's guide, about the prediction. Where the guide has cells, each
draws on its own, and a row's draws are mixed so that its variance is the mean of the cells'. The
doubts are further draws: one for all later dates, and one for rows that are new in the same way.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky

from .._digests import row_digests
from .._gp import Posterior, TrainingSet
from .._holdout import Observations
from .._memory import FLOAT, reserve
from .._table import UNSEEN, RawTable
from .._typing import Array
from ..backends import Backend
from ._distribution import Distribution
from ._model import Model
from ._outcomes import Predicted
from ._sizes import READING_COPIES
from ._warps import with_warps

_JITTER = 1e-10  # of the covariance's trace, so that equal rows have a factor
_DRAW_COPIES = 5
_LEAST_NOISE = 1e-4  # of a standardised target


class _Part(NamedTuple):
    """An exact fit of some targets, and its share of the variance of the rows that visit it."""

    posterior: Posterior
    targets: Array
    rows: Array
    shares: Array


@dataclass(frozen=True)
class Function:
    """The posterior of a fitted regressor."""

    model: Model | None
    distribution: Distribution
    training: Observations
    backend: Backend

    def deviations(self, new: Predicted) -> Array:
        """Return that of each row and target."""
        new = self.distribution.noise.with_copies(new)
        variances = self._doubts(new) + self.variances(new.points)
        return np.asarray(self.distribution.slopes(new) * np.sqrt(variances))

    @cached_property
    def observed(self) -> Array:
        """The training points' mean of each target's leading output."""
        return self.training.means(self._outputs())

    def variances(self, points: Array) -> Array:
        """Return those of the leading outputs, without the doubts."""
        variances = np.zeros((len(points), self.training.Y.shape[1]))
        for posterior, targets, rows, shares in self._parts(points, None):
            own = shares * posterior.variances(points[rows])
            variances[np.ix_(rows, targets)] += np.outer(own, posterior.scales**2)
            del posterior  # before the next one takes its memory
        return variances

    def covariances(self, points: Array) -> tuple[Array, Array]:
        """Return the matrix of each leading output without the doubts, and its noise's variance."""
        covariances = np.zeros((self.training.Y.shape[1], len(points), len(points)))
        noises = np.zeros(len(covariances))
        for posterior, targets, rows, shares in self._parts(points, covariances.nbytes):
            own = posterior.covariance(points[rows]) * np.sqrt(np.outer(shares, shares))
            covariances[np.ix_(targets, rows, rows)] += np.multiply.outer(posterior.scales**2, own)
            noises[targets] += posterior.noises * shares.sum() / len(points)
            del posterior  # before the next one takes its memory
        return covariances, noises.clip(_LEAST_NOISE)

    def require_draws(self, rows: int, count: int) -> int:
        """Return the bytes of so many draws and their rows, or refuse them."""
        width = 0 if self.model is None else self.model.point_map.layout.width
        targets = self.training.Y.shape[1]
        needed = FLOAT * rows * (READING_COPIES * width + _DRAW_COPIES * targets * count)
        reserve(self.backend.host.budget, needed, f"Drawing {rows} rows jointly")
        return needed

    def draws(
        self, new: Predicted, table: RawTable, count: int, rng: np.random.RandomState
    ) -> Array:
        """Return joint draws for the rows of a table, of the shape (rows, targets, count)."""
        new = self.distribution.noise.with_copies(new)
        points, kinds = self._told_apart(new.points, table)
        own = new.doubts[:, self.distribution.leading_outputs()]
        shared = (self._doubts(new) - own).clip(0)
        normals = rng.standard_normal((kinds.max() + 2, own.shape[1], count))
        draws = np.sqrt(own)[..., None] * normals[kinds] + np.sqrt(shared)[..., None] * normals[-1]
        in_use = self.require_draws(len(points), count)
        for posterior, targets, rows, shares in self._parts(points, in_use):
            covariance = posterior.covariance(points[rows])
            covariance[np.diag_indices(len(rows))] += _JITTER * (1 + covariance.trace())
            factor = cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
            factor *= np.sqrt(shares)[:, None]
            for target, scale in zip(targets, posterior.scales, strict=True):
                draws[rows, target] += scale * (factor @ rng.standard_normal((len(rows), count)))
            del posterior, covariance, factor  # before the next ones take their memory
        draws *= self.distribution.slopes(new)[..., None]
        return np.asarray(draws + self.distribution.means(new)[..., None])

    def _told_apart(self, points: Array, table: RawTable) -> tuple[Array, Array]:
        """Give each unseen level a code of its own, and number the ways in which rows are new."""
        model = self.model
        if model is None or model.novelty is None:
            return points, np.zeros(len(points), int)
        point_map = model.point_map
        encoding = point_map.encoding.expecting_new_levels(point_map.encoding.encoders)
        is_unknown = np.isnan(model.points_of(table, encoding.parse(table)))
        is_unseen = np.zeros(points.shape, bool)
        is_unseen[:, point_map.layout.codes] = points[:, point_map.layout.codes] == UNSEEN
        origins = point_map.origins()
        points = points.copy()
        marks = [np.sign(model.novelty.ranges.overshoots(points))]
        for k in np.flatnonzero((is_unknown | is_unseen).any(axis=0)):
            texts = table.column(origins[k][0]).texts.rows
            points[is_unseen[:, k], k] -= texts[is_unseen[:, k]]
            marks.append(np.where(is_unknown[:, k], texts, -1))
        return points, np.unique(row_digests(np.column_stack(marks)), return_inverse=True)[1]

    def _doubts(self, new: Predicted) -> Array:
        doubts = self.distribution.noise.doubts(new)[:, self.distribution.leading_outputs()]
        if self.model is None:  # the prediction is the mean of the targets
            doubts += 1 / self.training.count.sum()
        return np.asarray(doubts)

    def _outputs(self) -> Array:
        distribution = self.distribution
        Y = with_warps(distribution.standardiser.apply(self.training.Y), distribution.warps)
        return Y[:, distribution.leading_outputs()]

    def _replicates_noise(self) -> Array:
        """Return the variance of a usual point's mean, as far as its replicates show it."""
        rows = self.training
        squares = rows.count @ (self._outputs() - self.observed[rows.point]) ** 2
        within = squares / max(rows.count.sum() - rows.points, 1)
        return np.asarray(within * np.median(rows.mass() / rows.totals(rows.count)))

    def _parts(self, points: Array, in_use: int | None) -> Iterator[_Part]:
        """Yield the exact fits that the points visit; for joint draws, if bytes are `in_use`."""
        if self.model is None:
            return
        outputs = self.distribution.leading_outputs()
        means, mass = self.observed, self.training.mass()
        least = self._replicates_noise()
        layout = self.model.point_map.layout
        for k in np.setdiff1d(self.model.bundles[outputs], -1):
            blend = self.model.blends[k]
            targets = np.flatnonzero(self.model.bundles[outputs] == k)
            data = TrainingSet(blend.points, layout, means[:, targets], mass, means[:, :0])
            neighbourhoods = list(blend.guide.neighbourhoods(blend.points, points))
            totals = np.zeros(len(points))
            for _, rows, weights in neighbourhoods:
                totals[rows] += weights
            needed = max(
                Posterior.bytes_needed(len(members), len(rows) if in_use else 0, layout.width)
                for members, rows, _ in neighbourhoods
            )
            purpose = f"Drawing {len(points)} rows jointly" if in_use else "The posterior"
            reserve(self.backend.host.budget, needed + (in_use or 0), purpose)
            for members, rows, weights in neighbourhoods:
                own = data.take(members).centered()[0]
                posterior = Posterior.with_noise(
                    own, blend.guide.kernel, least[targets], self.backend
                )
                if blend.errors is not None:
                    posterior.limit(blend.errors)
                yield _Part(posterior, targets, rows, weights / totals[rows])
                del posterior  # before the next one takes its memory
