"""Denoising with the dictionary: image patches against SPAMS, and digits against kernel PCA."""

from functools import partial
from itertools import product

import numpy as np
from sklearn.datasets import load_digits, load_sample_image
from sklearn.decomposition import KernelPCA
from sklearn.feature_extraction.image import extract_patches_2d, reconstruct_from_patches_2d

from numkern import KernelDictionaryLearner
from numkern.kernels import Linear

from .report import row, table, timed

PATCH, ATOMS, ALPHA, THREADS = (8, 8), 128, 0.3, 2


def _denoise(name, nonzeros):
    """Return the decibels of our dictionaries and of SPAMS's, and each coder's seconds."""
    import spams

    rng = np.random.default_rng(0)
    image = load_sample_image(f"{name}.jpg").mean(axis=2)[100:356, 100:356] / 255
    patches = extract_patches_2d(image + rng.normal(0, 0.1, image.shape), PATCH).reshape(-1, 64)
    means = patches.mean(axis=1, keepdims=True)
    X = patches - means
    train = rng.permutation(X)[:15_000]

    def decibels(rows):
        restored = reconstruct_from_patches_2d((rows + means).reshape(-1, *PATCH), image.shape)
        return -10 * np.log10(np.mean((restored - image) ** 2))

    def fit(**options):
        model = KernelDictionaryLearner(ATOMS, kernel=Linear(), n_jobs=THREADS, random_state=0)
        return model.set_params(**options).fit(train).set_params(n_nonzero=nonzeros)

    def fit_peer(**options):
        return spams.trainDL(train.T, K=ATOMS, iter=200, numThreads=1, verbose=False, **options)

    def code_peer(atoms):
        return spams.omp(X.T, atoms, L=nonzeros, numThreads=THREADS)

    models = [
        fit(n_nonzero=nonzeros),
        fit(n_nonzero=nonzeros, regularizer=None),
        fit(alpha=ALPHA, regularizer=None),
    ]
    peers = [fit_peer(mode=3, lambda1=nonzeros), fit_peer(lambda1=ALPHA)]
    ours = [decibels(model.inverse_transform(model.transform(X))) for model in models]
    theirs = [decibels(code_peer(atoms).T @ atoms.T) for atoms in peers]
    atoms = models[0].components_.T
    coders = partial(models[0].transform, X), partial(code_peer, atoms)
    return ours, theirs, [timed(coder, 9)[1] for coder in coders]


def denoise(data):
    """62,001 patches of 8 × 8 from a photograph with noise of 0.1; 128 atoms, two threads."""
    trained = ("default", "by pursuit", "SPAMS", "by the lasso", "SPAMS")
    table("image", "non-zeros", *trained, "time to code", "SPAMS")
    shortfall, ratio = -np.inf, np.inf
    for name, nonzeros in product(("china", "flower"), (2, 4, 8)):
        (default, *ours), theirs, times = _denoise(name, nonzeros)
        quality = [f"{x:.2f}" for x in (default, ours[0], theirs[0], ours[1], theirs[1])]
        row(name, nonzeros, *quality, *(f"{time:.3f} s" for time in times))
        shortfall = max(shortfall, *np.subtract(theirs, ours))
        ratio = min(ratio, times[1] / times[0])
    print(f"\nTrained alike, numkern is at most {shortfall:.2f} dB behind SPAMS.")
    print(f"It codes at least {ratio:.2f} times as fast.")


def _digit_errors(noise, noisy_training):
    rng = np.random.default_rng(0)
    X = rng.permutation(load_digits().data) / 16
    noisy = X + rng.normal(0, noise, X.shape)
    train = (noisy if noisy_training else X)[:1200]

    def error(model):
        restored = model.fit(train).inverse_transform(model.transform(noisy[1200:]))
        return np.mean((restored - X[1200:]) ** 2)

    grid = product((32, 128), (0.005, 0.02, 0.08), (0.01, 0.1, 1))
    options = {"kernel": "rbf", "fit_inverse_transform": True, "random_state": 0}
    peer = min(error(KernelPCA(n, gamma=g, alpha=a, **options)) for n, g, a in grid)
    ours = [error(KernelDictionaryLearner(n, random_state=0)) for n in (None, 32, 128)]
    return ours[0], min(ours[1:]), peer


def preimages(data):
    """The mean squared error of denoised digits, against the best of 18 `KernelPCA`s."""
    table("training rows", "noise", "default", "best of 32 and 128 atoms", "best `KernelPCA`")
    for noisy_training, noise in product((False, True), (0.25, 0.4)):
        default, ours, peer = _digit_errors(noise, noisy_training)
        row(
            "noisy" if noisy_training else "clean",
            noise,
            *(f"{error:.4f}" for error in (default, ours, peer)),
        )
