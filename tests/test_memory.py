import re
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import make_classification

from numkern import (
    EnclosingBall,
    KernelDictionaryLearner,
    KernelMetricLearner,
    MultipleKernelClassifier,
    RadiusMarginClassifier,
    RadiusMarginRegressor,
)
from numkern._memory import available_memory, memory_budget
from numkern.kernels import RBF, Laplacian, kernel_bank
from tests.memory_jobs import ALLOWANCE, traced

LEARNER = {"n_basis": 300, "n_components": 8, "random_state": 0}
CASES = [
    (RadiusMarginClassifier(kernel_bank(), C=10), 2500, 2),
    (RadiusMarginClassifier([RBF(), Laplacian()], C=10), 2500, 4),
    (MultipleKernelClassifier(kernel_bank(), p=2, C=1), 2500, 2),
    (RadiusMarginRegressor([RBF(), RBF(width=2)], C=0.25), 1800, 3),
    (EnclosingBall(RBF("median"), nu=0.3), 4000, 2),
    (KernelMetricLearner(**LEARNER), 20_000, 3),
    (KernelDictionaryLearner(**LEARNER), 20_000, 3),
]


def dataset(rows, classes, columns=8):
    return make_classification(rows, columns, n_informative=5, n_classes=classes, random_state=0)


def least_limit(model, X, y):
    """Return the limit that the model's own refusal asks for."""
    model, limit = clone(model), 1000
    for _ in range(2):
        try:
            return model.set_params(memory_limit=limit).fit(X, y)
        except ValueError as error:
            limit = re.search(r"memory_limit of at least (\S+ MB)", str(error))[1]
    raise AssertionError(f"{limit} was not enough")


@pytest.mark.parametrize(("model", "rows", "classes"), CASES, ids=lambda x: type(x).__name__)
def test_the_smallest_accepted_limit_holds_and_changes_nothing(model, rows, classes, monkeypatch):
    if isinstance(model, KernelMetricLearner):  # its mined pairs amplify float32 rounding
        monkeypatch.setattr("numkern._operators._features._SINGLE_PRECISION_FROM", np.inf)
    X, y = dataset(rows, classes)
    free = clone(model).fit(X, y)  # also compiles, which would be traced
    tight, peak = traced(least_limit, model, X, y)
    limit = memory_budget(tight.memory_limit)
    assert peak <= limit + ALLOWANCE
    assert limit + ALLOWANCE < 8 * rows * getattr(model, "n_basis", rows) + 2e7
    assert_allclose(tight.objective_, free.objective_, 2 * model.tol)
    method = next(m for m in ("transform", "decision_function", "predict") if hasattr(model, m))
    getattr(free, method)(X[:9])
    output, peak = traced(getattr(tight, method), X)
    assert peak <= limit + 3 * output.nbytes
    difference = np.abs(output - getattr(free, method)(X))
    assert np.mean(difference) < 0.02 * output.std()


@pytest.mark.parametrize(
    "model", [case[0] for case in CASES] + [KernelMetricLearner(basis="exact")]
)
def test_a_job_that_cannot_fit_is_refused_before_it_allocates(model):
    X, y = np.broadcast_to(np.arange(100.0), (400_000, 100)), np.arange(400_000) % 2

    def refuse():
        with pytest.raises(ValueError, match=r"needs a memory_limit of at least \d+ MB"):
            clone(model).set_params(memory_limit="30MB").fit(X, y)

    assert traced(refuse)[1] < 30e6


@pytest.mark.parametrize("learner", [KernelMetricLearner, KernelDictionaryLearner])
@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_a_memory_map_is_never_copied_whole(tmp_path, rng, learner, dtype):
    X = np.memmap(tmp_path / "X", dtype, "w+", shape=(6000, 2000 * 4 // np.dtype(dtype).itemsize))
    y = rng.integers(2, size=6000)
    X[:, :5] = rng.integers(9, size=(6000, 5)) + y[:, None]
    model = learner(2, kernel=RBF(0.01), n_basis=20, tol=0.1, memory_limit="40MB", random_state=0)
    model.fit(X[:50], y[:50]).transform(X[:5])
    assert traced(model.fit_transform, X, y)[1] < 40e6 < X.nbytes


@pytest.mark.parametrize(
    ("text", "size"), [("1GB", 10**9), ("1.5 mb", 1_500_000), ("2KiB", 2048), (1e6, 10**6)]
)
def test_units(text, size):
    assert memory_budget(text) == size


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 8_192_000),
        ({"memory.max": "max", "memory.current": "5"}, 8_192_000),
        ({"memory.max": "900", "memory.current": "500", "memory.stat": "inactive_file 50"}, 450),
        ({"memory.max": "90", "memory.current": "80", "memory.stat": "active_file 7\nfile 9"}, 17),
        ({"a/memory.max": "70", "a/memory.current": "9", "a/memory.stat": "inactive_file 0"}, 61),
        (
            {
                "memory/memory.limit_in_bytes": "900",
                "memory/memory.usage_in_bytes": "800",
                "memory/memory.stat": "active_file 1\ntotal_inactive_file 12\ntotal_active_file 8",
            },
            120,
        ),
    ],
)
def test_available_memory_sees_containers(tmp_path, files, expected, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=8_192_000))
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    files["proc/self/cgroup"] = "0::/a/b"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert available_memory(tmp_path) == expected
