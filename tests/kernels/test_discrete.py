import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics.pairwise import cosine_similarity

from numkern.kernels import Spectrum, Tanimoto
from tests.oracles import min_max_ratios

FORMS = [np.asarray, np.uint8, np.float32, np.asfortranarray, sparse.csr_array, sparse.csr_matrix]


@pytest.mark.parametrize("width", [1, 64, 167, 20_000])
@pytest.mark.parametrize("form", FORMS)
def test_tanimoto_on_bits_and_against_counts(rng, width, form):
    bits, other = rng.random((2, 9, width)) < 0.2
    bits[0] = other[1] = False
    counts = rng.poisson(0.5, (7, width))
    for X, Y in [(bits, other), (bits, counts), (counts, bits)]:
        assert_allclose(Tanimoto()(form(X), form(Y)), min_max_ratios(X, Y), atol=1e-15)


def test_tanimoto_reads_repeated_and_zero_sparse_entries():
    X = sparse.csr_array(([1.0, 1, 0, 1], [0, 0, 1, 0], [0, 3, 4]), (2, 2))
    assert_allclose(Tanimoto()(X), [[1, 0.5], [0.5, 1]])
    assert X.nnz == 4


@pytest.mark.parametrize("k", [1, 3, 5, 40])
@pytest.mark.parametrize("letters", ["ACGT", "aA\0é😀"])
def test_spectrum_is_the_cosine_of_counts(rng, k, letters):
    def strings(n):
        codes = (rng.integers(len(letters), size=rng.integers(60)) for _ in range(n))
        return ["".join(letters[code] for code in row) for row in codes]

    X, Y = strings(270), strings(530)
    X[:9] = Y[-9:]
    counter = CountVectorizer(analyzer=lambda s: [s[j : j + k] for j in range(len(s) - k + 1)])
    counts = counter.fit_transform(X + Y)
    assert_allclose(Spectrum(k)(X, Y), cosine_similarity(counts[:270], counts[270:]), atol=1e-14)
    assert_allclose(Spectrum(k)(X), cosine_similarity(counts[:270]), atol=1e-14)
    assert Spectrum(k).diag(X).tolist() == [len(s) >= k for s in X]


@pytest.mark.parametrize(
    "form", [tuple, np.array, pd.Series, pd.Categorical, lambda s: pd.DataFrame({"s": s})]
)
def test_strings_come_in_any_sequence(form):
    assert_allclose(Spectrum(2)(form(["abc", "abd"])), [[1, 0.5], [0.5, 1]])


def test_strings_without_any_kmer():
    assert not Spectrum(10**12)(["abc", ""], ["abc"]).any()
    assert not Spectrum(3)(["abc"], ["a"]).any()


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("ACGT", "sequence with one object for each row"),
        (iter(["ACGT"]), "sequence with one object for each row"),
        ([], "no rows"),
        (["ACGT", None], "None at row 1"),
        (pd.Series(["ACGT", None]), "None at row 1"),
        (["ACGT", b"ACGT"], "holds a bytes"),
        ([["A", "C"], ["G", "T"]], "holds a list"),
    ],
)
def test_what_is_no_sequence_of_strings(X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Spectrum()(X)
