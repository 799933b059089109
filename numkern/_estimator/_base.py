"""The base of all estimators: their device, an all-or-nothing fit, and their saved fields."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from sklearn.base import BaseEstimator

from .._checks import check_integer
from .._history import History
from .._state import Record, check_fields
from .._typing import Array
from .._warnings import warn
from ..backends import Backend, NoGPUError, get_backend


class Estimator(BaseEstimator):
    """Base of the estimators."""

    device: str
    memory_limit: float | str | None
    n_jobs: int | None
    verbose: int

    #: Why `numkern.verify` refuses it, unless it has a `_claim`.
    _uncertified: ClassVar[str] = "minimises a function that is not convex"
    #: The attributes that are saved as they are, declared as `check_fields` reads them. A field
    #: that ends in "_" is the attribute of that name, and any other has a "_" before its name.
    _fields: ClassVar[Record] = {
        "n_features_in_": "index?",
        "feature_names_in_": "text? features",
        "objective_": "figure",
        "n_iter_": "index",
    }

    @contextmanager
    def _fitting(self, afresh: bool = True) -> Iterator[tuple[Backend, History]]:
        """Yield a backend and a history; on any error, put the model back as it was."""
        self._check_parameters()
        before = vars(self).copy()
        history = History(type(self).__name__ if self.verbose else None)
        try:
            if afresh:
                self.__dict__ = {name: value for name, value in before.items() if name[-1] != "_"}
            with get_backend(self.device, self.n_jobs, self.memory_limit) as backend:
                yield backend, history
            self.history_: dict[str, Array] = history.arrays()
            self.n_iter_ = len(history)
        except BaseException:
            self.__dict__ = before
            raise
        finally:
            history.close()

    def _check_parameters(self) -> None:
        """Refuse bad parameters, as far as that needs no data."""
        if not isinstance(self.verbose, bool):
            check_integer("verbose", self.verbose, 0)

    def _backend(self, rows: int | None = None) -> Backend:
        """Return the backend for a fitted model and that many rows: its device, or else the CPU."""
        try:
            return get_backend(self.device, self.n_jobs, self.memory_limit, rows)
        except NoGPUError as error:
            warn(
                f"This model has device='cuda', but {error.reason}, so it runs on the CPU. Call "
                "set_params(device='cpu') to say that this is meant."
            )
        return get_backend("cpu", self.n_jobs, self.memory_limit, rows)

    def _state(self) -> Record:
        """Return all that the fitted model holds, in plain values and arrays."""
        state = {name: getattr(self, _attribute(name), None) for name in self._fields}
        return state | {"history": self.history_}

    def _restore(self, state: Record) -> dict[str, int]:
        """Undo `_state`, and return the lengths of the fields' axes.

        Fields that disagree are refused, since compiled code checks no bounds.
        """
        sizes = {"one": 1, "features": state["n_features_in_"], "iterations": state["n_iter_"]}
        check_fields(state, self._fields, sizes)
        for name in self._fields:
            if state[name] is not None:
                setattr(self, _attribute(name), state[name])
        self.history_ = state["history"]
        check_fields(self.history_, dict.fromkeys(self.history_.keys(), "figure iterations"), sizes)
        return sizes


def _attribute(field: str) -> str:
    return field if field.endswith("_") else f"_{field}"
