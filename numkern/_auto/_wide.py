"""Recognising the tables whose numbers are too many for a distance: wide ones, and spectra."""

import numpy as np

from .._blocks import spaced_rows
from .._gp import TrainingSet

_FEWEST_NUMBERS = 50
_POINTS_PER_NUMBER = 4
_MANY_NUMBERS = 1000  # however many the points are

_CORRELATION = 0.95  # of a spectrum's column with the next
_SMOOTH_SHARE = 0.25  # of its columns; an instrument may record only noise in the others
_GLANCE = 512  # points


def is_wide(data: TrainingSet) -> bool:
    """Return whether there are many numbers for so many points, or else a spectrum."""
    enough = np.clip(len(data) / _POINTS_PER_NUMBER, _FEWEST_NUMBERS, _MANY_NUMBERS)
    return bool(data.layout.numbers >= enough) or is_spectrum(data)


def is_spectrum(data: TrainingSet) -> bool:
    """Return whether there are many numbers, of which many nearly repeat the one before."""
    if data.layout.numbers < _FEWEST_NUMBERS:
        return False
    X = data.points[spaced_rows(len(data), _GLANCE), data.layout.smooth]
    X = X - X.mean(axis=0)
    sizes = np.linalg.norm(X, axis=0)
    products = (X[:, 1:] * X[:, :-1]).sum(axis=0)
    are_alike = products > _CORRELATION * sizes[1:] * sizes[:-1]
    differ = (X[:, 1:] != X[:, :-1]).any(axis=0)  # flags, as of a fingerprint, may just repeat
    return bool(np.mean(are_alike & differ) > _SMOOTH_SHARE)
