"""What `numkern.verify` costs, and how tight it is."""

from functools import partial

import numpy as np

from numkern import MultipleKernelClassifier, RadiusMarginClassifier, RadiusMarginRegressor, verify
from numkern.kernels import RBF, Laplacian, Spectrum, Tanimoto, kernel_bank

from .report import check, row, table, timed
from .yardsticks import load


def jobs(data):
    def rows(name, count):
        X, y = load(data, name)
        return X[:count], y[:count]

    for name, count in [("splice", 1000), ("spambase", 3000), ("magic", 8000), ("letter", 5000)]:
        yield (
            f"{name}, {count} rows",
            RadiusMarginClassifier(kernel_bank(), C=10),
            *rows(name, count),
        )
    yield (
        "the same, margin only",
        MultipleKernelClassifier(kernel_bank(), C=10, p=2),
        *rows("letter", 5000),
    )
    X, y = rows("magic", 3000)
    yield "a column of magic, 3000 rows", RadiusMarginRegressor(C=1), X[:, 1:], X[:, 0]
    yield "magic, 3000 rows, one RBF", RadiusMarginClassifier(RBF(), C=10), X, y
    X, y = rows("spambase", 3000)
    yield "spambase, one Laplacian", RadiusMarginClassifier(Laplacian(), C=10), X, y
    yield "spambase as bits, Tanimoto", RadiusMarginClassifier(Tanimoto(), C=10), X > 0, y
    with np.load(data / "splice.npz") as file:
        strings = ["".join(map(str, letters)) for letters in file["X"][:1000].astype(int)]
        kernels = [Spectrum(k) for k in (3, 5)]
        yield (
            "splice, two spectra",
            RadiusMarginClassifier(kernels, C=10),
            strings,
            file["y"][:1000],
        )


def verification(data):
    """The time of `verify` beside that of the fit, with the bank at C = 10 unless named."""
    table("job", "fit", "verify", "ratio", "`duality_gap_`", "verified gap")
    confirmed = True
    for name, model, X, y in jobs(data):
        _, fitting = timed(partial(model.fit, X, y), 1)
        result, checking = timed(partial(verify, model, X, y), 1)
        times = f"{fitting:.2f} s", f"{checking:.2f} s", f"{checking / fitting:.2f}"
        row(name, *times, f"{model.duality_gap_:.1e}", f"{result.gap:.1e}")
        # `verify` allows for the worst rounding, and the fit only for an estimate.
        confirmed &= result.gap <= model.duality_gap_ + model.tol / 100
    check(confirmed, "`verify` does not confirm a fit's certificate")
