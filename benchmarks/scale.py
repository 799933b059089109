"""Large fits under ``memory_limit="1GB"``. Each runs in a new process, whose peak is reported."""

import gzip
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from numkern import KernelDictionaryLearner, KernelMetricLearner, RadiusMarginClassifier

from .classifier import paper_kernels
from .report import row, table, timed
from .yardsticks import load, precision_at_10

LIMIT = "1GB"
FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist


def _fit(model, read):
    X, y, X_test, y_test = read()
    clone(model).fit(X[:1200], y[:1200])  # loads the compiled code
    _, seconds = timed(partial(model.fit, X, y), 1, warm=False)
    # Unlike getrusage, this does not inherit the parent's peak.
    peak = int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9
    if X_test is None:
        return model, seconds, peak, None
    # A pipeline that ends in LDA is a classifier too, but is here for its embedding.
    if not hasattr(model, "transform"):
        return model, seconds, peak, model.score(X_test, y_test)
    gallery, queries = (model.transform(A).astype(np.float32) for A in (X, X_test))
    return model, seconds, peak, precision_at_10(gallery, y, queries, y_test)


def isolated(model, read, *arguments):
    """Fit on ``read(*arguments)``; return the model, seconds, the peak in GB and the score."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_fit, model, partial(read, *arguments)).result()


def whole(data, name):
    return *load(data, name), None, None


def synthetic(rows):
    """Return the first rows of one fixed set: 20 features, 10 classes of 3 clusters each."""
    shape = {"n_informative": 12, "n_classes": 10, "n_clusters_per_class": 3}
    X, y = make_classification(500_000, 20, **shape, random_state=0)
    return X[:rows].copy(), y[:rows], None, None


def fashion_mnist():
    def read(name, header):
        return np.frombuffer(
            gzip.decompress((FASHION / name).read_bytes()), np.uint8, offset=header
        )

    return [
        array
        for part in ("train", "t10k")
        for array in (
            read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 784),
            read(f"{part}-labels-idx1-ubyte.gz", 8),
        )
    ]


def magic(data):
    """All 19,020 rows of magic, with the normalised bank of 20 kernels at C = 10."""
    model = RadiusMarginClassifier(paper_kernels(True), C=10, memory_limit=LIMIT)
    model, ours, peak, _ = isolated(model, whole, data, "magic")
    _, svc, svc_peak, _ = isolated(SVC(C=10), whole, data, "magic")
    table("method", "time", "process peak", "certified gap")
    row("numkern", f"{ours:.1f} s", f"{peak:.2f} GB", f"{model.duality_gap_:.1e}")
    row("`SVC(C=10)`", f"{svc:.1f} s", f"{svc_peak:.2f} GB", "")
    print(f"\nIt costs {ours / svc:.1f} `SVC` fits.")


def growth(data):
    """The two learners, on 50,000 and 500,000 rows of 20 features."""
    table("learner", "50,000 rows", "500,000 rows", "ratio of times")
    for learner in (KernelMetricLearner, KernelDictionaryLearner):
        model = learner(memory_limit=LIMIT, random_state=0)
        runs = [isolated(model, synthetic, rows) for rows in (50_000, 500_000)]
        ratio = runs[1][1] / runs[0][1]
        row(
            learner.__name__,
            *(f"{t:.1f} s, {m.n_iter_} iterations, {gb:.2f} GB" for m, t, gb, _ in runs),
            f"{ratio:.1f}",
        )


def fashion(data):
    """All 60,000 training images of Fashion-MNIST as the gallery, and the 10,000 test queries."""
    X = fashion_mnist()[0][:1000].astype(float)
    nystroem = Nystroem(gamma=1 / (784 * X.var()), n_components=1000, random_state=0)
    as_floats = FunctionTransformer(np.float32)
    models = {
        "numkern": KernelMetricLearner(open_set=False, memory_limit=LIMIT, random_state=0),
        "Nystroem, LDA": make_pipeline(as_floats, nystroem, LinearDiscriminantAnalysis()),
        "Euclidean": FunctionTransformer(),
    }
    table("method", "fit time", "process peak", "precision at 10")
    for method, model in models.items():
        _, seconds, peak, score = isolated(model, fashion_mnist)
        row(method, f"{seconds:.1f} s", f"{peak:.2f} GB", f"{score:.3f}")
