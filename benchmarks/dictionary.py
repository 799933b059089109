"""The lasso and the dictionary against SPAMS: 10,000 rows of letter, 128 atoms, two threads."""

import numpy as np
import spams
from sklearn.kernel_approximation import Nystroem

from numkern import KernelDictionaryLearner
from numkern.kernels import RBF
from numkern.solvers import gram_lasso

from .report import check, row, table, timed
from .yardsticks import load

GAMMA, LANDMARKS, ATOMS, ALPHA, THREADS = 1 / 16, 512, 128, 0.05, 2


def spams_dictionary(X, seed=0):
    """Return the Nyström features and the atoms, both as columns."""
    nystroem = Nystroem(gamma=GAMMA, n_components=LANDMARKS, random_state=seed)
    features = np.asfortranarray(nystroem.fit_transform(X).T)
    options = {"iter": 100, "batchsize": 512, "numThreads": THREADS, "verbose": False}
    return features, spams.trainDL(features, K=ATOMS, lambda1=ALPHA, **options)


def objective(gram, correlations, codes):
    """Return the mean lasso objective in the RKHS, where k(x, x) = 1."""
    errors = 1 - (codes * (2 * correlations - codes @ gram)).sum(axis=1)
    return np.mean(errors / 2 + ALPHA * np.abs(codes).sum(axis=1))


def compare(ours, theirs, our_value, their_value):
    table("method", "time", "objective")
    row("numkern", f"{ours:.3f} s", f"{our_value:.8f}")
    row("SPAMS", f"{theirs:.3f} s", f"{their_value:.8f}")
    return theirs / ours, our_value / their_value - 1


def lasso(data):
    """`gram_lasso` against SPAMS's Gram-form lasso, on SPAMS's own dictionary."""
    features, atoms = spams_dictionary(load(data, "letter", 10_000)[0])
    gram, correlations = atoms.T @ atoms, features.T @ atoms
    codes, ours = timed(lambda: gram_lasso(gram, correlations, ALPHA, n_jobs=THREADS), 15)
    options = {"Q": np.asfortranarray(gram), "q": correlations.T, "numThreads": THREADS}
    peer, theirs = timed(lambda: spams.lasso(features, lambda1=ALPHA, **options), 15)
    values = [objective(gram, correlations, A) for A in (codes, peer.toarray().T)]
    ratio, excess = compare(ours, theirs, *values)
    print(f"\nIt is {ratio:.1f} times as fast, and its objective differs by {excess:.0e}.")
    check(excess <= 1e-6, "the codes are not optimal, as SPAMS's objective is lower")


def dictionary(data):
    """An unregularised dictionary from X, against Nystroem and 100 batches of `spams.trainDL`."""
    X = load(data, "letter", 10_000)[0]
    model = KernelDictionaryLearner(
        ATOMS,
        kernel=RBF(GAMMA),
        regularizer=None,
        n_basis=LANDMARKS,
        alpha=ALPHA,
        n_jobs=THREADS,
        random_state=0,  # the same landmarks as Nystroem's
    )
    _, ours = timed(lambda: model.fit(X), 7)
    (features, atoms), theirs = timed(lambda: spams_dictionary(X), 7)
    problems = [(model.gram_, model.evaluate_atoms(X)), (atoms.T @ atoms, features.T @ atoms)]
    values = [objective(G, H, gram_lasso(G, H, ALPHA)) for G, H in problems]
    ratio, excess = compare(ours, theirs, *values)
    _, default = timed(lambda: model.set_params(regularizer="logdet").fit(X), 7)
    row("numkern, with its default regulariser", f"{default:.3f} s", "")
    print(f"\nIt is {ratio:.1f} times as fast, and its objective differs by {excess:+.1%}.")
    print(f"With its default regulariser it is {theirs / default:.1f} times as fast.")
