"""Calls of the SVM and ball solvers at C = 100, under the three norm constraints and by Newton."""

import numpy as np

from numkern import RadiusMarginClassifier
from numkern.plotting import plot_convergence

from ..classifier import paper_kernels
from ..report import row, table
from .study import spread, subplots
from .table1 import folds

SETS = ("ionosphere", "splice")
SOLVERS = {
    "gradient, L1": {"solver": "projected_gradient", "norm": "l1"},
    "gradient, L2": {"solver": "projected_gradient", "norm": "l2"},
    "gradient, no constraint": {"solver": "projected_gradient", "norm": None},
    "Newton": {},
}


def fit(data, name, solver, seed):
    X, y, _, _ = folds(data, name, seed)[0]
    return RadiusMarginClassifier(paper_kernels(False), C=100, **SOLVERS[solver]).fit(X, y)


def history(data, name, solver, seed):
    return fit(data, name, solver, seed).history_


def measure(data, name, solver, seed):
    objective = history(data, name, solver, seed)["objective"]
    excess = objective / objective[-1] - 1
    return {
        "calls to within 1%": np.argmax(excess <= 0.01) + 1,
        "excess after 10 calls, %": 100 * excess[:10][-1],
        "calls to a gap of 0.001": len(objective),
        "objective": objective[-1],
    }


def draw(study):
    figure, axes = subplots(2, 2, (7.2, 4.8))
    for (top, bottom), name in zip(axes.T, SETS, strict=True):
        for solver, style in zip(SOLVERS, ("-", "--", ":", "k.-"), strict=True):
            values = study.once(history, name, solver, 0)
            calls = np.arange(1, len(values["gap"]) + 1)
            top.plot(calls[:12], values["objective"][:12], style, label=solver)
            bottom.semilogy(calls, values["gap"], style)
        bottom.axhline(1e-3, color="0.7", linewidth=0.8, zorder=0)
        top.set(title=name, xlabel="the first 12 calls", ylabel="objective", xticks=range(2, 13, 2))
        bottom.set(xlabel="calls of the SVM and ball solvers", ylabel="duality gap")
    figure.legend(*top.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    study.save(figure, "convergence")


def run(study):
    results = {(n, solver): study.repeat(measure, n, solver) for n in SETS for solver in SOLVERS}
    table("data", "solver", *results["splice", "Newton"])
    for labels, result in results.items():
        row(*labels, *map(spread, result.values()))
    if study.images:
        draw(study)
        figure, ax = subplots(1, 1, (5.5, 3.2))
        plot_convergence(fit(study.data, "ionosphere", "Newton", 0), ax=ax)
        study.save(figure, "certificate")
