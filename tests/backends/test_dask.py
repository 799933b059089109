"""On a real cluster of two processes, on loopback."""

import os
import signal
from contextlib import nullcontext

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import normalize

from numkern import (
    EnclosingBall,
    KernelDictionaryLearner,
    KernelMetricLearner,
    RadiusMarginClassifier,
)
from numkern._history import History
from numkern._parallel import cluster_memory
from numkern._table._dask import _DaskPoints
from numkern.kernels import RBF, Linear, Spectrum, kernel_bank
from tests.auto.problems import classifier, frame, patients, regressor, surface
from tests.helpers import fitted, output, sequences
from tests.marks import each

LEARNERS = [
    KernelMetricLearner(8, n_basis=100, random_state=0),
    KernelDictionaryLearner(16, n_basis=100, random_state=0),
]


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": "2GB"}
    # By default the cluster gives up for good on a worker that is not back 15 s after its death,
    # which a busy machine cannot promise.
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as c,
    ):
        yield c


@pytest.fixture
def data(monkeypatch):
    """Three groups of rows sorted by class, so that most blocks hold one; and test rows."""
    monkeypatch.setattr("numkern._parallel._shards.GROUP_ROWS", 2048)
    X, y = make_classification(6200, 10, n_informative=6, n_classes=4, random_state=0)
    order = np.argsort(y[:4200], kind="stable")
    return X[order], y[order], (X[4200:], y[4200:])


def lazy(X, y):
    return da.from_array(X, chunks=(620, 6)), da.from_array(y, chunks=1000)


def kill_the_busiest(client):
    """Kill the worker that holds the most results, and return its process id."""
    held = client.has_what()
    worker = max(held, key=lambda address: len(held[address]))
    pid = client.run(os.getpid, workers=[worker])[worker]
    os.kill(pid, signal.SIGKILL)
    return pid


def living(client):
    return client.run(os.getpid, on_error="ignore").values()


@each(LEARNERS)
def test_it_matches_the_local_fit_without_gathering_rows(client, data, model, monkeypatch):
    (X, y, test), fetched, compute = data, [], da.Array.compute

    def spy(array, **options):
        fetched.append(len(array) if array.ndim == 2 else 0)
        return compute(array, **options)

    monkeypatch.setattr(da.Array, "compute", spy)
    model = clone(model).set_params(kernel=RBF(0.03))  # an automatic width is sampled differently
    remote, local = clone(model).fit(*lazy(X, y)), clone(model).fit(X, y)
    assert 0 < sum(fetched) < 600
    assert abs(remote.score(*test) - local.score(*test)) < 0.015


@each(LEARNERS)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_fit_survives_the_loss_of_a_worker(client, data, model, monkeypatch):
    (X, y, _), record, killed = data, History.record, []
    # Few enough features for float64: a new worker's compiled code may round differently.
    model = clone(model).set_params(n_basis=60, max_iter=12)
    client.wait_for_workers(2, timeout=120)
    expected = clone(model).fit(*lazy(X, y))

    def record_then_kill(history, **figures):
        record(history, **figures)
        if len(history) == 4 and not killed:
            killed.append(kill_the_busiest(client))

    monkeypatch.setattr(History, "record", record_then_kill)
    assert_allclose(clone(model).fit(*lazy(X, y)).gram_, expected.gram_, atol=1e-9)
    assert killed[0] not in living(client)


@pytest.mark.parametrize(
    "model", [*LEARNERS, RadiusMarginClassifier(kernel_bank(), C=10), EnclosingBall(RBF("median"))]
)
def test_methods_map_lazily_over_blocks(client, wine, model):
    X, y = wine[0].astype(np.float32), np.array(["a", "bb", "ccc"])[wine[1]]
    model = clone(model).fit(X, y)
    names = ["transform", "reconstruction_error", "predict", "decision_function", "score_samples"]
    for method in (getattr(model, name) for name in names if hasattr(model, name)):
        result, expected = method(da.from_array(X, chunks=(50, 5))), method(X)
        assert isinstance(result, da.Array)
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        same = assert_array_equal if expected.dtype.kind == "U" else assert_allclose
        same(result.compute(), expected, **({} if expected.dtype.kind == "U" else {"atol": 1e-6}))
        with pytest.raises(ValueError, match="features"):
            method(da.zeros((9, 2)))


