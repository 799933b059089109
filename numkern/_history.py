"""The record of an iterative fit."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ._typing import Array


class History:
    """Collects some named figures at each iteration, and prints them if `verbose`."""

    def __init__(self, verbose: int = 0) -> None:
        self._verbose = verbose
        self._rows: list[dict[str, float]] = []

    def __len__(self) -> int:
        return len(self._rows)

    def record(self, **figures: float) -> None:
        self._rows.append(figures)
        if self._verbose:
            text = "  ".join(f"{name} {value:.6g}" for name, value in figures.items())
            print(f"{len(self):5d}  {text}", flush=True)

    def arrays(self) -> dict[str, Array]:
        return {name: np.array([row[name] for row in self._rows]) for name in self._rows[0]}


def warn_unconverged(solver: str, detail: str, advice: str = "Raise max_iter or tol.") -> None:
    """Say that a solver stopped short."""
    warnings.warn(f"{solver} stopped short: {detail}. {advice}", ConvergenceWarning, stacklevel=3)
