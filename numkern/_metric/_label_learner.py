"""Learning a metric from class labels."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from .._blocks import spaced_rows
from .._estimator import Workload
from .._inputs import Domain, Table, check_targets
from .._parallel import is_dask
from .._typing import Array, Matrix
from ..backends import Backend, to_host
from ._base import FEWEST_FUNCTIONS, SCALE, MetricLearner
from ._blend import Geometry
from ._held_out import best_cut, pair_distances
from ._input_axes import (
    AXES_ROWS,
    DEFAULT_SHARE,
    MOST_AXES,
    axes_bytes,
    principal_axes,
    varied_columns,
)
from ._labels import UNKNOWN, encode_labels
from ._open_set import OPEN_SHARE, OpenSet, centred_columns, columns_read, input_width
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
            work = self._with_labels(work, data.X, data.domain, n, kept, backend)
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
            if self._is_open or self._keeps_some_input(data.domain):
                sample = self._geometry_rows(groups[0])
                self._open_up(placement.fetch(sample), labels[sample], random, backend)
        return self

    def _keeps_some_input(self, domain: Domain) -> bool:
        is_left_to_us = isinstance(self.open_set, str) and self.n_components is None
        return is_left_to_us and isinstance(domain, Table)

    @property
    def _axes_rows(self) -> int:
        """A small basis is a sign of short memory or of long rows."""
        return int(np.clip(self.n_basis, MOST_AXES // 2, AXES_ROWS))

    def _geometry_rows(self, rows: Array) -> Array:
        return rows if self._is_open else rows[spaced_rows(len(rows), self._axes_rows)]

    def _with_labels(
        self, work: Workload, X: Matrix, domain: Domain, n: int, kept: int, backend: Backend
    ) -> Workload:
        """Add the pairs of n labelled rows like X's, the input's geometry, and `kept` bytes."""
        if self._keeps_some_input(domain):
            ending = kept + axes_bytes(X, min(n, self._axes_rows), work.functions)
            work = replace(work, ending_bytes=ending)
        blended = input_width(domain) if self._is_open else 0
        return with_pairs(work, PAIRS_PER_ROW * n, n, blended, kept, backend)

    def _open_up(
        self, X: Matrix, labels: Array, random: np.random.RandomState, backend: Backend
    ) -> None:
        """Join the learned functions with the input's columns, as some labelled rows suggest."""
        positions = columns_read(self.kernel_._domain)
        if self._open is not None:
            positions = self._open.columns.columns
        elif not self._is_open:
            positions = varied_columns(to_host(X), positions)
        columns, centred = centred_columns(X, positions, backend)
        axes = None if self._is_open else principal_axes(centred)
        coordinates = centred if axes is None else centred @ axes
        pairs = random_pairs(labels, _OPEN_SET_PAIRS, random)
        similar = labels[pairs[:, 0]] == labels[pairs[:, 1]]
        values = self._functions.at(X, backend)
        width = values.shape[1] + coordinates.shape[1]
        if self._open is not None:
            width = self._open.width
        elif self._is_open:
            width = self._output_width(values.shape[1])
        share = OPEN_SHARE if self._is_open else DEFAULT_SHARE
        geometry = Geometry.of(coordinates, pairs[similar])
        from_functions, from_input = geometry.blend(values, share, width)
        from_columns = from_input if axes is None else axes @ from_input
        self._open = OpenSet(columns, from_functions, from_columns)
        embedding = values @ from_functions + coordinates @ from_input
        self._set_threshold(best_cut(pair_distances(embedding, pairs), similar))
