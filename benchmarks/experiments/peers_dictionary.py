"""SPAMS on Nyström features and dictlearn's kernel AK-SVD: 64 atoms on 1000 rows, one kernel."""

from functools import partial

import numpy as np
import spams
from dictlearn import KernelDictionaryLearning
from sklearn.kernel_approximation import Nystroem

from numkern import KernelDictionaryLearner
from numkern.kernels import RBF

from ..report import row, table, timed
from .codes import ATOMS, DIGITS, SETS, linear_accuracy
from .peers_metric import LANDMARKS, default_gamma
from .study import split, spread

ALPHA = 0.05

# Each fit returns the atoms' Gram matrix, and maps from rows to the atoms' values and to codes.


def fit_numkern(regularizer, X, gamma, seed):
    model = KernelDictionaryLearner(
        ATOMS, kernel=RBF(gamma), regularizer=regularizer, n_basis=LANDMARKS, random_state=seed
    ).fit(X)
    return model.gram_, model.evaluate_atoms, model.transform


def fit_spams(X, gamma, seed):
    lift = Nystroem(gamma=gamma, n_components=LANDMARKS, random_state=seed).fit(X).transform
    atoms = spams.trainDL(lift(X).T, K=ATOMS, lambda1=ALPHA, iter=100, batchsize=512, verbose=False)
    return (
        atoms.T @ atoms,
        lambda Z: lift(Z) @ atoms,
        lambda Z: spams.lasso(lift(Z).T, D=atoms, lambda1=ALPHA).toarray().T,
    )


def fit_dictlearn(nonzeros, X, gamma, seed):
    model = KernelDictionaryLearning(
        ATOMS, gamma=gamma, n_nonzero_coefs=nonzeros, max_iter=20, random_state=seed
    ).fit(X)
    return model.gram_, lambda Z: RBF(gamma)(Z, X) @ model.dual_components_, model.transform


def measure(data, name, seed):
    X, y, X_test, y_test = split(data, name, 1000, seed)
    problem = X, default_gamma(X), seed
    codes = fit_numkern(None, *problem)[2](X)  # warms up, and sets dictlearn's sparsity
    fits = {
        "numkern, logdet": partial(fit_numkern, "logdet"),
        "numkern, none": partial(fit_numkern, None),
        "SPAMS": fit_spams,
        "dictlearn": partial(fit_dictlearn, round(np.count_nonzero(codes) / len(X))),
    }
    result = {}
    for label, fit in fits.items():
        (gram, evaluate, encode), time = timed(partial(fit, *problem), 1, warm=False)
        codes, lengths = encode(X_test), np.sqrt(gram.diagonal())
        result[label] = (
            np.abs(np.triu(gram / np.outer(lengths, lengths), 1)).max(),
            1 - (codes * (2 * evaluate(X_test) - codes @ gram)).sum(axis=1).mean(),
            np.count_nonzero(codes) / len(codes),
            linear_accuracy(encode(X), y, codes, y_test),
            time,
        )
    return result


def run(study):
    table("data", "method", *DIGITS, "seconds")
    for name in SETS:
        for label, values in study.repeat(measure, name).items():
            row(name, label, *map(spread, values.T, (*DIGITS.values(), 2)))
