"""The rows of character n-grams, against scikit-learn's."""

from unicodedata import normalize

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import CountVectorizer

from numkern import AutoKernelRegressor
from numkern._table import Ngrams
from numkern._table._ngrams import LONGEST_TEXT


def ngrams_of(text):
    padded = f" {text} "
    return [padded[k : k + n] for n in range(1, 6) for k in range(len(padded) - n + 1)]


def test_inner_products_are_those_of_weighted_counts(rng):
    letters = np.array(list("abC (é語😀"))
    texts = ["", *("".join(rng.choice(letters, size)) for size in rng.integers(1, 90, 120))]
    known = texts[:80]
    counts = CountVectorizer(analyzer=ngrams_of, min_df=2).fit(known).transform(texts).toarray()
    rarity = np.sqrt(1 + np.log(80 / np.count_nonzero(counts[:80], axis=0)))
    expected = np.where(counts, 1 + np.log(counts.clip(1)), 0) * rarity

    rows = Ngrams.learn(known)(texts).toarray().astype(float)
    assert rows.shape == expected.shape
    assert_allclose(rows @ rows.T, expected @ expected.T, 1e-6)


def test_only_the_start_of_a_very_long_text_is_read():
    start = "ab" * (LONGEST_TEXT // 2)
    rows = Ngrams.learn(["abc", "cab"])([start, start + "c", start[:-1] + "c"]).toarray()
    assert_array_equal(rows[0], rows[1])
    assert (rows[0] != rows[2]).any()


def test_accents_are_read_alike_whether_or_not_they_are_stored_apart(rng):
    words = ["café", "crème", "brûlée", "thé", "pain", "noix", "rôti"]
    texts = [" ".join(rng.choice(words, 5)) for _ in range(80)]
    y = [text.count("thé") for text in texts]
    model = AutoKernelRegressor().fit([[text] for text in texts[:60]], y[:60])
    joined, apart = (
        model.predict([[normalize(form, text)] for text in texts[60:]]) for form in ("NFC", "NFD")
    )
    assert np.corrcoef(joined, y[60:])[0, 1] > 0.8
    assert_array_equal(joined, apart)
