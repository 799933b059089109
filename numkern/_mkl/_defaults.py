"""The kernels for a table that comes without any, and how much each of its features counts."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from .._inputs import squared_lengths
from .._typing import Array
from ..kernels import RBF, Kernel, Laplacian, Linear, kernel_bank

#: Rows from which the features' factors are learned.
RELEVANCE_ROWS = 500

_RIDGE = 0.1
_FLOOR = 0.02  # of the mean relevance, so that no feature is lost to a rough fit
_POWER = 0.35  # of the relevance; ½ would trust that fit in full
_STEPS = 16  # between factors of two. They are rounded, so that a fit does not follow last digits.


def kernel_lists() -> dict[str, list[Kernel]]:
    """Return the lists among which held-out rows choose, with the usual winner first.

    A rough kernel can learn noise by heart, which the objective rewards as a wide margin. So where
    the truth is smooth, the model is better if that kernel is not in the list.
    """
    smooth = [RBF("median", 2, name="rbf(width=2)"), Linear(name="linear")]
    rough = [RBF("median", name="rbf(width=1)"), Laplacian(name="laplacian")]
    return {"rough": rough, "smooth": smooth}


def all_kernels() -> list[Kernel]:
    """Return the list for a fit that holds nothing out."""
    lists = kernel_lists()
    return lists["smooth"] + lists["rough"]


def default_kernels_named(names: list[str]) -> list[Kernel]:
    """Return the list of a model that was given none. In formats 1 and 2 that was the bank."""
    known = {kernel.name: kernel for kernel in (*kernel_bank(), *all_kernels())}
    return [known[name] for name in names if name in known]


def feature_factors(X: Array, Y: Array, weights: Array) -> Array:
    """Return a factor for each feature, under which their total variance is about 1.

    A feature's relevance is how much a quick kernel ridge fit of the targets Y changes along it.
    """
    shares = weights / weights.sum()
    X = X - shares @ X
    variances = shares @ X**2
    if not variances.sum() > 0:
        return np.ones(X.shape[1], np.float32)
    # Single precision is enough, and twice as fast.
    X = X.astype(np.float32)
    lengths = squared_lengths(X)
    K = np.exp((X @ X.T - (lengths[:, None] + lengths) / 2) / np.float32(variances.sum()))
    noisy = K.copy()
    noisy.flat[:: len(K) + 1] += _RIDGE * (np.median(weights) / weights).clip(0.1, 1e6)
    coefficients = cho_solve(cho_factor(noisy), (Y - shares @ Y).astype(np.float32))
    relevance = np.zeros(X.shape[1])
    for a in coefficients.T:
        relevance += shares @ (K @ (a[:, None] * X) - (K @ a)[:, None] * X) ** 2
    relevance *= variances
    factors = (relevance / (relevance.mean() or 1) + _FLOOR) ** _POWER
    factors /= np.sqrt(factors**2 @ variances)
    return np.asarray(2 ** (np.round(_STEPS * np.log2(factors)) / _STEPS), np.float32)
