"""What the two AutoKernel estimators share: from a raw table to a fitted blend, and back."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from .._blocks import blocks, stack_rows
from .._checks import check_choice, check_integer
from .._digests import row_digests
from .._estimator import Estimator
from .._gp import Layout, TrainingSet
from .._history import History
from .._holdout import Observations
from .._inputs import ColumnIndex
from .._memory import FLOAT, reserve
from .._parallel import is_dask, is_dask_frame
from .._state import Record, check_fields, require
from .._table import DaskSource, Encoding, Header, LocalSource, RawTable, Source, read_table
from .._typing import Array
from ..backends import Backend, get_backend
from ._bundles import NO_SIGNAL
from ._explain import Effect, Explainer, Explanation, cells_of
from ._given_kernels import resolve_kernels
from ._members import Job
from ._model import Model, fit_model
from ._named_groups import GroupedRows, NamedGroups
from ._outcomes import HeldOut, Predicted
from ._reading import MergedTable, block_rows
from ._response import Response, Standardiser
from ._warps import Warp
from ._ways import Trial, plan_trials

_MANY_ROWS = 2**20  # for which a backend starts its threads
_CELL_FLOATS = 8  # that a cell takes as an object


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
    _model: Model | None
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

    @abstractmethod
    def _outputs(self, job: Job, rows: Observations) -> tuple[Job, Array, tuple[Warp, ...]]:
        """Return the job with all outputs as its targets, the blend for each, and the warps."""

    @abstractmethod
    def _scores(self, new: Predicted) -> Array:
        """Return the predictions or the decision function, with a column for each output."""

    @abstractmethod
    def _shaped(self, by_output: Array, axis: int = 1) -> Array:
        """Drop the axis of the outputs, if the user expects none."""

    @property
    @abstractmethod
    def _has_copies(self) -> bool:
        """Whether a row that repeats a training row has a prediction of its own."""

    def explain(self, X: Any) -> Explanation:
        """Return each column's contribution to each row's prediction.

        They are estimates of the interventional Shapley values against the training rows, and add
        up exactly to `predict`, or to a classifier's `decision_function`. Each row costs several
        thousand predictions.
        """
        table = self._read_new(X)
        predicted = self._scored(X)
        with self._backend(_MANY_ROWS) as backend:
            needed = FLOAT * table.shape[1] * (predicted.size + _CELL_FLOATS * len(table))
            reserve(backend.host.budget, needed, f"Explaining {len(table)} rows")
            if self._model is None:
                values, base = np.zeros((*table.shape, predicted.shape[1])), predicted[0]
            else:
                rows = self._observations
                weights = rows.totals(rows.weight) if rows else np.ones(len(self._model.points))
                values, base = self._explainer(backend).contributions(table, predicted, weights)
        bases = self._shaped(np.tile(base, (len(table), 1)))
        return Explanation(self._shaped(values, 2), bases, cells_of(table), self._column_names())

    def _effects(self, X: Any, columns: list[int]) -> list[Effect]:
        table = self._read_new(X)
        if self._model is None:
            raise ValueError(
                "This model predicts the same for all rows, so no column has an effect."
            )
        with self._backend(_MANY_ROWS) as backend:
            return [self._explainer(backend).effect(table, j) for j in columns]

    def _explainer(self, backend: Backend) -> Explainer:
        assert self._model is not None
        return Explainer(self._model, self._scores, self.feature_importances_, backend)

    def _column_names(self) -> list[str]:
        if self._column_labels is None:
            return [f"x{j}" for j in range(self.n_features_in_)]
        return list(self._column_labels)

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
        return header.align(read_table(X), self._encoding.columns, type(self).__name__)

    def _probe(self, X: Any) -> Array:
        """Return a row of gaps, which every kind of column can hold."""
        return np.full((1, *X.shape[1:]), np.nan)

    def _merge(
        self,
        source: Source,
        Y: Array,
        weights: Array,
        named: NamedGroups | None,
        rng: Any,
        on: Backend,
    ) -> MergedTable:
        names = getattr(self, "feature_names_in_", None)
        kernels = resolve_kernels(self.kernels, self.n_features_in_, names)
        labels, categorical = (named.labels, [*named.codes]) if named else ([], [])
        if not _selects_nothing(self.categorical_features):
            index = ColumnIndex(self.n_features_in_, names, "categorical_features")
            categorical += index.positions(self.categorical_features) or ()
        cell_size = None if isinstance(self.cell_size, str) else int(self.cell_size)
        table = MergedTable.read(source, Y, weights, categorical, kernels, cell_size, rng, on)
        return replace(table, encoding=table.encoding.expecting_new_levels(labels))

    def _learn(
        self,
        source: Source,
        Y: Array,
        weights: Array,
        groups: Any,
        backend: Backend,
        history: History,
    ) -> HeldOut:
        """Fit the model to numbers, or to flags for classes."""
        rng = check_random_state(self.random_state)
        named = NamedGroups.read(groups, source, Y, weights)
        table = self._merge(source, Y, weights, named, rng, backend)
        rows = table.rows
        self._encoding = table.encoding
        self._observations = rows
        self._standardiser = Standardiser.of(rows)
        self._model = None

        data = _without_points(rows, self._standardiser)
        grouped = GroupedRows.of(table, named.numbers, weights) if named else None
        if grouped and 1 < len(np.unique(units := grouped.units())) < len(data):
            data = replace(data, groups=units)
        has_labels = bool(named and named.labels)
        sample = np.arange(len(data))
        trials, predictions = [Trial(sample, sample)], [np.zeros(data.Y.shape)]
        effects = np.zeros(self.n_features_in_)
        warps: tuple[Warp, ...] = ()
        if np.abs(data.Y).max() >= NO_SIGNAL:
            point_map, points, sample = table.make_points(rng)
            data = replace(data, points=points.gather(), layout=point_map.layout)
        if data.layout.width:
            job = Job(data, points, sample, self._response(), table.plan, rng, backend, history)
            job = replace(job, holds_all_out=rows.has_copies or grouped is not None)
            ways, trials, job = plan_trials(
                job, point_map, np.argsort(table.table_rows), has_labels
            )
            job, bundles, warps = self._outputs(job, rows)
            gaps = table.encoding.gaps(table.encoding.parse(table.take(sample)))
            self._model, predictions, found = fit_model(job, point_map, ways, trials, bundles, gaps)
            effects[: len(found)] = found[:, : Y.shape[1]].sum(axis=1)
        else:
            history.record(objective=0.0)
        if not effects.any():
            effects[table.encoding.columns or slice(None)] = 1
        self.feature_importances_ = effects / effects.sum()
        self.objective_ = history.last("objective")

        held_out = HeldOut(
            trials, predictions, warps, data, sample, rows, table.digests, rows.has_copies
        )
        if not grouped or has_labels:
            return held_out
        share_copies = grouped.share_copies(rows.totals(rows.count) > 1)
        worth = grouped.worth(self._standardiser.apply(Y), predictions[held_out.alone])
        return held_out._replace(expects_copies=rows.has_copies and share_copies, worth=worth)

    def _scored(self, X: Any) -> Array:
        """Return the `_scores` of a table's rows."""
        return self._predict(X, lambda new, _: self._scores(new))

    def _predict(
        self,
        X: Any,
        finish: Callable[[Predicted, Backend], Array],
        spreads: bool = False,
        floats: int = 1,
    ) -> Array:
        """Return what `finish` makes of a block of rows at a time, with that many floats an output.

        The `spreads` are found only if asked.
        """
        table = self._read_new(X)
        model = self._model
        outputs = len(self._standardiser.mean if model is None else model.bundles)
        width = len(self._encoding.encoders) + (model.point_map.layout.width if model else 0)
        with self._backend(len(table)) as backend:
            parts = blocks(len(table), block_rows(width // 2 + floats * outputs, backend))
            new = (self._predicted(table.rows(part), backend, spreads) for part in parts)
            return stack_rows((finish(own, backend) for own in new), len(table))

    def _predicted(self, rows: RawTable, on: Backend, spreads: bool) -> Predicted:
        parsed = self._encoding.parse(rows)
        if self._model is None:
            zeros = np.zeros((len(rows), len(self._standardiser.mean)))
            new = Predicted.familiar(parsed[:, :0], zeros)
        else:
            new = self._model.predict(self._model.points_of(rows, parsed), spreads, on)
        return new._replace(digests=row_digests(parsed)) if self._has_copies else new

    def _state(self) -> Record:
        rows = self._observations
        return super()._state() | {
            "encoders": self._encoding.state(),
            "target_mean": self._standardiser.mean,
            "target_scale": self._standardiser.scale,
            "observations": None if rows is None else rows.state(),
            "model": None if self._model is None else self._model.state(),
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
            return sizes | {"ways": 1, "outputs": targets}
        self._model = model = Model.restore(state["model"], self._encoding)
        require(not self._observations or self._observations.points == len(model.points), "point")
        return sizes | {"ways": len(model.ways), "outputs": len(model.bundles)}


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
