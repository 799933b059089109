"""What the two AutoKernel estimators share: from a raw table to a fitted blend, and back."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from .._blocks import blocks
from .._checks import check_choice, check_integer
from .._digests import row_digests
from .._estimator import Estimator
from .._gp import Layout, TrainingSet
from .._history import History
from .._holdout import Observations, Twins
from .._inputs import ColumnIndex
from .._parallel import is_dask, is_dask_frame
from .._state import Record, check_fields, require
from .._table import DaskSource, Encoding, Header, LocalSource, RawTable, Source, read_table
from .._typing import Array
from ..backends import Backend, get_backend
from ._blend import Blend, fit_blend
from ._given_kernels import resolve_kernels
from ._importances import column_effects
from ._members import LARGE, SMALL, Job
from ._outcomes import HeldOut, Predicted
from ._points import PointMap
from ._reading import MergedTable, block_rows
from ._response import Response, Standardiser

_NO_SIGNAL = 1e-6  # the points' mean targets, in deviations, are within float32's rounding of zero


class AutoKernelEstimator(Estimator):
    """Base of the classifier and the regressor."""

    kernels: Any
    categorical_features: Any
    cell_size: int | str
    random_state: Any
    n_features_in_: int

    _fields = Estimator._fields | {
        "feature_importances_": "real features",
        "column_labels": "text? features",
    }
    #: None if the points had nothing to teach each other. The prediction is then the mean.
    _model: tuple[PointMap, Blend] | None
    #: None in a model from a file of format 2.
    _observations: Observations | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        return tags

    @abstractmethod
    def _response(self) -> Response:
        """Return the judge of held-out predictions, once the targets are standardised."""

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if isinstance(self.cell_size, str):
            check_choice("cell_size, if it is no number,", self.cell_size, ["auto"])
        else:
            check_integer("cell_size", self.cell_size, 2)
        if isinstance(self.categorical_features, str):
            name = "categorical_features, if it is no list,"
            check_choice(name, self.categorical_features, ["auto"])

    def _read_training(self, X: Any, backend: Backend) -> Source:
        """Open a table, and record its columns."""
        source: Source
        if is_dask(X) or is_dask_frame(X):
            # Dask runs a task on each core already.
            remote = partial(get_backend, self.device, self.n_jobs or 1, self.memory_limit)
            source = DaskSource.of(X, remote)
        else:
            source = LocalSource(read_table(X), backend)
        header = Header.of(source.names, source.shape[1])
        header.record_in(self)
        # Unlike feature_names_in_, these may have been numbers.
        self._column_labels = None if header.labels is None else np.array(header.labels, object)
        return source

    def _read_new(self, X: Any) -> RawTable:
        check_is_fitted(self)
        labels = None if self._column_labels is None else tuple(self._column_labels)
        header = Header(self.n_features_in_, labels, hasattr(self, "feature_names_in_"))
        return header.align(read_table(X), self._encoding.encoders, type(self).__name__)

    def _probe(self, X: Any) -> Array:
        """Return a row of gaps, which every kind of column can hold."""
        return np.full((1, *X.shape[1:]), np.nan)

    def _merge(
        self, source: Source, Y: Array, weights: Array, rng: Any, on: Backend
    ) -> MergedTable:
        names = getattr(self, "feature_names_in_", None)
        kernels = resolve_kernels(self.kernels, self.n_features_in_, names)
        categorical: tuple[int, ...] = ()
        if not _selects_nothing(self.categorical_features):
            index = ColumnIndex(self.n_features_in_, names, "categorical_features")
            categorical = index.positions(self.categorical_features) or ()
        cell_size = None if isinstance(self.cell_size, str) else int(self.cell_size)
        return MergedTable.read(source, Y, weights, categorical, kernels, cell_size, rng, on)

    def _learn(
        self, source: Source, Y: Array, weights: Array, backend: Backend, history: History
    ) -> HeldOut:
        """Fit the blend to numbers, or to flags for classes."""
        rng = check_random_state(self.random_state)
        table = self._merge(source, Y, weights, rng, backend)
        rows = table.rows
        self._encoding = table.encoding
        self._observations = rows
        self._standardiser = Standardiser.of(rows)
        self._model = None
        data = _without_points(rows, self._standardiser)
        sample = np.arange(len(data))
        predictions = np.zeros((1, *data.Y.shape))
        effects = np.zeros(self.n_features_in_)
        if np.abs(data.Y).max() >= _NO_SIGNAL:
            point_map, points, sample = table.make_points(rng)
            data = replace(data, points=points.gather(), layout=point_map.layout)
        if data.layout.width:
            twins = Twins.find(data.points, data.layout.identifying, data.Y)
            data = replace(data, groups=None if twins is None else twins.groups(data.points))
            job = Job(data, points, sample, self._response(), table.plan, rng, backend, history)
            blend, predictions = fit_blend(SMALL if table.is_small else LARGE, job, twins)
            effects = column_effects(blend, job, point_map.origins(), self.n_features_in_)
            self._model = point_map, blend
        else:
            history.record(objective=0.0)
        if not effects.any():
            effects[list(table.encoding.encoders) or slice(None)] = 1
        self.feature_importances_ = effects / effects.sum()
        self.objective_ = history.last("objective")
        return HeldOut(predictions, data, sample, rows, table.digests)

    def _predict(self, X: Any, digests: bool, spreads: bool = False) -> Predicted:
        """Predict a block of rows at a time; `digests` and `spreads` are found only if asked."""
        table = self._read_new(X)
        n = len(table)
        targets = len(self._standardiser.mean)
        out = Predicted(
            values=np.zeros((n, targets)),
            ways=np.zeros(n, int),
            digests=np.zeros(n if digests else 0, np.uint64),
            spreads=np.ones(n if spreads else 0),
        )
        width = len(self._encoding.encoders) + (self._model[0].layout.width if self._model else 0)
        with self._backend(n) as backend:
            for part in blocks(n, block_rows(width // 2 + targets, backend)):
                rows = table.rows(part)
                parsed = self._encoding.parse(rows)
                if digests:
                    out.digests[part] = row_digests(parsed)
                if self._model is None:
                    continue
                point_map, blend = self._model
                points = point_map(rows, parsed)
                out.values[part] = blend.values(points, backend)
                out.ways[part] = blend.ways(points)
                if spreads:
                    out.spreads[part] = blend.spreads(points, backend)
        return out

    def _state(self) -> Record:
        model = self._model
        rows = self._observations
        return super()._state() | {
            "encoders": self._encoding.state(),
            "target_mean": self._standardiser.mean,
            "target_scale": self._standardiser.scale,
            "observations": None if rows is None else rows.state(),
            "model": None if model is None else model[0].state() | model[1].state(),
        }

    def _restore(self, state: Record) -> dict[str, int]:
        sizes = super()._restore(state)
        check_fields(state, {"target_mean": "real targets", "target_scale": "real targets"}, sizes)
        targets = sizes["targets"]
        self._column_labels = state["column_labels"]
        self._standardiser = Standardiser(state["target_mean"], state["target_scale"])
        self._encoding = Encoding.restore(state["encoders"], self.n_features_in_)
        rows = state["observations"]
        self._observations = None if rows is None else Observations.restore(rows, targets)
        self._model = None
        if state["model"] is None:
            return sizes | {"ways": 1}
        point_map = PointMap.restore(state["model"], self._encoding)
        blend = Blend.restore(state["model"], point_map.layout, targets)
        require(not self._observations or self._observations.points == len(blend.points), "point")
        self._model = point_map, blend
        return sizes | {"ways": len(blend.shares)}


def _without_points(rows: Observations, standardiser: Standardiser) -> TrainingSet:
    """Return the training set of the points' mean targets. Their columns are yet to be made."""
    Y = rows.means(standardiser.apply(rows.Y)).astype(np.float32)
    has_one_class = (rows.Y.dtype == bool) & (np.bincount(rows.point) == 1)
    free_side = (np.sign(Y) * has_one_class[:, None]).astype(np.int8)
    return TrainingSet(np.empty((len(Y), 0), np.float32), Layout(0), Y, rows.mass(), free_side)


def _selects_nothing(columns: Any) -> bool:
    """Return whether `columns` is "auto", None, an empty list, or a mask that is all false."""
    if columns is None or isinstance(columns, str):
        return True
    chosen = np.asarray(columns)
    return not chosen.size or (chosen.dtype == bool and not chosen.any())
