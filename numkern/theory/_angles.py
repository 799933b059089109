"""What the Gram matrix of some functions says about them."""

from typing import Any

import numpy as np

from .. import _cosines
from .._checks import check_integer, check_number, check_square
from .._definite import check_semidefinite
from .._typing import Array


def cosines(gram: Any) -> Array:
    """Return the cosine of the angle between each two functions.

    Parameters
    ----------
    gram : array of shape (K, K)
        G, symmetric and positive semi-definite, as is every fitted model's ``gram_``.

    Returns
    -------
    ndarray of shape (K, K)
        G_ij / √(G_ii G_jj). A function of zero norm counts as orthogonal to all others.
    """
    return _cosines.cosines(_check_gram(gram))


def coherence(gram: Any) -> float:
    """Return s, the largest absolute cosine between two different functions.

    Parameters
    ----------
    gram : array of shape (K, K)
        Symmetric and positive semi-definite, as is every fitted model's ``gram_``.

    Returns
    -------
    float
        From 0, for orthogonal functions or a single one, to 1. A model's ``coherence_`` is this.
    """
    return _cosines.coherence(_check_gram(gram))


def babel(gram: Any, m: int) -> float:
    """Return the Babel function μ_m: the largest sum of |G_ij| over m functions j other than i.

    It is at most m·B²·s, where B is the largest norm and s the coherence (Xie et al., Eq. 45).

    Parameters
    ----------
    gram : array of shape (K, K)
        G, symmetric and positive semi-definite, as is every fitted model's ``gram_``. It is used
        as given: pass ``cosines(gram)`` for the Babel function of the normalised functions.
    m : int
        From 0 to K − 1.

    Returns
    -------
    float
    """
    overlaps = np.abs(_check_gram(gram))
    if check_integer("m", m, 0) >= len(overlaps):
        raise ValueError(f"m must be less than the number of functions, {len(overlaps)}; got {m}.")
    np.fill_diagonal(overlaps, 0)
    return float(np.sort(overlaps)[:, ::-1][:, :m].sum(axis=1).max())


def operator_norm_bound(gram: Any) -> float:
    """Return B²((K − 1)s + 1), which bounds the squared operator norm λmax(G).

    B is the largest norm and s the coherence (Xie et al., Eq. 40). The bound is reached at equal
    norms and equal positive cosines.

    Parameters
    ----------
    gram : array of shape (K, K)
        G, symmetric and positive semi-definite, as is every fitted model's ``gram_``.

    Returns
    -------
    float
    """
    G = _check_gram(gram)
    return float(G.diagonal().max()) * eigenvalue_bound(len(G), _cosines.coherence(G))


def distance_bound(gram: Any, kernel_norm: float) -> float:
    """Return J = 4B²B′²((K − 1)s + 1), which bounds Σ_j (f_j(x) − f_j(x′))².

    B is the largest norm and s the coherence (Xie et al., Lemma 5). A fitted `KernelMetricLearner`
    meets the hypotheses: J bounds the squared distance between any two rows of its ``transform``.

    Parameters
    ----------
    gram : array of shape (K, K)
        Symmetric and positive semi-definite.
    kernel_norm : float
        B′, which must bound √k(x, x) for both rows. It is 1 for the RBF, Laplacian and χ² kernels.

    Returns
    -------
    float
    """
    diameter = 2 * check_number("kernel_norm", kernel_norm)
    return diameter * diameter * operator_norm_bound(gram)


def safe_logdet_step(gram: Any) -> float:
    """Return a step η up to which descent on the log-det divergence lowers the coherence s.

    The step is W ← W − η·2W(I − G⁻¹), and η = s / (2s + max |G⁻¹_ij|) over i ≠ j. This is Lemma 1
    of Xie et al. with its sign corrected and its step made explicit. It speaks of the largest
    cosine only, and of the regulariser alone: a fit also follows a loss, so its coherence need not
    fall at each iteration.

    Parameters
    ----------
    gram : array of shape (K, K)
        G = WᵀW, symmetric and positive definite, as is ``gram_`` under ``regularizer="logdet"``.

    Returns
    -------
    float
        In (0, ½]. It is ½ for orthogonal functions, which every such step leaves orthogonal.
    """
    G = _check_gram(gram)
    C = _cosines.cosines(G)
    lengths = np.sqrt(G.diagonal().clip(0))
    if not lengths.all() or np.linalg.eigvalsh(C)[0] <= 4 * len(G) * np.finfo(np.float64).eps:
        raise ValueError(
            "gram must be positive definite: the log-det divergence has no gradient at functions "
            "that depend on each other."
        )
    # Inverting the cosines keeps unequal norms out of the condition number.
    inverse = np.abs(np.linalg.inv(C)) / lengths / lengths[:, None]
    np.fill_diagonal(inverse, 0)
    s = _cosines.coherence(G)
    return float(s / (2 * s + inverse.max())) if s else 0.5


def eigenvalue_bound(count: int, coherence: float) -> float:
    """Return the largest eigenvalue that a matrix of cosines can have."""
    return (count - 1) * coherence + 1


def _check_gram(gram: Any) -> Array:
    G = check_square("gram", gram)
    # At unit norms, so that a long function cannot hide a fault among the short ones.
    sizes = np.abs(G.diagonal())
    lengths = np.sqrt(np.where(sizes > 0, sizes, sizes.max() or 1))
    check_semidefinite("gram, scaled to unit norms,", G / lengths / lengths[:, None])
    return G / 2 + G.T / 2
