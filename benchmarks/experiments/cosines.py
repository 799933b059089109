"""Cosines between 32 functions learned on 2000 rows of letter, at default strengths."""

import numpy as np
from matplotlib.colors import PowerNorm

from numkern import KernelMetricLearner
from numkern.plotting import plot_cosines

from ..report import row, table
from .claims import precision
from .study import split, spread, subplots

REGULARIZERS = (None, "hilbert_norm", "dpp", "angle", "frobenius", "von_neumann", "logdet")
BASES = ("nystroem", "fourier")


def fit(data, regularizer, basis, seed):
    parts = split(data, "letter", 2000, seed)
    model = KernelMetricLearner(
        32, regularizer=regularizer, basis=basis, n_basis=300, random_state=seed
    )
    return model.fit(*parts[:2]), parts


def measure(data, regularizer, basis, seed):
    model, parts = fit(data, regularizer, basis, seed)
    lengths = np.sqrt(model.gram_.diagonal())
    cosines = np.abs(model.gram_ / np.outer(lengths, lengths))
    return {
        "largest": model.coherence_,
        "mean": cosines[np.triu_indices(len(cosines), 1)].mean(),
        "precision": precision(model.transform, *parts),
    }


def draw(study):
    figure, axes = subplots(2, 4, (9, 4.9))
    panels = [*((name, "nystroem") for name in REGULARIZERS), ("logdet", "fourier")]
    for ax, (name, basis) in zip(axes.flat, panels, strict=True):
        plot_cosines(fit(study.data, name, basis, 0)[0], ax=ax, colorbar=False)
        label = (name or "no regulariser") + ", Fourier basis" * (basis == "fourier")
        ax.set_title(f"{label}\n{ax.get_title()}", fontsize=10)
        ax.set_axis_off()
        ax.images[0].set_norm(PowerNorm(0.5, 0, 1))  # or six panels would be equally black
    figure.colorbar(ax.images[0], ax=axes, label="|cosine|", ticks=[0, 0.02, 0.1, 0.25, 0.5, 1])
    study.save(figure, "cosines")


def run(study):
    digits = {"largest": 3, "mean": 3, "precision": 1}
    table("regulariser", *(f"{basis}: {key}" for basis in BASES for key in digits))
    for name in REGULARIZERS:
        results = [study.repeat(measure, name, basis) for basis in BASES]
        row(name or "none", *(spread(r[key], d) for r in results for key, d in digits.items()))
    if study.images:
        draw(study)
