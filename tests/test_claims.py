"""The page of mathematics, the claims and the faults stay in step."""

import re
from pathlib import Path

from numkern import theory
from proofs_checks.faults import FAULTS
from proofs_checks.ledger import claims

HERE = Path(__file__).parent.parent / "proofs_checks"
PAGE = (HERE.parent / "docs" / "mathematics.md").read_text("utf-8")
SUITE = "".join((HERE / f"{claim}.py").read_text("utf-8") for claim in claims())


def test_each_section_names_one_check_and_each_check_has_one_section():
    link = r"Check: `proofs_checks/(\w+)\.py`"
    checks = [re.findall(link, section) for section in PAGE.split("\n### ")[1:]]
    assert sorted(checks) == sorted([claim] for claim in claims())


def test_each_claim_has_a_status_and_only_a_proof_counts_as_one_by_machine():
    statuses = re.findall(r"^Status: (.*?)Check: `proofs_checks/(\w+)", PAGE, re.M | re.S)
    assert {claim for _, claim in statuses} == claims()
    for status, claim in statuses:
        marks = set(re.findall(r"\*\*(.*?)\*\*", status))
        assert set() < marks <= {"proved by machine", "proved on paper", "sampled"}, claim
        has_proof = "@proof" in (HERE / f"{claim}.py").read_text("utf-8")
        assert ("proved by machine" in marks) == has_proof, claim


def test_each_erratum_names_tests_that_exist():
    rows = re.findall(r"^\| (?:Xie|Gai),.*", PAGE, re.MULTILINE)
    assert rows
    for row in rows:
        names = re.findall(r"`(test_\w+)`", row)
        assert names, row
        assert [name for name in names if f"def {name}(" not in SUITE] == []


def test_each_public_function_is_on_the_page_and_in_a_claim():
    helpers = (HERE / "strategies.py").read_text("utf-8")
    assert [name for name in theory.__all__ if f"`{name}`" not in PAGE] == []
    assert [name for name in theory.__all__ if f"theory.{name}(" not in SUITE + helpers] == []


def test_each_claim_has_a_fault_to_catch():
    assert {f"test_{fault.claim}" for fault in FAULTS} == claims()


def test_the_suite_imports_nothing_that_only_a_checkout_has():
    checkout_only = r"^\s*(?:from|import) (?:benchmarks|proofs_checks|tests)\b"
    for path in HERE.glob("*.py"):
        assert not re.search(checkout_only, path.read_text("utf-8"), re.MULTILINE), path.name
