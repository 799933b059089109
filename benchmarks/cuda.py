"""Test the CUDA path at real sizes, then time it beside the CPU. It needs a GPU, and no data."""

import argparse
import os
import subprocess
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.preprocessing import scale

from numkern import (
    AutoKernelClassifier,
    KernelDictionaryLearner,
    KernelMetricLearner,
    RadiusMarginClassifier,
)
from numkern.backends import EXP, POWER, KernelMap, NoGPUError, RowTerms, get_backend

from . import yardsticks
from .classifier import paper_kernels
from .report import check, row, run, table, timed

TESTS = [
    "tests/backends/test_primitives.py",
    "tests/cuda/test_auto.py",
    "tests/cuda/test_device.py",
    "tests/cuda/test_device_input.py",
    "tests/cuda/test_estimators.py",
]
WARM_ROWS = 3000
TEST_ROWS = 10_000


def dataset(rows, classes):
    shape = {"n_informative": 12, "n_classes": classes, "n_clusters_per_class": 3}
    X, y = make_classification(rows, 20, **shape, flip_y=0.1, random_state=0)
    return scale(X), y


def kernel_map(rows=8192):
    """The paper's 20 kernels, weighted and added up from one float64 tile of inner products."""
    xp = import_module("cupy")
    X = dataset(rows, 2)[0]
    gammas = np.sort([1 / (2 * sigma**2) for sigma in yardsticks.BANDWIDTHS])
    degrees, weights = np.array(yardsticks.DEGREES, float), np.full(10, 0.05)
    with get_backend("cuda") as backend:
        tile, norms = backend.put(X @ X.T), backend.put((X**2).sum(axis=1))
        gaussian, polynomial = (
            RowTerms(norms, xp.ones(rows)),
            RowTerms(xp.ones(rows) / 2, (norms + 1) ** -0.5),
        )

        def fused():
            out, slots = xp.empty(tile.shape), np.arange(rows)
            for kernels, side, add in [
                (KernelMap(EXP, -2.0, gammas), gaussian, False),
                (KernelMap(POWER, 1.0, degrees), polynomial, True),
            ]:
                backend.mix(tile, kernels, side, side, weights, out, slots, 0, add)
            return out

        def plain():
            out, distances = xp.zeros(tile.shape), norms[:, None] + norms - 2 * tile
            for weight, gamma in zip(weights, gammas, strict=True):
                out += weight * xp.exp(-gamma * distances)
            base = power = (tile + 1) * polynomial.scale[:, None] * polynomial.scale
            for weight in weights:
                out += weight * power
                power = power * base
            return out

        def finished(function):
            out = function()
            xp.cuda.get_current_stream().synchronize()
            return out

        (ours, fast), (theirs, slow) = (timed(partial(finished, f), 9) for f in (fused, plain))
        error = float(abs(ours - theirs).max())
    table("tile", "fused", "plain CuPy", "ratio", "largest difference")
    times = f"{1e3 * fast:.2f} ms", f"{1e3 * slow:.2f} ms"
    row(f"{rows} × {rows}", *times, f"{slow / fast:.1f}×", f"{error:.0e}")
    check(error < 1e-12, "the fused values differ from plain CuPy's")


def compare(model, X, y):
    """Time a warm fit on each device; return the models, and cells to print."""
    gpu = clone(model).set_params(device="cuda")
    _, fast = timed(partial(gpu.fit, X, y), 1)
    clone(model).fit(X[:WARM_ROWS], y[:WARM_ROWS])
    cpu, slow = timed(partial(clone(model).fit, X, y), 1, warm=False)
    cells = f"{len(X):,}", f"{fast:.2f} s", f"{slow:.2f} s", f"{slow / fast:.1f}×"
    return gpu, cpu, cells


def auto_fits(rows=1_000_000, exact_rows=20_000):
    """AutoKernelClassifier in cells, and as one exact fit, with all cores for the CPU."""
    table("fit", "rows", "GPU", "CPU", "ratio", "accuracy, GPU and CPU")
    agree = True
    for name, n, cell_size in [("cells", rows, "auto"), ("exact", exact_rows, exact_rows)]:
        X, y = dataset(n + TEST_ROWS, 2)
        model = AutoKernelClassifier(cell_size=cell_size, random_state=0)
        *fitted, cells = compare(model, X[:n], y[:n])
        gpu, cpu = (model.score(X[n:], y[n:]) for model in fitted)
        row(name, *cells, f"{gpu:.4f} and {cpu:.4f}")
        agree &= gpu >= cpu - 0.01
    check(agree, "the GPU's accuracy is more than a point below the CPU's")


def fits(rows=20_000, learner_rows=1_000_000):
    """The classifier and the learners, with all cores for the CPU."""
    columns = "GPU", "CPU", "ratio", "iterations", "objective, GPU / CPU − 1"
    table("estimator", "rows", *columns)
    agree = True
    for model, (X, y) in [
        (RadiusMarginClassifier(paper_kernels(True), C=10), dataset(rows, 2)),
        (KernelMetricLearner(n_basis=1000, random_state=0), dataset(learner_rows, 10)),
        (KernelDictionaryLearner(n_basis=1000, random_state=0), dataset(learner_rows, 10)),
    ]:
        gpu, cpu, cells = compare(model, X, y)
        apart = gpu.objective_ / cpu.objective_ - 1
        row(type(model).__name__, *cells, f"{gpu.n_iter_} and {cpu.n_iter_}", f"{apart:.1e}")
        agree &= apart <= 3 * model.tol
    check(agree, "an objective on the GPU is more than 3·tol above the CPU's")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cuda", description=__doc__)
    parser.add_argument("--no-tests", action="store_true", help="only time")
    arguments = parser.parse_args()
    try:
        simulated = get_backend("cuda").xp is np
    except NoGPUError as error:
        sys.exit(str(error))
    if simulated:
        sys.exit("The simulator is not a GPU; unset NUMBA_ENABLE_CUDASIM.")
    cupy = import_module("cupy")
    name = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    print(
        f"{name}, {os.cpu_count()} cores, CuPy {cupy.__version__}, NumPy {np.__version__}",
        flush=True,
    )
    if not arguments.no_tests:
        command = [sys.executable, "-m", "pytest", "-q", "--device=cuda", *TESTS]
        if subprocess.run(command, cwd=Path(__file__).parent.parent).returncode:
            sys.exit("The tests failed, so nothing was timed.")
    run([kernel_map, auto_fits, fits])


if __name__ == "__main__":
    main()