@each([*LEARNERS, RadiusMarginClassifier(kernel_bank(), C=10), EnclosingBall(RBF("median"))])
def test_prediction_evaluates_no_made_up_row(small, model):
    def cosine(A, B):
        assert A.any(axis=1).all()
        return normalize(A) @ normalize(B).T

    X = (10 * small[0]).astype(int)
    model = fitted(model, X / 100, small[1], kernel=cosine)  # as integers, these rows are zeros
    result = output(model, da.from_array(X, chunks=25))
    assert_allclose(result.compute(scheduler="sync"), output(model, X), atol=1e-9)


@each(LEARNERS)
@pytest.mark.parametrize("frames", ["pandas", "polars"])
def test_set_output_leaves_a_dask_array_lazy(wine, model, frames):
    X, y = wine
    blocks = da.from_array(X, chunks=(100, -1))
    model = clone(model).set_output(transform=frames)
    with dask.config.set(scheduler="synchronous"):
        results = [model.fit_transform(blocks, y), model.transform(blocks)]
        expected = model.transform(X)
        assert type(expected).__module__.startswith(frames)
        for result in results:
            assert isinstance(result, da.Array)
            assert_allclose(result.compute(), np.asarray(expected), atol=1e-9)


def test_strings_and_dates_are_predicted_lazily():
    strings, y = sequences(40)
    dates = np.array([[f"2020-01-{1 + k % 28:02}"] for k in range(40)], object)
    on_strings = RadiusMarginClassifier(Spectrum(), C=10)
    for model, X in [(on_strings, np.array(strings, object)), (classifier(), dates)]:
        result = model.fit(X, y).predict(da.from_array(X, chunks=15))
        assert_array_equal(result.compute(scheduler="sync"), model.predict(X))


def test_a_far_row_is_found_in_any_block(client, data):
    X = data[0][::4].copy()
    X[777, 3] = 1e8
    with pytest.warns(UserWarning, match="Row 777 of X"):
        KernelDictionaryLearner(2, kernel=Linear(), n_basis=9, tol=1).fit(da.from_array(X, 400))


def test_a_grid_search_through_joblib(client, wine):
    search = GridSearchCV(
        RadiusMarginClassifier(kernel_bank(), C=10), {"C": [0.1, 10]}, cv=2, n_jobs=2
    )
    with joblib.parallel_config("dask"):
        scores = search.fit(*wine).cv_results_["mean_test_score"]
    assert_array_equal(
        scores, search.set_params(n_jobs=1).fit(*wine).cv_results_["mean_test_score"]
    )


