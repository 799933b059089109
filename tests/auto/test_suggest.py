"""Choosing the next experiments."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.exceptions import NotFittedError

import numkern
from numkern import suggest
from tests.auto.problems import both_fits, classifier, regressor, surface

LINE = np.linspace(0, 1, 2001)[:, None]


def hill(X):
    return -((X[:, 0] - 0.7) ** 2)


@pytest.fixture(scope="module")
def on_a_hill():
    X = LINE[[0, 300, 700, 1000, 1150, 1750, 2000]]
    return regressor().fit(X, hill(X))


def test_it_goes_for_the_top_or_the_bottom(on_a_hill):
    assert LINE[suggest(on_a_hill, LINE, random_state=0)].item() == pytest.approx(0.7, abs=0.05)
    assert LINE[suggest(on_a_hill, LINE[100:], goal="min", random_state=0)].item() < 0.05


@pytest.mark.parametrize("goal", ["max", "learn"])
def test_a_batch_has_no_near_copies_of_itself_or_of_pending_rows(on_a_hill, goal):
    candidates = LINE.repeat(3, axis=0)
    first = candidates[suggest(on_a_hill, candidates, 4, goal=goal, random_state=0)]
    second = suggest(on_a_hill, candidates, 4, goal=goal, pending=first, random_state=0)
    assert pdist(np.vstack([first, candidates[second]])).min() >= 0.02


@pytest.mark.parametrize("goal", ["max", "learn"])
def test_all_candidates_can_be_had_and_a_seed_repeats(on_a_hill, goal):
    assert sorted(suggest(on_a_hill, LINE[:30], 30, goal=goal, pending=LINE[:0])) == [*range(30)]
    assert_array_equal(*(suggest(on_a_hill, LINE, 5, goal=goal, random_state=1) for _ in "12"))


def test_a_campaign_on_mixed_columns_beats_chance():
    effects = dict(zip("abcdefgh", [0, 1, -1, 0.5, 2, -0.5, 0, 1], strict=True))
    rows = itertools.product(effects, np.linspace(20, 120, 21), ["dry", "wet"])
    pool = pd.DataFrame(rows, columns=["ligand", "heat", "air"]).rename_axis("id").reset_index()
    y = (pool.ligand.map(effects) - ((pool.heat - 90) / 30) ** 2 + (pool.air == "dry")).to_numpy()
    gaps = []
    for seed in range(3):
        done = np.random.default_rng(seed).permutation(len(y))[:2]
        for _ in range(6):
            left = np.setdiff1d(np.arange(len(y)), done)
            model = regressor().fit(pool.iloc[done], y[done])
            done = np.append(done, left[suggest(model, pool.iloc[left], 4, random_state=seed)])
        gaps.append(y.max() - y[done].max())
    assert max(gaps) < 0.15  # which 5 of the 336 rows reach, and so a third of random campaigns


@pytest.mark.parametrize("goal", ["max", "learn"])
@pytest.mark.parametrize("y", [[1.0, 2.0], [3.0, 3.0]])
def test_two_rows_are_enough_and_the_batch_tries_what_they_lack(y, goal):
    pool = pd.DataFrame(itertools.product("abcdef", np.arange(50.0)), columns=["solvent", "dose"])
    model = regressor().fit(pool.iloc[[10, 20]], y)
    batch = pool.iloc[suggest(model, pool, 6, goal=goal, random_state=0)]
    assert batch.solvent.nunique() >= 3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("levels", "repeats"), [(5, 1), (12, 4)])
def test_the_best_level_so_far_is_remembered(levels, repeats, rng):
    names = np.array([f"ligand {letter}" for letter in "abcdefghijklmnopqrstuvwxyz"])[:, None]
    level = np.arange(levels).repeat(repeats)
    model = regressor().fit(names[level], level + rng.normal(size=len(level)) / 9)
    assert suggest(model, names[:levels], random_state=0) == levels - 1
    assert len(suggest(model, names, 3)) == 3


@both_fits
def test_learning_goes_where_rows_are_scarce(cell_size):
    X, y = surface(400, columns=2)
    model = regressor(cell_size).fit(X[X[:, 0] < 1], y[X[:, 0] < 1])
    candidates = surface(2000, seed=1, columns=2)[0]
    batch = candidates[suggest(model, candidates, 3, goal="learn", random_state=0)]
    assert batch[:, 0].min() > 1.3
    assert pdist(batch).min() > 0.3


def test_several_goals_spread_along_the_front(rng):
    X, candidates = rng.uniform(-1, 2, (40, 2)), rng.uniform(-1, 2, (3000, 2))
    distances = cdist(X, [[0, 0], [1, 0]], "sqeuclidean")
    model = regressor().fit(X, distances * [1, -100])
    batch = candidates[suggest(model, candidates, 6, goal=["min", "max"], random_state=0)]
    assert np.abs(batch[:, 1]).max() < 0.3
    assert -0.2 < batch[:, 0].min() < 0.35 < 0.65 < batch[:, 0].max() < 1.2


def test_many_candidates_stay_within_the_limit(tmp_path):
    numkern.save(regressor(memory_limit="30MB").fit(*surface(30)), tmp_path / "model")
    model, candidates = numkern.load(tmp_path / "model"), surface(150_000, seed=1)[0]
    suggest(model, candidates[:9])
    tracemalloc.start()
    try:
        batch = suggest(model, candidates, 4, random_state=0)
        assert tracemalloc.get_traced_memory()[1] <= 30e6
    finally:
        tracemalloc.stop()
    assert model.predict(candidates[batch[:1]]) > np.quantile(model.predict(candidates[:999]), 0.95)
    with pytest.raises(ValueError, match="A batch of 5000 needs"):
        suggest(model, candidates, 5000)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 4}, "only 3 candidates"),
        ({"n": 0}, "n must be"),
        ({"goal": "best"}, "goal must be"),
        ({"goal": ["max", "min"]}, "each of the 1 target"),
        ({"goal": ["learn"]}, "goal must be"),
        ({"pending": [[1, 2]]}, "2 features"),
    ],
)
def test_bad_arguments_are_refused(on_a_hill, arguments, message):
    with pytest.raises(ValueError, match=message):
        suggest(on_a_hill, LINE[:3], **arguments)


def test_it_needs_a_fitted_regressor():
    with pytest.raises(NotFittedError):
        suggest(regressor(), LINE)
    with pytest.raises(TypeError, match="needs an AutoKernelRegressor"):
        suggest(classifier().fit(LINE[:4], [0, 1, 0, 1]), LINE)
