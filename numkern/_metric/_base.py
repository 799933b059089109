"""What all ways of learning a metric share: the start, the loss, the threshold and the state."""

from typing import Any

import numpy as np

from .._checks import check_flag, check_number_or
from .._estimator import FunctionLearner, Placement, TrainingRows
from .._history import History
from .._inputs import Domain
from .._state import Record
from .._typing import Array
from ..backends import Backend
from ._labels import check_unlabeled
from ._open_set import OpenSet, input_width
from ._pair_loss import LogisticPairLoss, PairLoss
from ._problem import MetricProblem
from ._reservoir import Reservoir
from ._stream import Stream

#: The default scale, over the rows' variance in feature space.
SCALE = 1000.0
#: The default number of functions, unless there are more classes.
FEWEST_FUNCTIONS = 16

_STRENGTH = 0.02


class MetricLearner(FunctionLearner):
    """Base of the fits to labels and to given pairs."""

    open_set: bool | str
    unlabeled: Any
    scale: float | str
    threshold: float | str

    _centered = True
    _farthest_row = 1e5  # at ten times this, the basis drops all other directions as rounding
    _fields = FunctionLearner._fields | {
        "scale_": "real",
        "threshold_": "real",
        "relative_scale": "real",
    }
    _stream: Stream | None
    _open: OpenSet | None
    _reservoir: Reservoir | None

    @property
    def _n_features_out(self) -> int:
        return len(self.gram_) if self._open is None else self._open.width

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number_or("scale", self.scale, "auto")
        if not (isinstance(self.open_set, str) and self.open_set == "auto"):
            check_flag("open_set, unless 'auto',", self.open_set)
        check_unlabeled(self.unlabeled)

    @property
    def _is_open(self) -> bool:
        return not isinstance(self.open_set, str) and bool(self.open_set)

    def _function_count(self, usual: int, domain: Domain) -> int:
        if not self._is_open or self.n_components is None:
            return super()._function_count(usual, domain)
        width = int(self.n_components)
        return max(min(usual, width), width - input_width(domain))

    def _output_width(self, functions: int) -> int:
        if not self._is_open:
            return functions
        return int(self.n_components or functions + input_width(self.kernel_._domain))

    def _start(
        self,
        data: TrainingRows,
        placement: Placement,
        order: Array,
        usual: int,
        scale: float,
        random: np.random.RandomState,
        backend: Backend,
    ) -> tuple[Stream, Array, Array]:
        """Return the start, its basis's values before their rotation, and that rotation.

        `scale` is the automatic one, for rows of unit variance in feature space.
        """
        basis, values, count = self._make_basis(data, placement, order, usual, random, backend)
        rank = values.shape[1]
        if count > rank:  # functions that are zero on every row let the rest be orthonormal
            self._warn_of_rank(rank)
            basis = basis.padded(count - rank)
            values = np.pad(values, ((0, 0), (0, count - rank)))
        stream, axes = Stream.begin(basis, values, count, random, backend)
        automatic = scale / float(stream.variances.sum())
        self.scale_ = check_number_or("scale", self.scale, "auto") or automatic
        self._relative_scale = self.scale_ / automatic
        self._stream = None
        self._reservoir = None
        self._open = None
        return stream, values, axes

    @property
    def _given_threshold(self) -> float | None:
        return check_number_or("threshold", self.threshold, "learn", zero=True)

    def _set_threshold(self, cut: float) -> None:
        """Judge pairs by that squared distance, unless the user has given a threshold."""
        given = self._given_threshold
        self.threshold_ = self.scale_ * cut if given is None else given

    def _pair_loss(self) -> PairLoss:
        return LogisticPairLoss(self.scale_, self._given_threshold)

    def _problem(self, loss: PairLoss, stream: Stream, history: History) -> MetricProblem:
        # Functions grow as 1/√scale, and their norms should cost the same at any scale.
        penalty = self._penalty(_STRENGTH * self._relative_scale, stream.W.shape[1])
        return MetricProblem(loss, stream.variances, penalty, self.tol, self.max_iter, history)

    def _state(self) -> Record:
        return super()._state() | {
            "stream": self._stream and self._stream.state(),
            "reservoir": self._reservoir and self._reservoir.state(),
            "open_set": self._open and self._open.state(),
        }

    def _restore(self, state: Record) -> dict[str, int]:
        sizes = super()._restore(state)
        domain = self.kernel_._domain
        stream = state["stream"]
        kept = state["reservoir"]
        opened = state["open_set"]
        self._stream = None if stream is None else Stream.restore(stream, self._functions, sizes)
        self._reservoir = None if kept is None else Reservoir.restore(kept, domain)
        self._open = None if opened is None else OpenSet.restore(opened, domain, sizes)
        return sizes
