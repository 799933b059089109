"""How a property is declared, and the record of what each claim has been tried on."""

import functools
from dataclasses import dataclass
from pathlib import Path

from hypothesis import HealthCheck, given, settings, target

_USUAL_CASES = 100  # Hypothesis's default, which the seeded profile keeps


@dataclass
class Entry:
    cases: int = 0
    pinned: int = 0
    closest: float | None = None


ENTRIES = {}
_running = [Entry()]


def claims():
    """Return the names of the files that each check one claim."""
    return {path.stem for path in Path(__file__).parent.glob("test_*.py")} - {"test_index"}


def start(claim, pinned):
    """Count what follows toward `claim`."""
    _running[0] = ENTRIES.setdefault(claim, Entry())
    _running[0].pinned += pinned


def holds(cases, **strategies):
    """Like `given`, for a number of cases that grows with the profile, and counting them."""
    count = max(cases * settings.default.max_examples // _USUAL_CASES, 1)

    def decorate(check):
        @functools.wraps(check)
        def counted(**arguments):
            _running[0].cases += 1
            check(**arguments)

        # A busy machine must not fail a claim.
        patient = settings(max_examples=count, suppress_health_check=[HealthCheck.too_slow])
        return patient(given(**strategies)(counted))

    return decorate


def press(value, bound, rounding):
    """Require value ≤ bound·(1 + rounding), and steer the search toward the bound."""
    assert value <= bound * (1 + rounding)
    if bound > 0:
        ratio, entry = float(value / bound), _running[0]
        target(ratio)
        entry.closest = ratio if entry.closest is None else max(entry.closest, ratio)
