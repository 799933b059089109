"""Dictionaries of 64 atoms under each regulariser, and a linear classifier on their codes."""

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression

from numkern import KernelDictionaryLearner

from ..report import row, table
from .cosines import REGULARIZERS
from .peers_metric import default_gamma
from .study import split, spread

SETS, ATOMS = ("letter", "pendigits"), 64
# Each regulariser at its default strength, and two of them at multiples of it.
CASES = [(name, 1) for name in REGULARIZERS]
CASES += [("hilbert_norm", 10), ("hilbert_norm", 100), ("logdet", 0.1), ("logdet", 10)]
DIGITS = {"coherence": 2, "error": 3, "non-zeros": 1, "accuracy": 1}


def linear_accuracy(codes, y, test_codes, y_test):
    """Return the accuracy of a logistic regression in percent, whatever the codes' scale."""
    unit = codes.std()
    model = LogisticRegression(tol=1e-3, max_iter=1000).fit(codes / unit, y)
    return 100 * model.score(test_codes / unit, y_test)


def measure(data, name, regularizer, factor, seed):
    X, y, X_test, y_test = split(data, name, 2000, seed)
    default = (0.01 if regularizer == "hilbert_norm" else 0.1) / ATOMS
    strength = "auto" if factor == 1 else factor * default
    model = KernelDictionaryLearner(
        ATOMS, regularizer=regularizer, strength=strength, n_basis=300, random_state=seed
    ).fit(X)
    codes = model.transform(X_test)
    return {
        "coherence": model.coherence_,
        "error": -model.score(X_test),
        "non-zeros": np.count_nonzero(codes) / len(codes),
        "accuracy": linear_accuracy(model.transform(X), y, codes, y_test),
    }


def raw_columns(data, name, seed):
    return {"accuracy": linear_accuracy(*split(data, name, 2000, seed))}


def nystroem(data, name, columns, seed):
    X, y, X_test, y_test = split(data, name, 2000, seed)
    lift = Nystroem(gamma=default_gamma(X), n_components=columns, random_state=seed).fit(X)
    return {"accuracy": linear_accuracy(lift.transform(X), y, lift.transform(X_test), y_test)}


def run(study):
    table("regulariser", *(f"{name}: {key}" for name in SETS for key in DIGITS))
    for regularizer, factor in CASES:
        results = [study.repeat(measure, name, regularizer, factor) for name in SETS]
        label = (regularizer or "none") + f" × {factor}" * (factor != 1)
        row(label, *(spread(r[key], digits) for r in results for key, digits in DIGITS.items()))
    plain = [spread(study.repeat(raw_columns, name)["accuracy"]) for name in SETS]
    row("the raw columns", *(cell for accuracy in plain for cell in ("", "", "", accuracy)))
    for columns in (ATOMS, 300):
        scores = [spread(study.repeat(nystroem, name, columns)["accuracy"]) for name in SETS]
        row(f"Nystroem, {columns}", *(cell for score in scores for cell in ("", "", "", score)))
