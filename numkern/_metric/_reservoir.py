"""A bounded uniform sample of a stream of labelled rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._inputs import Domain
from .._operators import float64_bytes
from .._state import Record, check_fields
from .._typing import Array, Matrix

_SIZE = 4096
_CONVERSION_COPIES = 5  # of dense rows, while they become sparse


def reservoir_bytes(kept: "Reservoir | None", X: Matrix, all_labelled: bool) -> int:
    """Return the memory for taking the labelled rows of X, joining them and cutting the result."""
    parts = [X] if kept is None else [kept.X, X]
    cut = min(_SIZE / X.shape[0], 1)
    copies = (not all_labelled) + (kept is not None) + cut
    if sparse.issparse(parts[0]) != sparse.issparse(X):
        copies *= _CONVERSION_COPIES
    return int(copies * sum(map(float64_bytes, parts)))


@dataclass(frozen=True)
class Reservoir:
    """Rows with random keys. Those with the smallest keys are a uniform sample."""

    X: Matrix
    y: Array
    keys: Array

    def joined(self, other: "Reservoir") -> "Reservoir":
        """Return these rows and the other's."""
        if sparse.issparse(self.X) or sparse.issparse(other.X):
            X = sparse.vstack([sparse.csr_array(self.X), sparse.csr_array(other.X)], "csr")
        else:
            X = np.concatenate([self.X, other.X])
        return Reservoir(X, np.concatenate([self.y, other.y]), np.append(self.keys, other.keys))

    def stands_for(self, rows: int) -> bool:
        """Return whether these rows are as good a sample of that many as a reservoir can be."""
        return len(self.y) >= min(rows, _SIZE)

    def cut(self) -> "Reservoir":
        """Return a copy of the rows to keep."""
        kept = np.argsort(self.keys)[:_SIZE]
        return Reservoir(self.X[kept], self.y[kept], self.keys[kept])

    def state(self) -> Record:
        """Return the fields to save."""
        return {"rows": self.X, "labels": self.y, "keys": self.keys}

    @classmethod
    def restore(cls, saved: Record, domain: Domain) -> "Reservoir":
        """Undo `state`, for rows of that domain."""
        check_fields(saved, {"labels": "label kept", "keys": "real kept"}, {})
        domain.check_saved("rows", saved["rows"], len(saved["keys"]))
        return cls(saved["rows"], saved["labels"], saved["keys"])
