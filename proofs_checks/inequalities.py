"""Proving inequalities over the reals with Z3, on every path through numkern's own functions."""

from unittest import mock

import numpy as np
import z3

# In Z3's own count of steps, which a busy machine does not change. Running out fails the proof.
_STEPS = 200_000_000


def reals(name, count):
    """Return an array of real unknowns."""
    return np.array(z3.RealVector(name, count), object)


def prove(hypotheses, conclusion):
    """Require that the hypotheses can hold, and that they imply the conclusion."""
    assert _example(hypotheses) is not None, "the hypotheses contradict each other"
    counterexample = _example([*hypotheses, z3.Not(conclusion)])
    assert counterexample is None, f"it fails at {counterexample}"


def prove_on_every_path(hypotheses, run):
    """Prove the conclusion that `run` returns, once for each way that its comparisons can go."""
    pending = [[]]
    while pending:
        path = _Path(hypotheses, pending.pop())
        with path.deciding(), path.taking_roots():
            conclusion = run()
        prove(path.facts, conclusion)
        pending += path.alternatives


class _Path:
    """One run of some code. It repeats the choices `given`, and then notes those not taken."""

    def __init__(self, hypotheses, given):
        self.facts = list(hypotheses)
        self.alternatives = []
        self._given = given
        self._choices = []

    def deciding(self):
        return mock.patch.object(z3.BoolRef, "__bool__", lambda test: self._decide(test))

    def taking_roots(self):
        """NumPy calls methods of these names on the entries of an array of objects."""
        return mock.patch.multiple(
            z3.ArithRef,
            create=True,
            sqrt=lambda x: self._root(x),
            hypot=lambda x, y: self._root(x * x + y * y),
        )

    def _decide(self, test):
        outcomes = {True: test, False: z3.Not(test)}
        if len(self._choices) < len(self._given):
            choice = self._given[len(self._choices)]
        else:
            possible = [k for k in outcomes if _example([*self.facts, outcomes[k]]) is not None]
            choice = possible[0]
            self.alternatives += [[*self._choices, other] for other in possible[1:]]
        self._choices.append(choice)
        self.facts.append(outcomes[choice])
        return choice

    def _root(self, square):
        prove(self.facts, square >= 0)
        root = z3.FreshReal("root")
        self.facts += [root >= 0, root * root == square]
        return root


def _example(facts):
    """Return values that satisfy all the facts, or None if there are none."""
    solver = z3.SolverFor("QF_NRA")
    solver.set(rlimit=_STEPS)
    solver.add(*facts)
    verdict = solver.check()
    assert verdict != z3.unknown, f"Z3 gave up: {solver.reason_unknown()}"
    return solver.model() if verdict == z3.sat else None
