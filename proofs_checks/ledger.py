"""How a property or a proof is declared, and the record of what each claim has been tried on."""

import functools
from dataclasses import dataclass
from pathlib import Path

from hypothesis import HealthCheck, given, seed, settings, target


@dataclass
class Draws:
    """The options --examples and --seed."""

    examples: int | None = None
    seed: int | None = None


@dataclass
class Entry:
    checks: int = 0
    proofs: int = 0
    cases: int = 0
    pinned: int = 0
    device: str = "cpu"
    closest: float | None = None


DRAWS = Draws()
ENTRIES = {}
_running = [Entry()]


def claims():
    """Return the names of the files that each check one claim."""
    return {path.stem for path in Path(__file__).parent.glob("test_*.py")}


def start(claim, check):
    """Count `check`, and what follows, toward `claim`."""
    entry = _running[0] = ENTRIES.setdefault(claim, Entry())
    entry.checks += 1
    if hasattr(check, "is_proof"):
        entry.proofs += 1
    elif not hasattr(check, "hypothesis"):
        entry.pinned += 1


def note_device(device):
    """Record that the running claim has computed on `device`."""
    _running[0].device = device


def proof(check):
    """Mark a check that works on symbols, and so covers every value that they can take."""
    check.is_proof = True
    return check


def holds(cases, **strategies):
    """Like `given`, for that many `cases` unless the run asks otherwise, and counting them."""

    def decorate(check):
        @functools.wraps(check)
        def counted(**arguments):
            _running[0].cases += 1
            check(**arguments)

        # Neither a busy machine nor a first call that compiles must fail a claim.
        patient = settings(
            max_examples=DRAWS.examples or cases,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=[HealthCheck.too_slow],
        )
        test = patient(given(**strategies)(counted))
        return test if DRAWS.seed is None else seed(DRAWS.seed)(test)

    return decorate


def press(value, bound, rounding):
    """Require value ≤ bound·(1 + rounding), and steer the search toward the bound."""
    assert value <= bound * (1 + rounding)
    if bound > 0:
        ratio, entry = float(value / bound), _running[0]
        target(ratio)
        entry.closest = ratio if entry.closest is None else max(entry.closest, ratio)
