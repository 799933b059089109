"""A bounded uniform sample of a stream of labelled rows."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from .._typing import Array, Matrix

_SIZE = 4096


@dataclass(frozen=True)
class Reservoir:
    """Rows with random keys. Those with the smallest keys are a uniform sample."""

    X: Matrix = None
    y: Array = field(default_factory=lambda: np.empty(0))
    keys: Array = field(default_factory=lambda: np.empty(0))

    def joined(self, X: Matrix, y: Array, random: np.random.RandomState) -> "Reservoir":
        """Return these rows and a new batch."""
        keys = np.append(self.keys, random.random_sample(len(y)))
        if self.X is None:
            return Reservoir(X, y, keys)
        if sparse.issparse(self.X) or sparse.issparse(X):
            rows = sparse.vstack([sparse.csr_array(self.X), sparse.csr_array(X)], "csr")
        else:
            rows = np.vstack([self.X, X])
        return Reservoir(rows, np.concatenate([self.y, y]), keys)

    def cut(self) -> "Reservoir":
        """Return a copy of the rows to keep."""
        kept = np.argsort(self.keys)[:_SIZE]
        return Reservoir(self.X[kept], self.y[kept], self.keys[kept])
