"""Learning a metric from class labels."""

from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from .._inputs import check_targets
from .._parallel import is_dask
from .._typing import Array, Matrix
from ..backends import Backend
from ._base import FEWEST_FUNCTIONS, SCALE, MetricLearner
from ._blend import Geometry
from ._held_out import best_cut, pair_distances
from ._labels import UNKNOWN, encode_labels
from ._open_set import OPEN_SHARE, OpenSet, centred_columns
from ._pairs import group_rows, random_pairs
from ._problem import PAIRS_PER_ROW
from ._reservoir import reservoir_bytes
from ._sizes import with_pairs

_MOST_FUNCTIONS = 128  # by default
_OPEN_SET_PAIRS = 8  # of each kind for each row, from which labels give the input's geometry


class LabelLearner(MetricLearner):
    """Fits the pairs that class labels imply."""

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from class labels, on random pairs and on pairs of near neighbours.

        X and y may be Dask arrays.
        """
        return self._fit_labels(X, y, begins_stream=False)

    def _fit_labels(self, X: Any, y: Any, begins_stream: bool) -> Self:
        with self._fitting() as (backend, history):
            data = self._read_training(X, y)
            n = len(data)
            y = check_targets(np.asarray(y) if is_dask(y) else y, n)
            labels = encode_labels(y, self.unlabeled)
            random = check_random_state(self.random_state)
            power_of_two = 2 ** np.ceil(np.log2(labels.max() + 1))
            usual = int(np.clip(power_of_two, FEWEST_FUNCTIONS, _MOST_FUNCTIONS))
            kept = reservoir_bytes(None, data.X, self.unlabeled is None) if begins_stream else 0
            work = self._workload(data, usual, backend)
            blended = self._open_columns(data.domain)
            work = with_pairs(work, PAIRS_PER_ROW * n, n, blended, kept, backend)
            placement = self._place(data.X, data.domain, work, backend)
            order = random.permutation(n)
            # An unlabelled landmark would add a direction that no pair holds in place.
            order = order[labels[order] != UNKNOWN]
            stream, _, _ = self._start(data, placement, order, usual, SCALE, random, backend)
            groups = group_rows(order, labels, random)
            problem = self._problem(self._pair_loss(), stream, history)
            features = self._features(placement, groups, stream.basis, backend)
            W = problem.fit_labels(features, stream.W, [labels[group] for group in groups], random)
            objective, self.threshold_ = problem.assess(W)
            self._store(stream.basis, W, objective, len(order))
            if self.open_set:
                self._open_up(placement.fetch(groups[0]), labels[groups[0]], random, backend)
        return self

    def _open_up(
        self, X: Matrix, labels: Array, random: np.random.RandomState, backend: Backend
    ) -> None:
        """Join the learned functions with the input's columns, as some labelled rows suggest."""
        columns, coordinates = centred_columns(X, self.kernel_._domain, backend)
        pairs = random_pairs(labels, _OPEN_SET_PAIRS, random)
        similar = labels[pairs[:, 0]] == labels[pairs[:, 1]]
        values = self._functions.at(X, backend)
        width = self._output_width(len(self.gram_)) if self._open is None else self._open.width
        geometry = Geometry.of(coordinates, pairs[similar])
        from_functions, from_input = geometry.blend(values, OPEN_SHARE, width)
        self._open = OpenSet(columns, from_functions, from_input)
        embedding = values @ from_functions + coordinates @ from_input
        self._set_threshold(best_cut(pair_distances(embedding, pairs), similar))
