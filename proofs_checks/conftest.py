"""The options, and the closing table. It must work without the checkout's own conftest.py."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import Phase, settings

pytest.register_assert_rewrite(f"{__package__}.ledger")

from . import devices, ledger  # noqa: E402

# A mutant's first failure is enough, and shrinking it would take most of the time.
settings.register_profile(
    "mutants", phases=[Phase.generate, Phase.target], report_multiple_bugs=False
)


def pytest_addoption(parser):
    parser.addoption("--examples", type=int, help="cases to draw for each property")
    parser.addoption("--seed", type=int, help="draw other cases than the default ones")
    with suppress(ValueError):  # a checkout's conftest.py has added it, for both suites
        parser.addoption("--device", default="cpu")


def pytest_configure(config):
    ledger.DRAWS.examples = config.getoption("examples")
    ledger.DRAWS.seed = config.getoption("seed")


@pytest.fixture(scope="package", autouse=True)
def _on_the_chosen_device(pytestconfig):
    with pytest.MonkeyPatch.context() as patch:
        if pytestconfig.getoption("device") != "cpu":
            devices.move_to_cuda(patch)
        yield


def pytest_runtest_setup(item):
    ledger.start(item.path.stem, item.obj)


def pytest_terminal_summary(terminalreporter):
    if not ledger.ENTRIES:
        return
    stats = terminalreporter.stats
    broken = [*stats.get("failed", []), *stats.get("error", [])]
    failures = Counter(Path(report.fspath).stem for report in broken)
    passes = Counter(Path(report.fspath).stem for report in stats.get("passed", []))
    row = "{:27}{:>8}{:>7}{:>7}{:>7}{:>7}{:>14}".format
    terminalreporter.section("claims")
    terminalreporter.line(row("claim", "result", "proofs", "cases", "pinned", "device", "closest"))
    for claim, entry in sorted(ledger.ENTRIES.items()):
        result = "ok" if passes[claim] == entry.checks else "stopped"
        terminalreporter.line(
            row(
                claim.removeprefix("test_"),
                "FAILED" if failures[claim] else result,
                entry.proofs,
                entry.cases,
                entry.pinned,
                entry.device,
                "-" if entry.closest is None else f"{entry.closest:.9f}",
            )
        )
    terminalreporter.line("Proofs are by machine, cases are drawn, and pinned cases are fixed.")
    terminalreporter.line("The closest is the largest value / bound in the drawn cases.")
