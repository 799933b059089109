"""What follows a fit to given pairs: a blend and a threshold, both chosen on held-out pairs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._parallel import Shards
from .._typing import Array
from ._blend import Geometry
from ._comparisons import Comparisons
from ._held_out import MOST_HELD_OUT, best_cut, first_good_enough, folds, pair_distances
from ._open_set import OPEN_SHARE
from ._problem import MetricProblem, values_on

# With this much evidence, the geometry's share of the output's variance is at most a half.
_EVEN_EVIDENCE = 400
_SMALLER_SHARES = (1, 1 / 4, 1 / 16, 0)  # of that, among which held-out pairs choose
_ENOUGH_EVIDENCE = 300  # held out, after which no more folds are fitted


@dataclass(frozen=True)
class GivenFit:
    """The functions W that a `problem` has reached from `start`.

    Each method's last result is a cut: the squared distance below which a pair is judged similar.
    """

    given: Comparisons
    problem: MetricProblem
    features: Shards
    start: Array
    W: Array
    units: Array  # in which the rows are held out
    random: np.random.RandomState

    def cut(self) -> float:
        """Return the cut of the functions as they are."""
        return self._choose(None, [0.0], self.W.shape[1])[1]

    def beside(self, coordinates: Array, width: int) -> tuple[tuple[Array, Array], float]:
        """Return `Geometry.blend` with the rows' `coordinates`, for unseen classes."""
        share, cut = self._choose(coordinates, [max(OPEN_SHARE, self._largest_share)], width)
        return self._blend(coordinates, share, width), cut

    def blended(self, prior: Array) -> tuple[Array, float]:
        """Return as many functions as W has, which blend it with the `prior` functions."""
        coordinates = values_on(self.features, prior)
        coordinates -= coordinates.mean(axis=0)
        count = self.W.shape[1]
        shares = [self._largest_share * factor for factor in _SMALLER_SHARES]
        share, cut = self._choose(coordinates, shares, count)
        if share == 0:
            return self.W, cut
        from_learned, from_prior = self._blend(coordinates, share, count)
        W = self.W @ from_learned + prior @ from_prior
        # A rotation changes no distance. This one makes the functions orthogonal again.
        rotation = np.linalg.eigh(W.T @ W)[1][:, ::-1]
        return W @ (rotation * np.where(rotation.sum(axis=0) < 0, -1, 1)), cut

    @property
    def _largest_share(self) -> float:
        return _EVEN_EVIDENCE / (_EVEN_EVIDENCE + self.given.evidence)

    def _blend(self, coordinates: Array, share: float, width: int) -> tuple[Array, Array]:
        geometry = Geometry.of(coordinates, self.given.pairs[self.given.similar])
        return geometry.blend(values_on(self.features, self.W), share, width)

    def _choose(
        self, coordinates: Array | None, shares: Sequence[float], width: int
    ) -> tuple[float, float]:
        """Return the first of the `shares`, unless a later one is clearly better, and its cut."""

        def distances(W: Array, training: Comparisons, test: Comparisons) -> Array:
            values = values_on(self.features, W)
            if coordinates is None:
                return pair_distances(values, test.pairs)[None]
            geometry = Geometry.of(coordinates, training.pairs[training.similar])
            maps = (geometry.blend(values, share, width) for share in shares)
            return np.array(
                [pair_distances(values @ A + coordinates @ B, test.pairs) for A, B in maps]
            )

        found = []
        similar = np.empty(0, bool)
        for training, test in folds(self.given, self.units, self.random):
            W = self.problem.try_given(self.features, self.start, training)
            found.append(distances(W, training, test))
            similar = np.append(similar, test.similar)
            evidence = min(similar.sum(), (~similar).sum())
            if evidence >= _ENOUGH_EVIDENCE or len(similar) >= MOST_HELD_OUT:
                break
        if similar.all() or not similar.any():  # there are too few pairs to spare any
            own = distances(self.W, self.given, self.given)[0]
            return shares[0], best_cut(own, self.given.similar)
        held_out = np.hstack(found)
        repeats = max(len(similar) / len(self.given.similar), 1)
        chosen = first_good_enough(held_out, similar, repeats)
        return shares[chosen], best_cut(held_out[chosen], similar)
