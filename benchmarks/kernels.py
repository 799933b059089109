"""The kernels of fingerprints and of strings, beside the usual ways to compute them."""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from numkern.kernels import Spectrum, Tanimoto

from .report import check, row, table, timed

DNA, PROTEIN = "ACGT", "ACDEFGHIKLMNPQRSTVWY"


def compare(cells, ours, theirs):
    """Time both, print a row, and check that they agree."""
    K, fast = timed(ours, 5)
    expected, slow = timed(theirs, 1 if K.size > 1e7 else 3, warm=False)
    row(*cells, f"{fast:.3f} s", f"{slow:.2f} s", f"{slow / fast:.1f}×")
    check(np.abs(K - expected).max() < 1e-12, "the values differ from the peer's")


def tanimoto(data):
    """The whole matrix of 2000 random fingerprints, against `1 - cdist(X, X, "jaccard")`."""
    table("bits", "set", "type", "numkern", "SciPy", "ratio")
    rng = np.random.default_rng(0)
    for width, share, dtype in [(167, 0.3, bool), (2048, 0.03, bool), (2048, 0.3, float)]:
        X = (rng.random((2000, width)) < share).astype(dtype)
        bits = X.astype(bool)  # SciPy's fastest input
        cells = width, f"{share:.0%}", dtype.__name__
        compare(cells, partial(Tanimoto(), X), lambda b=bits: 1 - cdist(b, b, "jaccard"))


def counted(strings, k):
    counter = CountVectorizer(analyzer="char", ngram_range=(k, k), lowercase=False)
    counts = normalize(counter.fit_transform(strings))
    return (counts @ counts.T).toarray()


def spectrum(data):
    """The whole matrix of random strings, against `CountVectorizer` and a sparse product."""
    table("strings", "letters", "length", "k", "numkern", "scikit-learn", "ratio")
    rng = np.random.default_rng(0)
    for n, letters, length, k in [
        (2000, DNA, 60, 3),
        (2000, DNA, 60, 6),
        (2000, DNA, 300, 12),
        (2000, PROTEIN, 300, 3),
        (8000, DNA, 100, 8),
        (8000, PROTEIN, 300, 5),
    ]:
        strings = ["".join(codes) for codes in rng.choice(list(letters), (n, length))]
        cells = n, len(letters), length, k
        compare(cells, partial(Spectrum(k), strings), partial(counted, strings, k))