@each(LEARNERS)
def test_unknown_chunks_and_bad_blocks(client, data, model):
    X, y = data[0][::3].copy(), data[1][::3]
    rows = da.from_array(X, chunks=500)
    assert clone(model).fit(rows[rows[:, 0] < 0], y[X[:, 0] < 0]).n_samples_seen_ == sum(
        X[:, 0] < 0
    )
    with pytest.raises(ValueError, match="basis='exact'"):
        clone(model).set_params(basis="exact").fit(rows, y)
    X[-1, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        clone(model).fit(da.from_array(X, chunks=500), y)


@pytest.mark.parametrize("cell_size", ["auto", 150])
def test_an_auto_fit_on_a_frame_is_the_local_one(client, cell_size, rng):
    table, y = frame(500)
    table = table.astype({"town": "category"})
    weights = rng.integers(3, size=500) * (np.arange(500) > 150)  # the first partition has none
    rows = dd.from_pandas(table, npartitions=4)
    local = regressor(cell_size).fit(table, y, weights)
    remote = regressor(cell_size).fit(rows, da.from_array(y, 99), da.from_array(weights, 77))
    assert_allclose(remote.predict(table), local.predict(table), atol=1e-6)
    assert_array_equal(remote.feature_names_in_, table.columns)

    assert_allclose(remote.score(rows, da.from_array(y, 99)), remote.score(table, y))
    intervals = remote.predict_interval(rows[rows.garden], 0.5)
    assert isinstance(intervals, da.Array)
    assert_allclose(intervals.compute(), remote.predict_interval(table[table.garden], 0.5))
    with pytest.raises(ValueError, match="garden"):
        remote.predict(rows.drop(columns="garden"))


def test_groups_quantiles_and_deviations_on_a_frame(client):
    X, y, patient = patients(40, 0)
    rows = dd.from_pandas(X.assign(patient=patient), npartitions=3)
    local = regressor(150).fit(X, y, groups=patient)
    remote = regressor(150).fit(rows[list(X)], y, groups=rows.patient)
    quantiles = remote.predict_quantiles(rows[list(X)], [0.1, 0.5, 0.8])
    assert_allclose(quantiles.compute(), local.predict_quantiles(X, [0.1, 0.5, 0.8]), atol=1e-5)
    both = dask.compute(*remote.predict(rows[list(X)], return_std=True))
    assert_allclose(both, local.predict(X, return_std=True), atol=1e-5)


@each([*LEARNERS, classifier(150)])
def test_a_persisted_array_is_fitted_like_a_lazy_one(client, data, model):
    X, y = data[0][::7], data[1][::7]
    parts = [da.from_delayed(dask.delayed(P), P.shape, P.dtype) for P in np.split(X, 3)]
    rows = da.concatenate([part + 0 for part in parts])
    expected = output(clone(model).fit(rows, y), X)
    rows = rows.persist()
    assert_allclose(output(clone(model).fit(rows, y), rows).compute(), expected, atol=1e-4)


def test_persisted_rows_that_are_already_in_their_groups_are_dealt(client, rng):
    X, groups = rng.normal(size=(30, 4)), np.split(np.arange(30), 3)
    parts = [da.from_delayed(dask.delayed(np.copy)(X[g]), (10, 4), float) for g in groups]
    points = _DaskPoints(da.concatenate(parts).persist(), 10, nullcontext)
    dealt = points.map_groups(lambda batch, own, backend: batch, groups, [None] * 3, 1)
    assert_array_equal(np.concatenate(list(dealt)), X)


def test_a_persisted_frame_is_fitted_like_a_lazy_one(client):
    table, y = frame(300)
    table = table.astype({"town": "category"})
    rows = dd.from_pandas(table, npartitions=3)
    expected = regressor(100).fit(rows, y).predict(table)
    rows = rows.persist()
    assert_allclose(regressor(100).fit(rows, y).predict(rows).compute(), expected, atol=1e-4)


def test_cells_run_on_workers_and_survive_the_loss_of_one(client, data, monkeypatch):
    (X, y, test), track, killed = data, History.track, []
    client.wait_for_workers(2, timeout=120)
    local = classifier(300).fit(X, y)

    def kill_then_track(history, cells, count):
        yield next(cells)
        killed.append(kill_the_busiest(client))
        yield from track(history, cells, count - 1)

    monkeypatch.setattr(History, "track", kill_then_track)
    monkeypatch.setattr(
        "numkern._auto._members._cells._member.kernel_ridges", None
    )  # but not on the workers
    remote = classifier(300).fit(*lazy(X, y))
    assert killed[0] not in living(client)
    assert_allclose(remote.predict_proba(test[0]), local.predict_proba(test[0]), atol=1e-6)
    assert_array_equal(remote.predict(da.from_array(test[0], 500)), remote.predict(test[0]))


def test_planning_passes_over_a_worker_that_has_just_died(client):
    client.wait_for_workers(2, timeout=120)
    kill_the_busiest(client)
    assert cluster_memory() == [2 * 10**9]


def test_a_fit_on_dask_reads_pandas_alike(rng):
    """Dask turns bools with gaps into text, and sends the kernel's features to its tasks."""
    flags = pd.Series([True, False, True, False, None] * 40, dtype=object)
    strings, labels = sequences(200)
    table = pd.DataFrame({"x": rng.normal(size=200), "flag": flags, "text": strings})
    y = np.array([1.0, -1, 1, -1, 0] * 40) + labels
    model = regressor(100, kernels={"text": Spectrum(2)})
    with dask.config.set(scheduler="threads"):
        rows = dd.from_pandas(table, 3)
        remote = clone(model).fit(rows, y)
        assert_allclose(remote.predict(rows).compute(), remote.predict(table), atol=1e-5)
    assert_allclose(remote.predict(table), model.fit(table, y).predict(table), atol=1e-3)


def test_an_auto_fit_needs_no_cluster_and_names_a_bad_column():
    X, Y = surface(300)[0], np.column_stack([surface(300)[1]] * 2)
    rows = da.from_array(X, chunks=(70, 3))
    with dask.config.set(scheduler="threads"):
        model = regressor(100).fit(rows[rows[:, 0] < 1], Y[X[:, 0] < 1])
        assert_allclose(model.predict_interval(rows).compute(), model.predict_interval(X))
        assert model.score(X[X[:, 0] < 1], Y[X[:, 0] < 1]) > 0.97
        X[-1, 2] = np.inf
        with pytest.raises(ValueError, match="Column 2 of X contains infinity"):
            model.fit(da.from_array(X, chunks=70), Y)
