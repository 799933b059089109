"""The AutoKernel estimators on CUDA: their results, their batches, their traffic and memory."""

import gc
import re
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from numkern import AutoKernelClassifier, AutoKernelRegressor
from numkern._auto._members._trend._datafits import Multinomial, Squares
from numkern._auto._members._trend._fit import fit_trend
from numkern._auto._members._trend._function import Ramps
from numkern._gp import (
    NOWHERE,
    LeaveOneOut,
    Likelihood,
    batch_nearest,
    hinge_fit,
    kernel_ridge,
    kernel_ridges,
    spreads_from,
)
from numkern._gp._ridge import JITTER, factorize
from numkern.backends import get_backend, padded, to_host
from numkern.kernels import RBF
from tests.auto.problems import KERNEL, classifier, regressor, surface, training_set
from tests.cuda import strict_cupy, strict_memory
from tests.cuda.test_estimators import assert_same_outputs, both, compiled_only, data
from tests.marks import size

pytestmark = pytest.mark.usefixtures("cuda")


@pytest.fixture
def gpu(cuda):
    with get_backend("cuda", 1) as entered:
        yield entered


@pytest.fixture
def counted(pytestconfig, monkeypatch):
    """Shorten the searches, whose every step costs the same."""
    if pytestconfig.getoption("device") != "stand-in":
        pytest.skip("only the stand-in counts transfers and memory")
    monkeypatch.setattr("numkern._gp._search._EVALUATIONS", 2)


def assert_same_parts(ours, cpu, tolerance):
    for actual, expected in zip(ours, cpu, strict=True):
        assert_allclose(actual, expected, atol=tolerance * np.abs(expected).max(), rtol=0)


@compiled_only
@pytest.mark.parametrize("cell_size", ["auto", 150])
def test_classifier(cell_size):
    X, y = data(900, 3)
    ours, cpu = both(AutoKernelClassifier(cell_size=cell_size, random_state=0), X[:300], y[:300])
    assert np.abs(ours.predict_proba(X) - cpu.predict_proba(X)).mean() < 0.01
    assert_allclose(ours.feature_importances_, cpu.feature_importances_, atol=0.02)
    assert_same_outputs(ours, X, "predict_proba")


@pytest.mark.parametrize("cell_size", ["auto", size(4, 150)])
def test_regressor(cell_size, monkeypatch):
    monkeypatch.setattr("numkern._gp._search._EVALUATIONS", size(2, 20))
    monkeypatch.setattr("numkern._auto._members._cells._patches._PATCHES", size(1, 12))
    monkeypatch.setattr("numkern._auto._importances._MOST_PROBES", size(2, 512))
    X = data(size(6, 300))[0]
    y = X[:, 0] * X[:, 1] + X[:, 2] + np.random.default_rng(0).normal(size=len(X))
    ours, cpu = both(AutoKernelRegressor(cell_size=cell_size, random_state=0), X, y)
    assert_allclose(ours.history_["objective"][:2], cpu.history_["objective"][:2], 1e-3)
    assert np.abs(ours.predict(X) - cpu.predict(X)).mean() < 0.02 * y.std()
    assert_allclose(ours.feature_importances_, cpu.feature_importances_, atol=0.02)
    assert_same_outputs(ours, X[: size(2, 300)], "predict_interval")


