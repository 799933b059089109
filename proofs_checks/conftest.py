"""The profiles, and the closing table."""

from collections import Counter
from pathlib import Path

import pytest
from hypothesis import Phase, settings

pytest.register_assert_rewrite("proofs_checks.ledger")

from proofs_checks import ledger  # noqa: E402

seeded = settings.get_profile("seeded")
settings.register_profile("thorough", seeded, max_examples=50 * seeded.max_examples)
# A mutant's first failure is enough, and shrinking it would take most of the time.
settings.register_profile(
    "mutants", seeded, phases=[Phase.generate, Phase.target], report_multiple_bugs=False
)


def pytest_runtest_setup(item):
    if item.path.stem in ledger.claims():
        ledger.start(item.path.stem, pinned=not hasattr(item.obj, "hypothesis"))


def pytest_terminal_summary(terminalreporter):
    if not ledger.ENTRIES:
        return
    broken = [*terminalreporter.stats.get("failed", []), *terminalreporter.stats.get("error", [])]
    failures = Counter(Path(report.fspath).stem for report in broken)
    row = "{:28}{:>8}{:>8}{:>8}{:>20}".format
    terminalreporter.section("claims")
    terminalreporter.line(row("claim", "cases", "pinned", "failed", "closest approach"))
    for claim, entry in sorted(ledger.ENTRIES.items()):
        closest = "-" if entry.closest is None else f"{entry.closest:.9f}"
        name = claim.removeprefix("test_")
        terminalreporter.line(row(name, entry.cases, entry.pinned, failures[claim], closest))
    terminalreporter.line("The closest approach is the largest value / bound in the drawn cases.")
