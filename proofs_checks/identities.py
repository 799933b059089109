"""Proving identities with SymPy, by running numkern's own functions on arrays of symbols."""

from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock

import numpy as np
import sympy as sp


def symbols(name, *shape):
    """Return an array of real unknowns."""
    return sp.symarray(name, shape, real=True)


def derivative(value, unknowns):
    """Return the gradient of an expression, shaped like `unknowns`."""
    return np.vectorize(value.diff, otypes=[object])(unknowns)


def assert_identical(left, right):
    """Require two expressions, or arrays of them, to be equal for all values of their symbols."""
    for difference in np.ravel(left - right):
        numerator, _ = sp.together(difference).as_numer_denom()
        assert sp.expand(numerator) == 0


def _on_matrix(method):
    return lambda A: np.array(method(sp.Matrix(A)))


#: The NumPy functions that take no symbols, in exact arithmetic. The others are NumPy's own.
EXACT = {
    "eye": lambda size: np.array(sp.eye(size)),
    "exp": np.frompyfunc(sp.exp, 1, 1),
    "log": np.frompyfunc(sp.log, 1, 1),
    "linalg": SimpleNamespace(
        inv=_on_matrix(lambda A: A.adjugate() / A.det()),
        cholesky=_on_matrix(lambda A: A.cholesky(hermitian=False)),
    ),
}


def exact_numpy(**functions):
    """Return a NumPy for symbols, with some further `functions` replaced."""
    return SimpleNamespace(**(vars(np) | EXACT | functions))


@contextmanager
def on_symbols(*modules, **names):
    """Let some modules of numkern compute on symbols, with other values for some global `names`."""
    names = {"np": exact_numpy(), "float": lambda value: value} | names
    with ExitStack() as stack:
        for module in modules:
            stack.enter_context(mock.patch.multiple(f"numkern.{module}", create=True, **names))
        yield
