"""Fixed baselines and splits, for the benchmarks. None uses numkern."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import SVC, OneClassSVM

BANDWIDTHS = (0.5, 1, 2, 5, 7, 10, 12, 15, 17, 20)
DEGREES = range(1, 11)


def load(folder, name, rows=None):
    """Return `rows` shuffled rows of a data set: standardised X and labels 0, 1, ..."""
    with np.load(folder / f"{name}.npz") as file:
        X, y = file["X"].astype(float), np.unique(file["y"], return_inverse=True)[1]
    order = np.random.default_rng(0).permutation(len(y))[:rows]
    X, y = X[order], y[order]
    X = X[:, X.std(axis=0) > 0]
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def reference_bank(X, normalize=True):
    """Return the 20 kernels of Gai et al., shape (20, n, n).

    Ten Gaussians exp(-d^2 / (2 sigma^2)), then ten polynomials (x.x' + 1)^degree.
    With `normalize`, each polynomial is divided by sqrt(k(x, x) k(x', x')).
    """
    bank = np.empty((20, len(X), len(X)))
    distances, inner = cdist(X, X, "sqeuclidean"), X @ X.T + 1
    if normalize:
        lengths = np.sqrt(np.diag(inner))
        inner /= np.outer(lengths, lengths)
    for j, sigma in enumerate(BANDWIDTHS):
        np.exp(distances / (-2 * sigma**2), out=bank[j])
    bank[10] = inner
    for j in range(11, 20):
        np.multiply(bank[j - 1], inner, out=bank[j])
    return bank


def radius_margin(K, y, C, tol=1e-4):
    """Return (objective, alpha * y, beta, squared radius) for one unit-diagonal kernel."""
    n = len(y)
    ball = OneClassSVM(kernel="precomputed", nu=1 / n, tol=tol / 100).fit(K)
    beta = np.zeros(n)
    beta[ball.support_] = ball.dual_coef_[0] / ball.dual_coef_.sum()
    r2 = beta @ np.diag(K) - beta @ K @ beta
    svm = SVC(kernel="precomputed", C=C, tol=tol).fit(K / r2, y)
    u = np.zeros(n)
    u[svm.support_] = svm.dual_coef_[0]
    return np.abs(u).sum() - u @ K @ u / (2 * r2), u, beta, r2


def plain_baseline(X, y, C, target, max_iter=200):
    """Run the paper's projected gradient on LIBSVM until the objective reaches `target`.

    Being told the target spares it a stopping rule. Returns (objective, solver calls).
    """
    bank = reference_bank(X)
    theta = np.full(len(bank), 1 / len(bank))
    value, u, beta, r2 = radius_margin(np.tensordot(theta, bank, 1), y, C)
    calls, step = 1, None
    for _ in range(max_iter):
        if value <= target:
            break
        margins, spreads = bank @ u @ u, 1 - bank @ beta @ beta
        gradient = ((theta @ margins) * spreads / r2 - margins) / (2 * r2)
        step = 1 / np.abs(gradient).max() if step is None else 2 * step
        for _ in range(30):
            trial = _onto_simplex(theta - step * gradient)
            result = radius_margin(np.tensordot(trial, bank, 1), y, C)
            calls += 1
            if result[0] <= value + 1e-4 * gradient @ (trial - theta):
                break
            step /= 2
        else:
            break
        theta, (value, u, beta, r2) = trial, result
    return value, calls


def retrieval_split(folder, name):
    """Return X, y, X_query, y_query with repeated rows removed: up to 5000 and 3000 rows."""
    X, y = load(folder, name)
    first = np.sort(np.unique(X, axis=0, return_index=True)[1])
    X, y = X[first], y[first]
    n = min(5000, int(0.7 * len(y)))
    return X[:n], y[:n], X[n : n + 3000], y[n : n + 3000]


def precision_at_10(gallery, y, queries, y_query):
    """Return the share of each query's ten nearest gallery rows that carry its label."""
    nearest = NearestNeighbors(n_neighbors=10).fit(gallery).kneighbors(queries)[1]
    return float((y[nearest] == y_query[:, None]).mean())


def _onto_simplex(x):
    ordered = np.sort(x)[::-1]
    shifts = (ordered.cumsum() - 1) / np.arange(1, len(x) + 1)
    return np.maximum(x - shifts[ordered > shifts][-1], 0)
