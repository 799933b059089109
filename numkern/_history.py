"""The record of an iterative fit."""

from collections.abc import Iterable
from typing import TypeVar, cast

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

from ._typing import Array
from ._warnings import warn

T = TypeVar("T")


class History:
    """Collects some named figures at each iteration; given a `title`, on a progress bar too.

    Fits stop on a tolerance, so the bar counts iterations and has no end to show.
    """

    def __init__(self, title: str | None = None) -> None:
        self._bar = None if title is None else tqdm(desc=title, mininterval=0.2)
        self._rows: list[dict[str, float]] = []

    def __len__(self) -> int:
        return len(self._rows)

    def record(self, **figures: float) -> None:
        self._rows.append(figures)
        if self._bar is not None:
            text = ", ".join(f"{name}={value:.6g}" for name, value in figures.items())
            self._bar.set_postfix_str(text, refresh=len(self) == 1)
            self._bar.update()

    def track(self, cells: Iterable[T], count: int) -> Iterable[T]:
        """Show the progress through some cells, on a bar of their own after that of iterations."""
        if self._bar is None:
            return cells
        self._bar.close()
        return cast(Iterable[T], tqdm(cells, self._bar.desc, count, unit="cell"))

    def last(self, name: str) -> float:
        """Return the latest value of a figure."""
        return float(self._rows[-1][name])

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def arrays(self) -> dict[str, Array]:
        return {name: np.array([row[name] for row in self._rows]) for name in self._rows[0]}


def warn_unconverged(solver: str, detail: str, advice: str = "Raise max_iter or tol.") -> None:
    """Say that a solver stopped short."""
    warn(f"{solver} stopped short: {detail}. {advice}", ConvergenceWarning)