@compiled_only
@pytest.mark.parametrize("cell_size", ["auto", 150])
def test_codes_twins_and_a_given_kernel(cell_size, rng):
    X, y = surface(100, noise=0.3)
    X[:, 2] = rng.integers(5, size=100)
    X = np.column_stack([np.tile(X, (3, 1)), np.arange(300) // 100])
    y = np.tile(y, 3) + X[:, 2] % 2
    model = regressor(cell_size, categorical_features=[2, 4], kernels={3: RBF()})
    ours, cpu = both(model, X, y)
    assert ours._model.ways.key is not None
    deviations = ours.predict(X[:4] + np.eye(5)[0], return_std=True)[1]
    draws = ours.sample_y(X[:4] + np.eye(5)[0], 2000, random_state=0)
    assert_allclose(draws.std(axis=1), deviations, 0.1)
    assert np.abs(ours.predict(X) - cpu.predict(X)).mean() < 0.02 * y.std()
    assert_same_outputs(ours, X + np.eye(5)[0] / 10, "predict_interval")


@pytest.mark.parametrize("grouped", [False, True])
def test_padding_changes_no_cell_of_a_batch(gpu, backend, rng, grouped):
    batch = [training_set(n, rng, grouped=grouped) for n in (3, size(5, 301), 1, size(4, 140))]
    # The linear term's product is rounded in float32, in a way that depends on its shape.
    stationary = replace(KERNEL, terms=KERNEL.terms[:2])
    for kernel, on, tolerance in [(stationary, gpu, 1e-10), (KERNEL, backend, 1e-4)]:
        for cell, fit in zip(batch, kernel_ridges(batch, kernel, gpu), strict=True):
            fits = fit, kernel_ridge(cell, kernel, on)
            assert_same_parts(*((f.coefficients, cell.Y - f.held_out) for f in fits), tolerance)


@pytest.mark.parametrize("skip", [0, 1])
def test_padding_is_nobodys_neighbour(gpu, rng, skip):
    cells = [rng.normal(size=(n, 9)) for n in (2, size(5, 301))]
    new = rng.normal(size=(2, size(2, 9), 9))
    for points in (*cells, new):
        points[..., 6] = 0
    nearest = batch_nearest(padded(cells, NOWHERE), KERNEL, skip, new, gpu)
    spreads = spreads_from(nearest, KERNEL, skip)
    smooth, ranked, _ = KERNEL.terms
    for points, visitors, actual in zip(cells, new, spreads, strict=True):
        gaps = np.abs(visitors[:, None] - points)[..., :6] * np.r_[smooth.scales, ranked.scales]
        K = 0.7 * np.exp(-(gaps[..., :3] ** 2).sum(2)) + 0.4 * np.exp(-gaps[..., 3:].sum(2))
        closeness = np.sort(K)[:, ::-1][:, skip : skip + 3].sum(axis=1) / 3
        assert_allclose(actual**2, 0.3 + 1.1 + 1.3e-4 - closeness)


def test_the_criteria_and_their_gradients(gpu, backend, rng):
    patches = [training_set(size(4, 201), rng) for _ in range(3)]
    expected = LeaveOneOut(patches, 3, backend)(KERNEL.terms, KERNEL.ridge)
    for at_once in (2, 3):
        assert_same_parts(
            LeaveOneOut(patches, at_once, gpu)(KERNEL.terms, KERNEL.ridge), expected, 1e-4
        )
    assert_same_parts(
        *(Likelihood(patches[0], on)(KERNEL.terms, KERNEL.ridge) for on in (gpu, backend)), 1e-4
    )


def test_the_hinge(gpu, backend, rng):
    labelled = training_set(size(16, 301), rng, classes=True)
    active = np.ones((2, *labelled.Y.shape), bool)
    fits = [
        hinge_fit(labelled, KERNEL.gram(labelled.points[None], on), KERNEL, own, on)
        for on, own in zip((gpu, backend), active, strict=True)
    ]
    assert_array_equal(*active)
    assert not active.all()
    assert_same_parts(*fits, 1e-4)


@pytest.mark.parametrize("classes", [False, True])
def test_the_trend(gpu, backend, rng, classes):
    sample = training_set(501, rng)
    ramps = Ramps.spread_over(sample.points[:, sample.layout.ranked], np.ones(3), 30)
    datafit = Squares(sample.Y, sample.mass)
    if classes:
        datafit = Multinomial(np.eye(2)[sample.Y.argmax(axis=1)], sample.mass, np.full(2, 0.5))
    fits = (fit_trend(ramps, sample, datafit, 2, on) for on in (gpu, backend))
    assert_same_parts(
        *((trend.coefficients, trend.effects, held_out) for trend, held_out in fits), 1e-6
    )


def test_only_a_cell_that_fails_gets_more_jitter(gpu):
    kernel = replace(KERNEL, ridge=0.0)
    jitter = JITTER * np.sqrt(4) * (1 + kernel.variance)
    K = np.ones((3, 4, 4), np.float32)
    K[1] -= 50 * jitter * np.eye(4)
    factor, noise = factorize(gpu.put(K).copy, kernel, np.ones((3, 4)), gpu)
    assert_allclose(noise, np.outer([1, 100, 1], np.full(4, jitter)))
    inverses = np.linalg.inv(K + noise[:, None] * np.eye(4))
    assert_allclose(to_host(factor.inverse_diagonal()), inverses.diagonal(0, 1, 2), 1e-6)


def test_a_cell_that_is_not_finite_ends_the_fit(gpu):
    K = np.ones((3, 4, 4), np.float32)
    K[1, 2, 1] = np.nan
    with pytest.raises(FloatingPointError, match="not finite"):
        factorize(gpu.put(K).copy, KERNEL, np.ones((3, 4)), gpu)


def traffic_of(call, *arguments):
    strict_cupy.traffic.clear()
    call(*arguments)
    return strict_cupy.traffic.copy()


@pytest.mark.usefixtures("counted")
def test_more_cells_in_a_batch_cost_no_launches_and_no_waits():
    fits = []
    predictions = []
    for rows in (400, 4000):
        X, y = surface(rows)
        model = regressor(60, device="cuda")
        fits.append(traffic_of(model.fit, X, y))
        predictions.append(traffic_of(model.predict_interval, X))
        # For each point: a coefficient and a leverage in 1.5 cells, a spread, and the trend.
        assert fits[-1]["down"] < 8 * (10 * rows + 30_000)
    for few, many in (fits, predictions):
        assert many["launches"] == few["launches"]
        assert many["factorisations"] == few["factorisations"]
    assert predictions[0]["waits"] == predictions[1]["waits"] == 2
    assert max(fit["waits"] for fit in fits) < 110  # the trend's line search varies


@pytest.mark.usefixtures("counted")
def test_a_step_of_a_search_fetches_only_its_gradient(gpu, rng):
    patches = [training_set(101, rng) for _ in range(12)]
    for criterion in (LeaveOneOut(patches, 12, gpu), Likelihood(patches[0], gpu)):
        step = traffic_of(criterion, KERNEL.terms, KERNEL.ridge)
        assert step["waits"] == 3
        assert step["down"] <= 8 * 15 + len(patches)


@pytest.mark.usefixtures("counted")
@pytest.mark.parametrize("make", [regressor, classifier])
def test_an_exact_fit_fetches_a_few_vectors_for_each_of_its_fits(make):
    X, y = surface(400)
    fit = traffic_of(make(device="cuda").fit, X, y > 0)
    assert fit["down"] < 8 * 3 * 20 * len(X)
    assert fit["waits"] <= 4 * fit["factorisations"]


@pytest.mark.usefixtures("counted")
@pytest.mark.parametrize(
    ("rows", "columns", "classes", "cell_size", "slack"),
    [
        (600, 4, 0, 600, 1),
        (600, 4, 3, 600, 1),
        (150, 200, 2, 150, 1),
        (1200, 4, 12, 300, 1),
        (3000, 4, 0, 300, 3),
    ],
)
def test_the_limit_holds(rows, columns, classes, cell_size, slack, monkeypatch):
    """The limit is the least that is accepted, or leaves room for batches of several cells."""
    monkeypatch.setattr("numkern.backends.cuda._devices._FIXED_BYTES", 0)
    X, y = surface(rows, columns=columns)
    model = (classifier if classes else regressor)(cell_size, device="cuda", memory_limit=1000)
    if classes:
        y = y.argsort().argsort() * classes // rows
    with pytest.raises(ValueError, match="needs a memory_limit of at least") as refusal:
        model.fit(X, y)
    limit = slack * 1e6 * float(re.search(r"at least (\S+) MB", str(refusal.value))[1])
    del refusal
    gc.collect()
    held = strict_memory.driver.peak = strict_memory.driver.held
    gc.disable()  # memory must not wait for the collector
    try:
        model.set_params(memory_limit=limit).fit(X, y)
        model.predict(X)
        del model
        assert strict_memory.driver.held == held
    finally:
        gc.enable()
    assert limit / 5 < strict_memory.driver.peak - held <= limit
