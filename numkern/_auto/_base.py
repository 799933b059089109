"""What the two AutoKernel estimators share: from a raw table to a fitted model, and back."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .._blocks import blocks, stack_rows
from .._checks import check_choice, check_integer
from .._estimator import Estimator
from .._history import History
from .._inputs import ColumnIndex
from .._parallel import is_dask, is_dask_frame
from .._state import Record, check_fields
from .._typing import Array
from ..backends import Backend, get_backend
from ._cells import fit_in_cells
from ._exact import fit_exactly
from ._job import Job
from ._judges import Judge, Scaling
from ._machine import MODELS, Model
from ._merging import learn_encoding, merge_rows
from ._sizes import Sizes
from ._table import (
    ENCODING_COPIES,
    DaskSource,
    Encoding,
    LocalSource,
    RawTable,
    Source,
    Views,
    most_columns,
)
from ._training import TrainingSet

_NO_SIGNAL = 1e-6  # the points' mean targets, in deviations, are within float32's rounding of zero
_PREDICTED_ROWS = 2**16  # at a time; each block pays some Python for each column and each cell


class AutoKernelEstimator(Estimator):
    """Base of the classifier and the regressor."""

    categorical_features: Any
    cell_size: int | str
    random_state: Any

    #: Whether the targets are indicators of classes.
    _classifies: ClassVar[bool]
    _fields = Estimator._fields | {
        "feature_importances_": "real features",
        "column_labels": "text? features",
    }
    #: None if there was nothing to learn, so that the prediction is the mean.
    _model: Model | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        return tags

    @abstractmethod
    def _judge(self) -> Judge:
        """Return the judge of held-out predictions, once the targets' scaling is known."""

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
        source: Source
        if is_dask(X) or is_dask_frame(X):
            # Dask runs a task on each core already.
            remote = partial(get_backend, self.device, self.n_jobs or 1, self.memory_limit)
            source = DaskSource.of(X, remote)
        else:
            source = LocalSource(RawTable.checked(X), backend)
        self._check_columns(X._meta if is_dask_frame(X) else X, source.shape[1], reset=True)
        # Unlike feature_names_in_, these may be numbers.
        labels = list(map(str, getattr(X, "columns", [])))
        self._column_labels = (
            np.array(labels, object) if len(set(labels)) == source.shape[1] else None
        )
        return source

    def _read_new(self, X: Any) -> RawTable:
        check_is_fitted(self)
        if self._column_labels is not None and hasattr(X, "iloc") and X.ndim == 2:
            trained = self._column_labels.tolist()
            given = list(map(str, X.columns))
            if given != trained and sorted(given) == sorted(trained):
                X = X.iloc[:, [given.index(label) for label in trained]]
        table = RawTable.checked(X)
        self._check_columns(X, table.shape[1], reset=False)
        return table

    def _probe(self, X: Any) -> Array:
        """Return a row of gaps, which every kind of column can hold."""
        return np.full((1, *X.shape[1:]), np.nan)

    def _check_columns(self, X: Any, width: int, reset: bool) -> None:
        """Record or compare the columns' number and names."""
        described = X if hasattr(X, "columns") else np.empty((1, width))
        validate_data(self, described, reset=reset, skip_check_array=True)

    def _categorical_columns(self) -> tuple[int, ...]:
        given = self.categorical_features
        if given is None or isinstance(given, str) or _selects_nothing(given):
            return ()
        names = getattr(self, "feature_names_in_", None)
        index = ColumnIndex(self.n_features_in_, names, "categorical_features")
        return index.positions(given) or ()

    def _learn(
        self, source: Source, Y: Array, weights: Array, backend: Backend, history: History
    ) -> tuple[TrainingSet, Array]:
        """Fit the model. Return the rows that judged it, and its held-out predictions for them."""
        rng = check_random_state(self.random_state)
        cell_size = None if isinstance(self.cell_size, str) else int(self.cell_size)
        count = int(np.count_nonzero(weights))
        unmerged = Sizes(*source.shape, Y.shape[1], count, count, source.shape[1], backend)
        categorical = self._categorical_columns()

        def require_most() -> None:
            columns = most_columns(source, np.flatnonzero(weights), categorical)
            unmerged.require_most(cell_size, columns)

        sample = unmerged.sample_to_encode()
        if not sample:
            require_most()
        encoding, twins = learn_encoding(source, Y, weights, categorical, sample, rng, backend)
        table_rows, rows = merge_rows(source, encoding, twins, Y, weights, backend)
        self._encoding = encoding
        self._scaling = Scaling.of(rows, shared=self._classifies)
        data = TrainingSet.of(replace(rows, Y=self._scaling.apply(rows.Y)), self._classifies)
        if np.abs(data.Y).max() < _NO_SIGNAL:
            history.record(objective=0.0)
            self._model = None
            held_out = np.zeros(rows.Y.shape)
            effects = np.zeros(self.n_features_in_)
        else:
            columns = len(encoding.sources)
            sizes = replace(unmerged, rows=len(rows.Y), points=len(data), columns=columns)
            if sample < count and not sizes.fits(cell_size):
                require_most()
            plan = sizes.plan(cell_size)
            job = Job(
                source, encoding, table_rows, data, self._judge(), plan, rng, backend, history
            )
            fit = fit_exactly if plan.cell_size == len(data) else fit_in_cells
            self._views, self._model, data, held_out, effects = fit(job)
        if not effects.any():
            effects[list(encoding.encoders) or slice(None)] = 1
        self.feature_importances_ = effects / effects.sum()
        self.objective_ = history.last("objective")
        return data, held_out

    def _map(self, task: Callable[[Array], Array], table: RawTable, backend: Backend) -> Array:
        """Stack `task` of the points of a table, a block of rows at a time."""
        floats = ENCODING_COPIES * len(self._encoding.sources) + len(self._scaling.mean)
        parts = blocks(len(table), backend.host.tile_rows(floats, _PREDICTED_ROWS))
        results = (task(self._views(self._encoding.encode(table.rows(part)))) for part in parts)
        return stack_rows(results, len(table))

    def _predict(self, table: RawTable) -> Array:
        """Return the standardised predictions, with a column for each target."""
        if self._model is None:
            return np.zeros((len(table), len(self._scaling.mean)))
        with self._backend(len(table)) as backend:
            return self._map(self._model.values(backend), table, backend)

    def _state(self) -> Record:
        state = super()._state() | {
            "encoders": self._encoding.state(),
            "target_mean": self._scaling.mean,
            "target_scale": self._scaling.scale,
            "model": None,
        }
        if self._model is not None:
            kind = MODELS.tag_of(self._model, "this model")
            state["model"] = {"kind": kind, "views": self._views.state(), **self._model.state()}
        return state

    def _restore(self, state: Record) -> dict[str, int]:
        sizes = super()._restore(state)
        check_fields(state, {"target_mean": "real targets", "target_scale": "real targets"}, sizes)
        self._column_labels = state["column_labels"]
        self._scaling = Scaling(state["target_mean"], state["target_scale"])
        self._encoding = Encoding.restore(state["encoders"], self.n_features_in_)
        self._model = None
        saved = state["model"]
        if saved is not None:
            self._views = Views.restore(saved["views"], len(self._encoding.sources))
            columns = len(self._views.kept)
            self._model = MODELS[saved["kind"]].restore(saved, columns, sizes["targets"])
        return sizes


def _selects_nothing(columns: Any) -> bool:
    """Return whether `columns` is an empty list, or a mask that is all false."""
    chosen = np.asarray(columns)
    return not chosen.size or (chosen.dtype == bool and not chosen.any())
