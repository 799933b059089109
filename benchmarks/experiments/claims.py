"""The comparison behind each of Xie's claims: regularisers at strengths tuned on training rows."""

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import train_test_split

from ..yardsticks import precision_at_10
from .study import spread

TUNED = ("hilbert_norm", "frobenius", "logdet", "von_neumann")
METHODS = ("Euclidean", "none", *TUNED, "logdet, scale", "default")
HEADINGS = (*METHODS, "logdet − hilbert_norm")
FACTORS = (0.01, 0.03, 0.1, 0.3, 1)  # of the default scale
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

    def fit(X, y, **options):
        return clone(model).set_params(random_state=seed, **options).fit(X, y)

    def tune(choices):
        best = max(choices, key=lambda options: score(fit(*inner[:2], **options).transform, *inner))
        return fit(X, y, **best)

    paper_loss = model.scale == 1
    # The paper's loss is far flatter than the default, so it needs weaker penalties.
    strengths = STRENGTHS / 200 if paper_loss else STRENGTHS
    found = {
        name: tune([{"regularizer": name, "strength": s} for s in strengths]) for name in TUNED
    }
    found |= {"none": fit(X, y, regularizer=None), "default": fit(X, y)}
    # hilbert_norm's strength sets the outputs' size. Log-det holds the norms near 1, so there
    # `scale` does that, and a fair comparison has to try it.
    scales = [{"scale": factor * found["default"].scale_, "strength": 0.02} for factor in FACTORS]
    found["logdet, scale"] = found["logdet"] if paper_loss else tune(scales)
    return {name: found[name].transform if name in found else np.asarray for name in METHODS}


def cells(values):
    """Return the cells under HEADINGS for values of shape (seeds, METHODS)."""
    gain = values[:, METHODS.index("logdet")] - values[:, METHODS.index("hilbert_norm")]
    return [*map(spread, values.T), spread(gain)]
