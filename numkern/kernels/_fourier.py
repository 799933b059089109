"""Random Fourier features (Rahimi and Recht, NIPS 2007)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._typing import Array, Matrix
from ..backends import EXP, Backend
from ._evaluation import Term
from ._sources import Measure


@dataclass(frozen=True)
class FourierFeatures:
    """A cosine and a sine for each frequency: an orthonormal basis of an approximate RKHS.

    With both, every row has length exactly 1, as it has under the true kernel.
    """

    measure: Measure
    frequencies: Array

    @classmethod
    def draw(
        cls, term: Term, width: int, count: int, random: np.random.RandomState
    ) -> "FourierFeatures":
        """Draw `count` features, rounded up to even, for rows of `width` columns."""
        measure = term.measure
        if term.link != EXP or measure.kind == "chi2":
            raise ValueError(
                "basis='fourier' needs a shift-invariant kernel: RBF, AnisotropicRBF or Laplacian. "
                "Use basis='nystroem' for the others."
            )
        shape = (width if measure.columns is None else len(measure.columns), -(-count // 2))
        if measure.kind == "manhattan":
            return cls(measure, term.parameter * random.standard_cauchy(shape))
        scales = np.sqrt(2 * term.parameter) * np.array(measure.scales or [1.0])
        return cls(measure, scales[:, None] * random.standard_normal(shape))

    def on(self, backend: Backend) -> Callable[[Matrix], Array]:
        xp = backend.xp
        frequencies = backend.put(self.frequencies)

        def features(X: Matrix) -> Array:
            X = self.measure.select(X, backend)
            angles = backend.put(X @ self.frequencies) if sparse.issparse(X) else X @ frequencies
            return xp.hstack([xp.cos(angles), xp.sin(angles)]) / angles.shape[1] ** 0.5

        return features
