"""Learning a metric from given pairs or triplets."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from .._estimator import TrainingRows, Workload
from .._holdout import check_groups
from .._inputs import row_floats
from .._memory import FLOAT
from .._parallel import is_dask
from ..backends import Backend, to_host
from ._base import FEWEST_FUNCTIONS, SCALE, MetricLearner
from ._comparisons import Comparisons
from ._given import GivenFit
from ._open_set import OpenSet, centred_columns, columns_read, input_width
from ._prior import PRIOR_AXES, PRIOR_ROWS, prior_functions
from ._sizes import with_pairs
from ._triplet_loss import LogisticTripletLoss

# The default scale is this times the root of the pairs' evidence, if that is less than `SCALE`:
# at the full scale, a few pairs are learned by heart.
_SCALE_OF_EVIDENCE = 3.0
_PRIOR_COPIES = 5  # of its landmarks, and of the basis's values on them


class PairLearner(MetricLearner):
    """Fits the comparisons that a user gives, and blends the result with the input's geometry."""

    def fit_pairs(self, X: Any, pairs: Any, similar: Any, groups: Any = None) -> Self:
        """Learn from given pairs.

        Few pairs say little about most directions. So unless `strength`, `scale` or `threshold` is
        given, or `regularizer` is None, the functions are blended with the input's geometry: the
        more so the fewer the pairs, and as far as held-out pairs allow.

        Parameters
        ----------
        X : array of shape (rows, columns)
        pairs : integer array of shape (pairs, 2)
            Positions of rows in X.
        similar : array of shape (pairs,)
            Bools, 0 and 1, or −1 and 1.
        groups : array of shape (rows,), optional
            The rows of one group are held out together.
        """
        return self._fit_given(X, lambda n: Comparisons.of_pairs(pairs, similar, n), groups)

    def fit_triplets(self, X: Any, triplets: Any, groups: Any = None) -> Self:
        """Learn from judgements of which of two rows is nearer to a third.

        The result is blended as in `fit_pairs`. ``threshold_`` parts the nearer pairs from the
        farther ones as well as one number can.

        Parameters
        ----------
        X : array of shape (rows, columns)
        triplets : integer array of shape (triplets, 3)
            Positions of rows in X: an anchor, the row nearer to it, and the row farther from it.
        groups : array of shape (rows,), optional
            As for `fit_pairs`.
        """
        return self._fit_given(X, lambda n: Comparisons.of_triplets(triplets, n), groups)

    def _fit_given(self, X: Any, check: Callable[[int], Comparisons], groups: Any) -> Self:
        """Learn from what `check` returns, given the number of rows."""
        if is_dask(X):
            raise TypeError("Given pairs and triplets need X in memory, as they may join any rows.")
        with self._fitting() as (backend, history):
            data = self._read_training(X)
            n = len(data)
            given = check(n)
            groups = check_groups(groups, n)
            random = check_random_state(self.random_state)
            order = random.permutation(n)
            # Beside the rows that are named, a sample shows how the outputs spread.
            rows = np.union1d(given.named_rows(), order[:PRIOR_ROWS])
            work = self._given_workload(data, len(rows), given.alike.size, backend)
            placement = self._place(data.X, data.domain, work, backend)
            given = given.among(rows)
            scale = min(SCALE, _SCALE_OF_EVIDENCE * given.evidence**0.5)
            started = self._start(data, placement, order, FEWEST_FUNCTIONS, scale, random, backend)
            stream, sample, axes = started
            loss = LogisticTripletLoss(self.scale_) if given.are_triplets else self._pair_loss()
            problem = self._problem(loss, stream, history)
            features = self._features(placement, [rows], stream.basis, backend)
            W = problem.fit_given(features, stream.start, given)
            objective, _ = problem.assess(W)
            units = np.arange(len(rows)) if groups is None else groups[rows]
            fit = GivenFit(given, problem, features, stream.start, W, units, random)
            if self._is_open:
                columns, coordinates = centred_columns(
                    data.X[rows], columns_read(data.domain), backend
                )
                maps, cut = fit.beside(coordinates, self._output_width(W.shape[1]))
                self._open = OpenSet(columns, *maps)
            elif self._blends:
                sample = sample[:PRIOR_ROWS]
                landmarks = to_host(data.X[order[: len(sample)]])
                prior = prior_functions(self.kernel_, landmarks, sample, W.shape[1], backend)
                W, cut = fit.blended(axes.T @ prior)
            else:
                cut = fit.cut() if self._given_threshold is None else 0.0
            self._set_threshold(cut)
            self._store(stream.basis, W, objective, n)
        return self

    def _given_workload(self, data: TrainingRows, n: int, pairs: int, backend: Backend) -> Workload:
        """Return the sizes of a fit to that many pairs among n of the rows."""
        work = replace(self._workload(data, FEWEST_FUNCTIONS, backend), group=n)
        if self._is_open or not self._blends:
            blended = input_width(data.domain) if self._is_open else 0
            return with_pairs(work, pairs, n, blended, 0, backend)
        floats = min(len(data), work.basis, PRIOR_ROWS) * (work.basis + row_floats(data.X))
        prior = FLOAT * _PRIOR_COPIES * floats
        return with_pairs(work, pairs, n, PRIOR_AXES * work.functions, prior, backend)

    @property
    def _blends(self) -> bool:
        """Whether given pairs leave it to us how far to trust them."""
        defaults = (self.strength, self.scale, self.threshold) == ("auto", "auto", "learn")
        return defaults and self.regularizer is not None
