"""The cells whose metric mixes the columns."""

import numpy as np
from numpy.testing import assert_array_equal

import numkern
from numkern._auto._members import Job
from numkern._auto._members._cells import SteeredCells
from numkern._auto._response import NumberResponse
from numkern._auto._sizes import MemoryPlan
from numkern._gp import Layout, TrainingSet
from numkern._history import History
from numkern._table import LocalPoints
from tests.auto.problems import classifier


def job_of(X, y, backend, groups=None):
    n = len(X)
    points = np.hstack([X, X], dtype=np.float32)
    Y = np.float32((y - y.mean()) / y.std())[:, None]
    data = TrainingSet(points, Layout(X.shape[1]), Y, np.ones(n), np.zeros((n, 1), "i1"), groups)
    plan = MemoryPlan(300, n, 10**7, 2, 10**7)
    rng = np.random.RandomState(0)
    local = LocalPoints(points, n, backend)
    return Job(data, local, np.arange(n), NumberResponse(), plan, rng, backend, History())


def test_a_fit_in_cells_finds_directions_as_an_exact_one_does(tmp_path, rng):
    X = rng.normal(size=(1700, 12))
    y = (X @ rng.normal(size=(12, 2))).prod(axis=1) > 0
    exact, cells = (classifier(size, n_jobs=1).fit(X[:700], y[:700]) for size in (700, 350))
    assert cells.score(X[700:], y[700:]) > exact.score(X[700:], y[700:]) - 0.02

    expected = cells.predict_proba(X)
    assert_array_equal(classifier(350, n_jobs=2).fit(X[:700], y[:700]).predict_proba(X), expected)
    numkern.save(cells, tmp_path / "model")
    assert_array_equal(numkern.load(tmp_path / "model").predict_proba(X), expected)


def test_they_are_fitted_only_where_mixing_the_columns_helps(backend, rng):
    X = rng.normal(size=(600, 8))
    noise = rng.normal(size=600)
    targets = [np.sin(X.sum(axis=1) / 2), np.sin(2 * X[:, 0]), 0]
    jobs = [job_of(X, y + noise / 5, backend) for y in targets]
    assert [SteeredCells().suits(job) for job in jobs] == [True, False, False]


def test_the_metric_flatters_no_held_out_group(backend, rng):
    groups = np.arange(600) // 3
    X = rng.normal(size=(600, 40))[groups] + rng.normal(size=(600, 40)) / 100
    job = job_of(X, rng.normal(size=600)[groups], backend, groups)
    member = SteeredCells()
    learned = member.learn(job, None)

    def error(kernels):
        return np.mean((member.condition(job, kernels).held_out[0] - job.data.Y) ** 2)

    assert error(learned._replace(without=[])) < 0.9
    assert error(learned) > 0.98
