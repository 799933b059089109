"""The bounds of `numkern.verify` hold, whatever the solver did and however the kernels round."""

import warnings
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

from numkern import MultipleKernelClassifier, MultipleKernelRegressor, verify
from numkern.kernels import Linear

from . import oracles
from .internals import disturb_witness
from .ledger import holds, press
from .oracles import CONE
from .strategies import generators, grid_rows, powers, problems

any_classes = st.sampled_from([2, 3]).flatmap(lambda count: problems(classes=count))
exact = np.frompyfunc(Fraction, 1, 1)


@holds(10, problem=any_classes, random=generators, max_iter=st.sampled_from([1, 3, 1000]))
def test_it_brackets_the_optimum_for_any_model_and_witness(problem, random, max_iter):
    optimum = oracles.optimum(problem)
    with warnings.catch_warnings(action="ignore"):
        model = problem.fit(max_iter=max_iter)
    data = problem.grams, problem.y, problem.sample_weight
    results = [verify(model, *data)]
    assert results[0].gap <= model.duality_gap_ + 1e-6
    disturb_witness(model, lambda a: 1.2 * a)  # out of its box, where the dual value is higher
    results.append(verify(model, *data))
    for size in (1e-3, 0.1, 10):
        disturb_witness(model, lambda a, s=size: a * (1 + s * random.normal(size=a.shape)))
        model.dual_coef_ = model.dual_coef_ * (1 - size * random.random())
        results.append(verify(model, *data))
    assert optimum <= min(result.upper for result in results) * (1 + CONE)
    press(max(result.lower for result in results), optimum, CONE)


def exact_objective(model, X, y):
    """Return that of a margin-only model on one linear kernel, in rational arithmetic."""
    w = exact(model.dual_coef_[0]) @ exact(model.support_vectors_)
    values = exact(X) @ w + Fraction(model.intercept_[0])
    if hasattr(model, "classes_"):
        return w @ w / 2 + np.maximum(1 - y * values, 0).sum()
    slacks = np.abs(exact(1.0 * y) - values) - Fraction(model.epsilon)
    return w @ w / 2 + np.maximum(slacks, 0).sum()


@holds(15, random=generators, bits=st.integers(0, 20), tol=powers(-13, -6), real=st.booleans())
def test_it_holds_in_exact_arithmetic(random, bits, tol, real):
    X, y = grid_rows(random, 12)  # y has a mean of 0 and a deviation of 1
    kind = MultipleKernelRegressor if real else MultipleKernelClassifier
    with warnings.catch_warnings(action="ignore"):
        centered = kind(Linear(), C=1, tol=1e-13, max_iter=9, n_jobs=1).fit(X, y)
        model = kind(Linear(), C=1, tol=tol, max_iter=9, n_jobs=1).fit(X + 2.0**bits, y)
    result = verify(model, X + 2.0**bits, y)
    assert exact_objective(model, X + 2.0**bits, y) <= Fraction(result.upper)
    # A shift does not change the optimum, so any model of the plain rows bounds it from above.
    assert Fraction(result.lower) <= exact_objective(centered, X, y)
