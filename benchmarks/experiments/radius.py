"""Gai's example: p kernels of squared radius B² = 9, whose uniform mix has B²/p."""

import numpy as np

from numkern.solvers import solve_ball

from ..report import row, table

B, COUNTS = 3.0, (1, 2, 4, 16, 64)


def squared_radii(p):
    """Return those of the first kernel and of the mix. Kernel j is the square of column j."""
    V = np.kron(np.eye(p), [[B], [-B]])
    return [solve_ball(K).radius ** 2 for K in (np.outer(V[:, 0], V[:, 0]), V @ V.T / p)]


def run(study):
    single, mixed = np.transpose([squared_radii(p) for p in COUNTS])
    table("p", *COUNTS)
    for label, values in (
        ("r² of one kernel", single),
        ("r² of the mix", mixed),
        ("B²/p", B**2 / np.array(COUNTS)),
    ):
        row(label, *(f"{value:.6g}" for value in values))
