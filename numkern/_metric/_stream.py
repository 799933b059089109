"""The basis in which a metric is learned, with its start and the point that it has reached."""

from typing import NamedTuple

import numpy as np

from .._estimator import STREAM_FIELDS
from .._operators import Functions, recover_basis
from .._state import Record, check_fields
from .._typing import Array, Matrix
from ..backends import Backend
from ._problem import principal_axes


class Stream(NamedTuple):
    """What lasts between calls of `partial_fit`, apart from the reservoir of rows."""

    basis: Functions
    variances: Array  # of the basis's uncorrelated functions
    start: Array  # a random W, under which neighbours are mined too
    W: Array

    @classmethod
    def begin(
        cls,
        basis: Functions,
        values: Array,
        count: int,
        random: np.random.RandomState,
        backend: Backend,
    ) -> tuple["Stream", Array]:
        """Return the start of `count` functions, and the rotation that decorrelates the basis."""
        axes, variances, start = principal_axes(values, count, random, backend)
        return cls(basis.combine(backend.put(axes)), variances, start, start), axes

    @classmethod
    def resume(
        cls,
        functions: Functions,
        gram: Array,
        jitter: float,
        X: Matrix,
        sample: Array,
        random: np.random.RandomState,
        backend: Backend,
    ) -> "Stream":
        """Return the stream that goes on from a finished fit. `sample` are rows of X."""
        basis, values, W = recover_basis(functions, gram, jitter, X, sample, backend)
        stream, axes = cls.begin(basis, values, W.shape[1], random, backend)
        return stream._replace(W=axes.T @ W)

    def state(self) -> Record:
        """Return the fields to save."""
        return {
            "basis": self.basis.coefficients,
            "functions": self.W,
            "variances": self.variances,
            "start": self.start,
        }

    @classmethod
    def restore(cls, saved: Record, functions: Functions, sizes: dict[str, int]) -> "Stream":
        """Undo `state`."""
        own = {"variances": "real rank", "start": "real rank outputs"}
        check_fields(saved, STREAM_FIELDS | own, sizes)
        basis = Functions(functions.expansion, saved["basis"])
        return cls(basis, saved["variances"], saved["start"], saved["functions"])
