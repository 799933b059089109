"""Log-det against a norm penalty, each at its best, on classes that training has not seen."""

import numpy as np

from numkern import KernelMetricLearner

from ..report import row, table
from ..supervision import SETS, precision_within, split_classes
from .claims import STRENGTHS
from .study import spread

REGULARIZERS = ("hilbert_norm", "logdet")
VARIANTS = {"64 functions": {"n_components": 64}, "open_set": {"open_set": True}}


def measure(data, name, variant, seed):
    train, _, (X, y) = split_classes(data, name, seed)

    def score(**options):
        model = KernelMetricLearner(
            open_set=False, n_basis=300, random_state=seed, **VARIANTS[variant], **options
        )
        return precision_within(model.fit(*train).transform(X), y)

    scores = {r: [score(regularizer=r, strength=s) for s in STRENGTHS] for r in REGULARIZERS}
    return scores | {"Euclidean": precision_within(X, y)}


def at_best_strength(scores):
    """Return each seed's score at the strength that is best on the other seeds' classes."""
    return np.array([own[(scores.sum(axis=0) - own).argmax()] for own in scores])


def run(study):
    table("output", "data", "Euclidean", *REGULARIZERS, "logdet − hilbert_norm")
    for variant in VARIANTS:
        for name in SETS:
            result = study.repeat(measure, name, variant)
            norm, logdet = (at_best_strength(result[r]) for r in REGULARIZERS)
            row(variant, name, *map(spread, (result["Euclidean"], norm, logdet, logdet - norm)))
