"""Fits and rows do not affect each other."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from numkern._history import History
from numkern.kernels import RBF
from tests.helpers import ALL, WITH_KERNEL, fit_output, fitted, output
from tests.marks import each, posix


@each(ALL)
def test_a_row_alone_gives_what_it_gives_in_a_batch(model, small):
    X, y = small
    model = fitted(model, X, y)
    alone = np.concatenate([output(model, row[None]) for row in X[:10]])
    assert_allclose(alone, output(model, X)[:10], atol=1e-10)
    if hasattr(model, "fit_transform"):
        assert_array_equal(clone(model).fit_transform(X, y), model.transform(X))


@each(ALL)
def test_later_work_does_not_change_a_model(model, small):
    (X, y), kernel = small, RBF("median")
    params = dict.fromkeys(model.get_params().keys() & {"kernel", "kernels"}, kernel)
    if hasattr(model, "cell_size"):
        params["kernels"] = {(0, 1): kernel}
    given = X.copy()
    first = fitted(model, given, y, **params)
    expected = output(first, X)
    given *= 3
    fitted(model, given, y[::-1], **params)
    kernel.set_params(width=9.0)
    assert_array_equal(output(first, X), expected)


@posix
@each(ALL)
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_forks_give_the_serial_result(model, small):
    expected = fit_output(model, *small)
    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(lambda _: fit_output(model, *small), range(2)))
    child = get_context("fork").Process(
        target=lambda: assert_array_equal(fit_output(model, *small), expected), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0
    assert_array_equal(results, [expected] * 2)


@posix
@each(WITH_KERNEL)  # tests/auto interrupts the others, which iterate in their own way
def test_ctrl_c_keeps_the_earlier_fit(model, small, monkeypatch):
    X, y = small
    model = fitted(model, X, y)
    expected, threads = output(model, X), set(threading.enumerate())
    monkeypatch.setattr(History, "record", lambda *_, **__: signal.raise_signal(signal.SIGINT))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X[:, :5], y)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert_array_equal(output(model, X), expected)
    assert set(threading.enumerate()) <= threads
