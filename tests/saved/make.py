"""Write a saved model of each estimator, and its outputs: ``python -m tests.saved.make``.

Run it once for each new format version. Files that exist stay: later releases must open them.
"""

from pathlib import Path

import numpy as np
from scipy import sparse

import numkern as nk
from numkern._persistence._container import VERSION
from numkern.kernels import RBF, AnisotropicRBF, Chi2, Laplacian, Linear, Polynomial, kernel_bank
from numkern.regularizers import VonNeumann


def fitted(X, y):
    bank = [*kernel_bank({"left": slice(0, 2)}), AnisotropicRBF(columns=[2, 3])]
    yield nk.RadiusMarginClassifier(bank).fit(X, np.array(["a", "b", "c"], dtype=object)[y])
    kernels = (Linear(columns=range(2)), Polynomial(2, normalize=True), Chi2(), Laplacian())
    yield nk.MultipleKernelClassifier(kernels, p=np.inf, class_weight={0: 2.0}).fit(X, y)
    yield nk.EnclosingBall(RBF(np.float32(0.5)), nu=0.2).fit(sparse.csr_array(X))
    for model in (
        nk.KernelMetricLearner(3, n_basis=12, random_state=np.random.RandomState(0)),
        nk.KernelDictionaryLearner(
            3, regularizer=VonNeumann(), basis="fourier", n_basis=12, random_state=0
        ),
    ):
        yield model.partial_fit(X[:30], y[:30]).partial_fit(X[30:], y[30:])


def main():
    folder = Path(__file__).parent / f"v{VERSION}"
    folder.mkdir(exist_ok=True)
    y = np.arange(54) % 3
    X = np.random.RandomState(0).random_sample((54, 4)) + 0.6 * np.eye(3, 4)[y]
    for model in fitted(X[:45], y[:45]):
        path = folder / f"{type(model).__name__}.numkern"
        if not path.exists():
            methods = ("predict", "decision_function", "transform", "reconstruction_error")
            outputs = {m: getattr(model, m)(X[45:]) for m in methods if hasattr(model, m)}
            outputs = {m: a.astype(str) if a.dtype == object else a for m, a in outputs.items()}
            np.savez(path.with_suffix(".npz"), X=X[45:], y=y[45:], **outputs)
            nk.save(model, path)


if __name__ == "__main__":
    main()
