"""The comparison behind each of Xie's claims: regularisers at strengths tuned on training rows."""

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import train_test_split

from ..yardsticks import precision_at_10
from .study import spread

TUNED = ("hilbert_norm", "frobenius", "logdet", "von_neumann")
METHODS = ("Euclidean", "none", *TUNED, "default")
STRENGTHS = np.array([2e-4, 2e-3, 0.02, 0.2, 2])
PAPER_LOSS = {"scale": 1, "threshold": 0}


def precision(embed, X, y, queries, y_query):
    """Return the precision at 10 under an embedding, in percent."""
    return 100 * precision_at_10(embed(X), y, embed(queries), y_query)


def hold_out(X, y, seed):
    """Return a split of the training rows, for tuning."""
    X, X_held, y, y_held = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
    return X, y, X_held, y_held


def embeddings(model, X, y, seed, score=precision):
    """Return the map that each of METHODS learns from X, as a variant of `model`."""
    inner = hold_out(X, y, seed)
    # The paper's loss is flatter by the default scale, so it needs weaker penalties.
    strengths = STRENGTHS / 200 if model.scale == 1 else STRENGTHS

    def fit(X, y, *_, **options):
        return clone(model).set_params(random_state=seed, **options).fit(X, y).transform

    found = {"Euclidean": np.asarray, "none": fit(X, y, regularizer=None)}
    for name in TUNED:
        scores = [score(fit(*inner, regularizer=name, strength=s), *inner) for s in strengths]
        found[name] = fit(X, y, regularizer=name, strength=strengths[np.argmax(scores)])
    return found | {"default": fit(X, y)}


def cells(values):
    """Return the cells for values of shape (seeds, METHODS), and the paired difference."""
    gain = values[:, METHODS.index("logdet")] - values[:, METHODS.index("hilbert_norm")]
    return [*map(spread, values.T), spread(gain)]


HEADINGS = (*METHODS, "logdet − hilbert_norm")
