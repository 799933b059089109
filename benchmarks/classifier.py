"""The radius-margin classifier: optimality and speed."""

from functools import partial

from scipy.stats import gmean
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from numkern import RadiusMarginClassifier
from numkern.kernels import RBF, Polynomial
from tests.cone_programs import radius_margin_value

from . import yardsticks
from .report import check, row, table, timed

# name: rows, and the optimum for the normalised bank at C = 10.
OPTIMA = {"splice": (1000, 285.35240), "spambase": (3000, 682.86316), "magic": (3000, 1228.47545)}


def paper_kernels(normalize):
    """Return `yardsticks.reference_bank` as numkern kernels."""
    gaussians = [RBF(1 / (2 * sigma**2)) for sigma in yardsticks.BANDWIDTHS]
    return gaussians + [Polynomial(d, normalize=normalize) for d in yardsticks.DEGREES]


def load(data, name, rows=None):
    if name != "wdbc":
        return yardsticks.load(data, name, rows)
    X, y = load_breast_cancer(return_X_y=True)
    return scale(X), y


def optimum(data):
    """The objective at tol=1e-4 against a cone program, on 120 rows at C = 10."""
    table("data", "bank", "solver", "objective / optimum − 1", "lower bound / optimum − 1")
    is_right = True
    for name in ("heart", "ionosphere", "sonar"):
        X, y = load(data, name, 120)
        for normalize in (False, True):
            exact = radius_margin_value(yardsticks.reference_bank(X, normalize), y, 10)
            for solver in ("newton", "projected_gradient"):
                model = RadiusMarginClassifier(
                    paper_kernels(normalize), C=10, solver=solver, tol=1e-4
                )
                above = model.fit(X, y).objective_ / exact - 1
                below = model.history_["lower_bound"].max() / exact - 1
                bank = "normalised" if normalize else "raw"
                row(name, bank, solver, f"{above:.1e}", f"{below:.1e}")
                is_right &= abs(above) <= 2e-4 and below <= 0
    check(is_right, "an objective is not the optimum, or a lower bound is above it")


def speed(data):
    """A whole fit with the normalised bank at C = 10, against projected gradient on LIBSVM."""
    table("data", "rows", "numkern", "plain baseline", "ratio", "cost in `SVC(C=10)` fits")
    ratios, reached = [], True
    for name, (rows, best) in OPTIMA.items():
        X, y = load(data, name, rows)
        model, ours = timed(partial(RadiusMarginClassifier(paper_kernels(True), C=10).fit, X, y), 5)
        _, plain = timed(partial(yardsticks.plain_baseline, X, y, 10, 1.001 * best), warm=False)
        _, svc = timed(partial(SVC(C=10).fit, X, y))
        ratios.append(plain / ours)
        reached &= model.objective_ <= 1.001 * best
        row(
            name, rows, f"{ours:.2f} s", f"{plain:.1f} s", f"{ratios[-1]:.0f}×", f"{ours / svc:.1f}"
        )
    print(f"\nThe geometric mean of the ratios is {gmean(ratios):.1f}×.")
    check(reached, "a certified fit ends more than 0.1% above the optimum")
