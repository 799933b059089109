"""Class labels, of which some may be unknown."""

from numbers import Real
from typing import Any

import numpy as np

from .._inputs import encode_classes
from .._typing import Array
from .._warnings import warn

#: The code of a row without a label.
UNKNOWN = -1


def check_unlabeled(unlabeled: Any) -> None:
    """Require a value that labels can be compared with."""
    is_number = isinstance(unlabeled, Real) and np.isfinite(float(unlabeled))
    if not (unlabeled is None or is_number or isinstance(unlabeled, str)):
        raise ValueError(
            f"unlabeled must be None or a label, such as -1 or 'unknown'; got {unlabeled!r}. Fill "
            "the gaps in y with that label."
        )


def labelled_rows(y: Array, unlabeled: Any) -> tuple[Array, Array]:
    """Return which rows have a label, and those labels."""
    if unlabeled is None:
        return np.ones(len(y), bool), y
    # A list of strings and −1 has become an array of strings.
    known = y != (str(unlabeled) if y.dtype.kind == "U" else unlabeled)
    if known.all() and str(unlabeled) in map(str, set(y.tolist())):
        warn(
            f"unlabeled={unlabeled!r} matches no label, but y has one that prints the same, which "
            "is taken for a class. Give unlabeled in the type of the labels."
        )
    labels = y[known]
    if y.dtype == object and all(isinstance(label, Real) for label in labels):
        labels = np.array(labels.tolist())  # they were objects only because of the mark
    return known, labels


def can_pair(y: Array) -> bool:
    """Return whether known labels give both similar and dissimilar pairs."""
    return len(y) > 0 and 1 < len(encode_classes(y)[0]) < len(y)


def encode_labels(y: Array, unlabeled: Any = None) -> Array:
    """Return each row's class as a number from 0, or `UNKNOWN`."""
    known, y = labelled_rows(y, unlabeled)
    classes, codes = encode_classes(y) if len(y) else (y, y)
    if not 1 < len(classes) < len(y):
        raise ValueError(
            f"y has {len(classes)} class(es) in {len(y)} labelled rows; metric learning needs two "
            "classes, and two rows in at least one of them."
        )
    labels = np.full(len(known), UNKNOWN, np.int32)
    labels[known] = codes
    return labels
