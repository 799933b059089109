"""Free text, dirty categories and identifiers."""

import uuid

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import numkern
from numkern._auto._embedding import Embedding
from tests.auto.problems import both_fits, classifier, covers, regressor
from tests.auto.test_resources import least_limit

WORDS = np.array(
    ["superb", "dreadful", "the", "soup", "was", "waiter", "and", "rather", "our", "evening", "pie"]
)


def reviews(n, seed=0):
    """Return a table, and a target that two words and a number explain."""
    rng = np.random.default_rng(seed)
    words = [rng.choice(WORDS, size, replace=False) for size in rng.integers(4, 8, n)]
    table = pd.DataFrame({"review": list(map(" ".join, words)), "x": rng.normal(size=n)})
    effects = [2 * ("superb" in own) - 2 * ("dreadful" in own) for own in words]
    return table, (effects + table.x + 0.1 * rng.normal(size=n)).to_numpy()


@pytest.fixture(scope="module")
def fitted():
    table, y = reviews(120)
    return table, y, regressor().fit(table, y)


@both_fits
def test_wording_is_read(cell_size):
    model = regressor(cell_size).fit(*reviews(250))
    new = reviews(600, seed=1)
    assert model.score(*new) > 0.95
    assert 0.83 < covers(model, *new) < 0.97
    assert_allclose(model.feature_importances_, [2 / 3, 1 / 3], atol=0.12)


def test_text_alone_gives_classes():
    (table, y), (new, truth) = reviews(150), reviews(300, seed=1)
    model = classifier().fit(table[["review"]], y - table.x > 1)
    assert model.score(new[["review"]], truth - new.x > 1) > 0.95


def test_a_new_level_is_like_those_that_it_resembles(rng):
    posts = rng.choice(["Senior", "Junior"], 300), rng.choice(WORDS, 300), rng.choice(WORDS, 300)
    titles = pd.DataFrame({"title": list(map(" ".join, zip(*posts, strict=True)))})
    model = regressor().fit(titles, 4 * (posts[0] == "Senior") + 0.1 * rng.normal(size=300))
    new = pd.DataFrame({"title": ["Senior soup cook", "Junior soup cook"]})
    assert_allclose(model.predict(new), [4, 0], atol=0.8)


@pytest.mark.parametrize(
    "name",
    [
        lambda k, rng: f"customer {k}",
        lambda k, rng: f"{'AB'[k % 2]}-{k}",
        lambda k, rng: f"img_{k}.png",
        lambda k, rng: str(uuid.UUID(bytes=rng.bytes(16))),
    ],
    ids=["counted", "series", "files", "uuid"],
)
def test_identifiers_in_a_sorted_file_change_nothing(name, rng):
    table = pd.DataFrame({"x": rng.normal(size=60)})
    y = np.sort(rng.normal(size=60)) + table.x
    named = table.assign(key=[name(k, rng) for k in range(60)])
    with pytest.warns(UserWarning, match="'key' .* only names the rows"):
        model = regressor().fit(named, y)
    assert_array_equal(model.predict(named), regressor().fit(table, y).predict(table))


def test_text_that_says_nothing_does_little_harm():
    (table, _), (new, _) = reviews(120), reviews(300, seed=1)
    y = np.sin(2 * table.x) + 0.1 * np.random.default_rng(0).normal(size=120)
    assert regressor().fit(table, y).score(new, np.sin(2 * new.x)) > 0.95


def test_unfamiliar_text_is_less_sure(fitted):
    table, _, model = fitted
    odd = table[:20].assign(review="квас и щи")
    known, unknown = (model.predict(X, return_std=True)[1] for X in (table[:20], odd))
    assert (unknown > 3 * known).all()
    assert_allclose(model.sample_y(odd, 2000, random_state=0).std(axis=1), unknown, 0.1)


def test_gaps_and_numbers_in_place_of_text_give_sensible_results(fitted):
    table, y, model = fitted
    for cell in (None, np.nan, "", 12):
        assert np.abs(model.predict(table.assign(review=cell)) - y).mean() < y.std()


def test_frames_batches_and_order_change_nothing(fitted):
    table, y, model = fitted
    new = reviews(9, seed=1)[0]
    expected = model.predict(new)
    assert_array_equal(model.predict(pl.from_pandas(new)), expected)
    assert_allclose([model.predict(row)[0] for row in new.to_dict("records")], expected, atol=1e-6)
    assert_allclose(regressor().fit(table[::-1], y[::-1]).predict(new), expected, atol=1e-6)


@both_fits
def test_a_weight_is_a_number_of_repeats_also_on_dask(cell_size, rng):
    table, y = reviews(160)
    weights = rng.integers(4, size=160)
    repeated = np.arange(160).repeat(weights)
    copies = dd.from_pandas(table.iloc[repeated].reset_index(drop=True), npartitions=3)
    expected = regressor(cell_size).fit(table, y, weights).predict(table)
    assert_allclose(regressor(cell_size).fit(copies, y[repeated]).predict(table), expected, 0, 1e-6)


@pytest.mark.parametrize("rows", [200, 1500])
def test_the_smallest_accepted_limit_holds(rows, fitted):
    limit, peak = least_limit(regressor(), *reviews(rows))
    assert limit / 5 < peak <= limit


def test_a_saved_model_predicts_the_same(fitted, tmp_path):
    numkern.save(fitted[2], tmp_path / "model")
    new = reviews(20, seed=1)[0]
    loaded = numkern.load(tmp_path / "model")
    assert_array_equal(loaded.predict_interval(new), fitted[2].predict_interval(new))


@pytest.mark.parametrize(
    ("field", "damage"),
    [
        ("column", lambda _: 1),
        ("hashes", lambda hashes: hashes[::-1]),
        ("weights", lambda weights: weights[1:]),
        ("landmarks", lambda landmarks: landmarks[1:]),
        ("landmarks", lambda landmarks: landmarks.toarray()),
        ("coefficients", lambda coefficients: coefficients * np.nan),
        ("variance", lambda _: 0.0),
    ],
)
def test_a_damaged_state_is_refused(fitted, field, damage):
    point_map = fitted[2]._model.point_map
    saved = point_map.state()
    saved["features"][0][field] = damage(saved["features"][0][field])
    with pytest.raises(ValueError, match=field):
        type(point_map).restore(saved, point_map.encoding)


def test_features_give_the_kernel_and_the_last_what_the_landmarks_miss(rng):
    X = rng.random((40, 30)) * (rng.random((40, 30)) < 0.3)
    counts = rng.integers(1, 4, 30)
    products = X @ X.T
    squares = products.diagonal()
    K = 0.7 * products / (squares + squares[:, None] - products)
    K += 0.3 * products / np.sqrt(squares * squares[:, None])
    shares = np.r_[counts / counts.sum(), np.zeros(10)]
    K = (np.eye(40) - shares) @ K @ (np.eye(40) - shares).T
    K /= shares @ K.diagonal()

    rows = sparse.csr_array(X)
    features = Embedding.learn(rows[:30], counts, 100)(rows.__getitem__, 40)
    assert_allclose(features @ features[:30].T, K[:, :30], atol=1e-5)
    assert_array_equal(features[:30, -1], 0)
    assert_allclose((features**2).sum(axis=1), K.diagonal(), atol=2e-3)
