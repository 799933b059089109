"""Memory, threads, progress and Ctrl-C."""

import re
import signal
import threading
import tracemalloc

import pytest
from numpy.testing import assert_array_equal
from scipy.optimize import minimize
from sklearn.base import clone

from numkern._gp._ridge import factorize
from tests.auto.problems import both_fits, classifier, regressor, surface
from tests.marks import posix


def least_limit(model, X, y):
    """Return the limit that the model's refusal asks for, and the peak of a fit under it."""
    limit = 0.01
    for _ in range(2):
        tracemalloc.start()
        try:
            model.set_params(memory_limit=limit * 1e6).fit(X, y).predict(X)
            return limit * 1e6, tracemalloc.get_traced_memory()[1]
        except ValueError as error:
            limit = float(re.search(r"memory_limit of at least (\S+) MB", str(error))[1])
        finally:
            tracemalloc.stop()
    raise AssertionError(f"{limit} MB was not enough")


@pytest.mark.parametrize(
    ("rows", "columns", "classes", "cell_size"),
    [
        (700, 4, 0, 700),
        (200, 300, 3, "auto"),
        (2500, 4, 2, "auto"),
        (2500, 60, 0, "auto"),
        (4000, 4, 30, "auto"),
        (30_000, 4, 0, "auto"),
    ],
)
def test_the_smallest_accepted_limit_holds(rows, columns, classes, cell_size):
    X, y = surface(rows, columns=columns)
    model = classifier(cell_size) if classes else regressor(cell_size)
    if classes:
        y = y.argsort().argsort() * classes // rows
    clone(model).set_params(cell_size=40).fit(X[:60, :4], y[:60] > y.mean()).predict(X[:9, :4])
    limit, peak = least_limit(model, X, y)
    assert limit / 5 < peak <= limit


def test_the_limit_holds_if_scipy_keeps_its_objectives(monkeypatch):
    kept = []

    def keeping(objective, *arguments, **settings):
        kept.append(objective)
        return minimize(objective, *arguments, **settings)

    monkeypatch.setattr("numkern._minimize.minimize", keeping)
    X, y = surface(700, columns=4)
    regressor(60).fit(X[:60], y[:60]).predict(X[:9])
    limit, peak = least_limit(regressor(700), X, y)
    assert kept
    assert peak <= limit


def test_an_exact_fit_that_was_asked_for_is_refused_and_not_replaced():
    with pytest.raises(ValueError, match=r"An exact fit on 5000 distinct rows needs .* \d{3} MB"):
        regressor(5000, memory_limit="50MB").fit(*surface(5000))


@both_fits
def test_threads_do_not_change_the_result(cell_size):
    X, y = surface(300)
    one, two = (regressor(cell_size, n_jobs=jobs).fit(X, y).predict_interval(X) for jobs in (1, 2))
    assert_array_equal(one, two)


@both_fits
def test_progress_is_shown_only_when_asked(cell_size, capsys):
    regressor(cell_size).fit(*surface(200))
    assert capsys.readouterr() == ("", "")
    regressor(cell_size, verbose=1).fit(*surface(200))
    shown = capsys.readouterr().err
    assert "objective=" in shown
    assert ("3/3" in shown) == (cell_size == 100)


@posix
@both_fits
def test_ctrl_c_ends_a_fit_at_once_and_keeps_the_old_one(cell_size, monkeypatch):
    X, y = surface(1000)
    model = regressor(cell_size, n_jobs=2).fit(X[:50], y[:50])
    expected = model.predict(X)
    calls = []

    def interrupt(*arguments):
        calls.append(None)
        if len(calls) == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return factorize(*arguments)

    monkeypatch.setattr("numkern._gp._gradient.factorize", interrupt)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert len(calls) < 15
    assert_array_equal(model.predict(X), expected)
