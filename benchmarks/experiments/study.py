"""What the experiments share: seeds, splits, a cache of measurements, and pictures."""

import json
import re
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from ..classifier import load


@dataclass(frozen=True)
class Study:
    """The options of a run."""

    data: Path
    seeds: int | None = None
    cache: Path | None = None
    images: Path | None = None

    def repeat(self, measure, *arguments, seeds=3):
        """Call ``measure(data, *arguments, seed)`` for each seed, and stack its dicts by key."""
        results = [self.once(measure, *arguments, seed) for seed in range(self.seeds or seeds)]
        return {key: np.array([result[key] for result in results]) for key in results[0]}

    def once(self, measure, *arguments):
        """Return ``measure(data, *arguments)``, from the cache if it is there."""
        label = f"{measure.__module__.rpartition('.')[2]} {measure.__name__} {arguments}"
        file = self.cache and self.cache / (re.sub(r"[^\w.]+", "-", label) + "json")
        if file and file.exists():
            return json.loads(file.read_text())
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            text = json.dumps(measure(self.data, *arguments), default=lambda a: a.tolist())
        if caught:  # a grid's far corners may not converge: say so once, beside the tables
            print(f"{label}: {len(caught)} warnings, as: {caught[0].message}", file=sys.stderr)
        if file:
            self.cache.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        return json.loads(text)

    def save(self, figure, name):
        self.images.mkdir(parents=True, exist_ok=True)
        figure.savefig(self.images / f"{name}.png", dpi=100, pil_kwargs={"optimize": True})


def subplots(rows, columns, size, **options):
    """Return a figure and its axes, without a window."""
    from matplotlib.figure import Figure

    figure = Figure(size, layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def spread(values, digits=1):
    """Return the mean and the standard deviation over seeds, as text."""
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1):.{digits}f}"


def standardise(X, y, train, test):
    """Return X, y, X_test, y_test, with the columns scaled by the training rows alone."""
    scaler = StandardScaler().fit(X[train])
    return scaler.transform(X[train]), y[train], scaler.transform(X[test]), y[test]


def split(data, name, rows, seed, most=2000):
    """Return a stratified split with `rows` training rows and at `most` so many test rows."""
    X, y = load(data, name)
    first = np.sort(np.unique(X, axis=0, return_index=True)[1])  # a repeat would leak
    train, test = train_test_split(first, train_size=rows, stratify=y[first], random_state=seed)
    return standardise(X, y, train, test[:most])
