"""Bounds on how far a loss on new data can exceed the loss on the training data."""

import math

from .._checks import check_integer, check_number
from ._angles import eigenvalue_bound


def rademacher_bound(
    n_pairs: int, n_functions: int, function_norm: float, kernel_norm: float
) -> float:
    """Return 8KB²B′²/√n, which bounds the Rademacher complexity of the learned distances.

    The class is u(x, x′) = Σ_j (f_j(x) − f_j(x′))² (Xie et al., Lemma 4). A fitted
    `KernelMetricLearner` belongs to it for the B read from its ``gram_``, but the bound is for a
    class chosen before seeing the data, and no fit enforces a B.

    Parameters
    ----------
    n_pairs : int
        n.
    n_functions : int
        K.
    function_norm : float
        B, which must bound the norm of every function.
    kernel_norm : float
        B′, which must bound √k(x, x) for every input.

    Returns
    -------
    float
    """
    n = check_integer("n_pairs", n_pairs)
    count = check_integer("n_functions", n_functions)
    size = check_number("function_norm", function_norm) * check_number("kernel_norm", kernel_norm)
    return 8 * count * size * size / math.sqrt(n)


def metric_generalization_bound(
    n_pairs: int,
    n_functions: int,
    coherence: float,
    function_norm: float,
    kernel_norm: float,
    delta: float,
) -> float:
    """Bound the expected pair loss minus its training mean, with probability 1 − `delta`.

    With J = 4B²B′²((K − 1)s + 1), the bound is

        32KB²B′² / ((1 + exp(−J))√n) + log(1 + exp J)·√(2 log(2/δ) / n).

    This is Theorem 1 of Xie et al., reconstructed from the proof in their supplement.

    Parameters
    ----------
    n_pairs : int
        n.
    n_functions : int
        K.
    coherence : float
        s, from 0 to 1, which must bound every absolute cosine.
    function_norm : float
        B, which must bound the norm of every function.
    kernel_norm : float
        B′, which must bound √k(x, x) for every input.
    delta : float
        δ, strictly between 0 and 1.

    Returns
    -------
    float
        For few pairs it exceeds log(1 + exp J), the largest loss there is, and so says nothing.

    Notes
    -----
    The hypotheses are the loss log(1 + exp(t·u)), independent pairs, and s and B fixed before
    seeing the data. **A default `KernelMetricLearner` meets none of them**: it scales u and learns
    a threshold, its pairs share rows and are mined, and its ``coherence_`` and norms come from the
    data. To meet them, call ``fit_pairs`` on independent pairs with ``scale=1, threshold=0`` and a
    kernel of fixed `gamma`, and check the result against the s and B that you chose.
    """
    complexity = rademacher_bound(n_pairs, n_functions, function_norm, kernel_norm)
    s = _check_coherence(coherence)
    reach = 2.0 * float(function_norm) * float(kernel_norm)
    J = reach * reach * eigenvalue_bound(int(n_functions), s)
    slope = 1 / (1 + math.exp(-J))
    largest_loss = J + math.log1p(math.exp(-J))
    confidence = math.sqrt(2 * (math.log(2) + _surprise(delta)) / n_pairs)
    return 4 * slope * complexity + largest_loss * confidence


def dictionary_generalization_bound(
    n_rows: int,
    n_functions: int,
    coherence: float,
    kernel_norm: float,
    delta: float,
    *,
    sparsity: int,
    dimension: float,
    cover_constant: float,
    holder_constant: float,
    holder_order: float = 1.0,
) -> float:
    """Bound the expected unsquared coding error minus its training mean, with probability 1 − δ.

    With μ = mγ²s, which must be less than 1, the bound is

        γ·(√(dK·log(√n·c^a·mγ²L / (1 − μ)) / (2an)) + √(log(1/δ) / (2n))) + √(4/n).

    This is Theorem 2 of Xie et al., reconstructed from their supplement, which derives it from
    Theorem 14 of Vainsencher, Mannor and Bruckstein (JMLR 2011).

    Parameters
    ----------
    n_rows : int
        n.
    n_functions : int
        K, the number of atoms.
    coherence : float
        s, from 0 to 1, which must bound every absolute cosine.
    kernel_norm : float
        γ. Every input, and so every atom, must have 1 ≤ √k(x, x) ≤ γ.
    delta : float
        δ, strictly between 0 and 1.
    sparsity : int
        m, the most atoms in one code, from 1 to K.
    dimension, cover_constant : float
        d and c. For every ε, at most (c/ε)^d balls of radius ε must cover the inputs.
    holder_constant, holder_order : float
        L and a ≤ 1, such that ‖φ(x) − φ(x′)‖ ≤ L‖x − x′‖^a. For exp(−g‖x − x′‖²), L = √(2g) and
        a = 1.

    Returns
    -------
    float

    Notes
    -----
    The other hypotheses are independent rows, a non-negative kernel, s fixed before seeing the
    data, atoms φ(d) for inputs d, and each row's best m-sparse code. **A fitted
    `KernelDictionaryLearner` does not meet them**: its atoms are free functions, and its codes
    come from a lasso.
    """
    n = check_integer("n_rows", n_rows)
    count = check_integer("n_functions", n_functions)
    m = check_integer("sparsity", sparsity)
    gamma = check_number("kernel_norm", kernel_norm)
    d = check_number("dimension", dimension)
    c = check_number("cover_constant", cover_constant)
    L = check_number("holder_constant", holder_constant)
    a = check_number("holder_order", holder_order, most=1)
    if m > count:
        raise ValueError(f"sparsity must be at most n_functions={count}, got {m}.")
    if gamma < 1:
        raise ValueError(f"kernel_norm must be at least 1, got {gamma:g}; scale the kernel up.")
    overlap = m * _check_coherence(coherence) * gamma * gamma
    if overlap >= 1:
        raise ValueError(
            f"The bound needs sparsity·kernel_norm²·coherence < 1, but that is {overlap:g}."
        )
    resolution = math.sqrt(n) * c**a * m * gamma * gamma * L / (1 - overlap)
    if resolution < 1:
        raise ValueError(
            "cover_constant and holder_constant are too small: they give a cover of less than one "
            "ball. Any larger values are valid too."
        )
    capacity = math.sqrt(d * count * math.log(resolution) / (2 * a * n))
    return gamma * (capacity + math.sqrt(_surprise(delta) / (2 * n))) + math.sqrt(4 / n)


def _check_coherence(coherence: float) -> float:
    return check_number("coherence", coherence, zero=True, most=1)


def _surprise(delta: float) -> float:
    """Return log(1/δ)."""
    if check_number("delta", delta) >= 1:
        raise ValueError(f"delta must be a probability of less than 1, got {delta!r}.")
    return -math.log(delta)
