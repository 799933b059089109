"""What the two AutoKernel estimators share: from a raw table to a blend of members, and back."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._blocks import blocks, stack_rows
from .._checks import check_choice, check_integer
from .._estimator import Estimator
from .._history import History
from .._inputs import ColumnIndex
from .._memory import FLOAT, reserve
from .._state import Record
from .._typing import Array
from ..backends import Backend
from ._blend import Blend
from ._encoding import Encoding
from ._importances import column_effects
from ._members import concurrent_tasks, fit_members
from ._raw import RawTable
from ._training import Rows, TrainingSet
from ._views import Views

_NO_SIGNAL = 1e-6  # the points' mean targets, in deviations, are within float32's rounding of zero
_ENCODING_COPIES = 8  # of an encoded row, while it is merged or turned into a point
_ENCODED_ROWS = 4096  # at a time; each block costs some Python for each column


class AutoKernelEstimator(Estimator):
    """Base of the classifier and the regressor."""

    categorical_features: Any
    cell_size: int | str

    #: Whether the targets are indicators of classes, and in how many folds kernels are judged.
    _classifies: ClassVar[bool]
    _folds: ClassVar[int]
    _fields = Estimator._fields | {
        "feature_importances_": "real features",
        "target_mean": "real targets",
        "target_scale": "real targets",
    }
    #: None if there was nothing to learn, so that the prediction is the mean.
    _blend: Blend | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        return tags

    @abstractmethod
    def _loss(self, data: TrainingSet, held_out: Array) -> float:
        """Judge one member's held-out predictions."""

    @abstractmethod
    def _shares(self, data: TrainingSet, held_out: Array) -> Array:
        """Return the members' shares, given the held-out predictions of each."""

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if isinstance(self.cell_size, str):
            check_choice("cell_size, if it is no number,", self.cell_size, ["auto"])
        else:
            check_integer("cell_size", self.cell_size, 2)
        if isinstance(self.categorical_features, str):
            check_choice(
                "categorical_features, if it is no list,", self.categorical_features, ["auto"]
            )

    def _read_training(self, X: Any) -> RawTable:
        table = RawTable.checked(X)
        self._check_columns(X, table, reset=True)
        return table

    def _read_new(self, X: Any) -> RawTable:
        check_is_fitted(self)
        names = list(getattr(self, "feature_names_in_", []))
        if (
            names
            and hasattr(X, "iloc")
            and sorted(names) == sorted(map(str, getattr(X, "columns", [])))
        ):
            X = X[names]
        table = RawTable.checked(X)
        self._check_columns(X, table, reset=False)
        return table

    def _check_columns(self, X: Any, table: RawTable, reset: bool) -> None:
        """Record or compare the columns' number and names."""
        described = X if hasattr(X, "columns") else np.empty((1, table.shape[1]))
        validate_data(self, described, reset=reset, skip_check_array=True)

    def _categorical_columns(self) -> tuple[int, ...]:
        given = self.categorical_features
        if given is None or isinstance(given, str) or _selects_nothing(given):
            return ()
        names = getattr(self, "feature_names_in_", None)
        return (
            ColumnIndex(self.n_features_in_, names, "categorical_features").positions(given) or ()
        )

    def _learn(
        self, table: RawTable, Y: Array, weights: Array, backend: Backend, history: History
    ) -> tuple[TrainingSet, Array]:
        """Fit the blend. Return the training set, and the blend's held-out predictions for it."""
        X, rows = self._merge(table, Y, weights, backend)
        if isinstance(self.cell_size, int | np.integer) and len(X) > self.cell_size:
            raise ValueError(
                f"X has {len(X)} distinct rows, more than cell_size={self.cell_size}, and all go "
                "into one exact fit. Raise cell_size, or fit a sample."
            )
        rows = replace(rows, Y=self._standardise(rows))
        data = TrainingSet.of(np.empty((len(X), 2, 0)), rows, self._classifies)
        effects = np.zeros(self.n_features_in_)
        if np.abs(data.Y).max() < _NO_SIGNAL:
            history.record(objective=0.0)
            held_out = np.zeros((1, *rows.Y.shape))
            shares = self._shares(data, held_out)
            self._blend = None
        else:
            at_once = concurrent_tasks(len(X), len(rows.Y), X.shape[1], Y.shape[1], backend)
            views = Views.learn(X, data.mass)
            data = replace(data, points=views(X))
            members = fit_members(data, self._loss, self._folds, at_once, backend, history)
            held_out = np.array([member.fit.held_out for member in members])
            shares = self._shares(data, held_out)
            self._blend = Blend.of(views, data.points, members, shares)
            sources = self._encoding.sources[views.kept]
            effects = column_effects(data, members[-1], sources, len(effects), backend)
        if not effects.any():
            effects[list(self._encoding.encoders) or slice(None)] = 1
        self.feature_importances_ = effects / effects.sum()
        self.objective_ = history.last("objective")
        return data, np.tensordot(shares, held_out, 1)

    def _merge(
        self, table: RawTable, Y: Array, weights: Array, backend: Backend
    ) -> tuple[Array, Rows]:
        """Learn the encoding, and return the distinct encoded rows and the labelled ones."""
        kept = slice(None) if weights.all() else np.flatnonzero(weights)
        table = table.rows(kept)
        Y = Y[kept]
        budget = backend.host.budget
        categorical = self._categorical_columns()
        self._encoding, distinct, weights = Encoding.learn(
            table, Y, weights[kept], categorical, budget
        )
        floats = len(self._encoding.sources) + Y.shape[1]
        needed = FLOAT * _ENCODING_COPIES * len(distinct) * floats
        reserve(budget, needed, f"Encoding {len(distinct)} distinct rows")
        return Rows.merge(self._encoding.encode(table.rows(distinct)), Y[distinct], weights)

    def _standardise(self, rows: Rows) -> Array:
        """Set the targets' mean and scale, and return them in those units. Classes share one."""
        shares = rows.weight / rows.weight.sum()
        self._target_mean = rows.Y[0] + shares @ (rows.Y - rows.Y[0])  # exact for a constant
        centered = rows.Y - self._target_mean
        size = np.abs(centered).max(axis=0).clip(np.finfo(float).tiny)
        scale = size * np.sqrt(shares @ (centered / size) ** 2)
        if self._classifies:
            scale[:] = np.sqrt(np.mean(scale**2))
        self._target_scale = scale
        return (centered / np.where(scale > 0, scale, 1)).astype(np.float32)

    def _targets(self, values: Array) -> Array:
        """Undo `_standardise`."""
        return np.asarray(self._target_mean + self._target_scale * values)

    def _map(self, task: Callable[[Array], Array], table: RawTable, backend: Backend) -> Array:
        """Stack `task` of the points of a table, a block of rows at a time."""
        assert self._blend is not None
        views = self._blend.views
        floats = _ENCODING_COPIES * len(self._encoding.sources)
        parts = blocks(len(table), backend.host.tile_rows(floats, _ENCODED_ROWS))
        results = (task(views(self._encoding.encode(table.rows(part)))) for part in parts)
        return stack_rows(results, len(table))

    def _predict(self, table: RawTable) -> Array:
        """Return the predicted targets, with a column for each."""
        if self._blend is None:
            return np.tile(self._target_mean, (len(table), 1))
        with self._backend() as backend:
            return self._targets(self._map(self._blend.values(backend), table, backend))

    def _state(self) -> Record:
        blend = self._blend and self._blend.state()
        return super()._state() | {"encoders": self._encoding.state(), "blend": blend}

    def _restore(self, state: Record) -> dict[str, int]:
        sizes = super()._restore(state)
        self._encoding = Encoding.restore(state["encoders"], self.n_features_in_)
        encoded = len(self._encoding.sources)
        saved = state["blend"]
        self._blend = None if saved is None else Blend.restore(saved, encoded, sizes["targets"])
        return sizes


def _selects_nothing(columns: Any) -> bool:
    """Return whether `columns` is an empty list, or a mask that is all false."""
    chosen = np.asarray(columns)
    return not chosen.size or (chosen.dtype == bool and not chosen.any())
