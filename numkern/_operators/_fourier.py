"""Random Fourier features (Rahimi and Recht, NIPS 2007)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._state import Record, check_fields, require
from .._typing import Array, Matrix
from ..backends import Backend
from ._fixed import FixedKernel
from ._mixture import FittedKernel
from ._pairwise import NOT_SHIFT_INVARIANT, OnColumns


@dataclass(frozen=True)
class FourierFeatures:
    """A cosine and a sine for each frequency: an orthonormal basis of an approximate RKHS.

    With both, every row has length exactly 1, as it has under the true kernel.
    """

    pairwise: OnColumns
    frequencies: Array

    @classmethod
    def draw(
        cls, kernels: Sequence[FixedKernel], width: int, count: int, random: np.random.RandomState
    ) -> "FourierFeatures":
        """Draw `count` features, rounded up to even, for rows of `width` columns."""
        if len(kernels) != 1:
            raise ValueError(NOT_SHIFT_INVARIANT)
        (kernel,) = kernels
        frequencies = kernel.pairwise.frequencies(kernel.link, width, -(-count // 2), random)
        assert isinstance(kernel.pairwise, OnColumns)
        return cls(kernel.pairwise, frequencies)

    def on(self, backend: Backend) -> Callable[[Matrix], Array]:
        xp = backend.xp
        frequencies = backend.keep(self.frequencies)

        def features(X: Matrix) -> Array:
            X = self.pairwise.select(X, backend)
            angles = backend.put(X @ self.frequencies) if sparse.issparse(X) else X @ frequencies
            return xp.hstack([xp.cos(angles), xp.sin(angles)]) / angles.shape[1] ** 0.5

        return features

    def state(self) -> Record:
        return {"landmarks": None, "frequencies": self.frequencies}

    @classmethod
    def restore(cls, state: Record, kernel: FittedKernel, size: int) -> "FourierFeatures":
        """Undo `state`, for an expansion of `size` functions."""
        term = kernel._only_term()
        pairwise = term and term.pairwise
        require(isinstance(pairwise, OnColumns) and size % 2 == 0, "frequencies")
        assert isinstance(pairwise, OnColumns)
        sizes = {"read": pairwise.columns_read(state["n_features_in_"]), "waves": size // 2}
        check_fields(state, {"frequencies": "real read waves"}, sizes)
        return cls(pairwise, state["frequencies"])
