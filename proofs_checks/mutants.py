"""Show that the suite can fail: ``python -m proofs_checks.mutants [part of a name ...]``.

Each fault is applied to a copy of the library. The run fails if the fault's claim still passes,
or if the fault no longer applies to the code.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from .faults import FAULTS

ROOT = Path(__file__).parent.parent
_SECONDS = 300
# Failures of these kinds show that the mutant or the oracle is broken, not that a check works.
_NO_EVIDENCE = ("NameError", "TypeError", "AttributeError", "RuntimeError")


def check(copy, claims):
    """Run some claims in `copy`, and return "passed", "caught by <test>" or what went wrong."""
    files, report = [f"proofs_checks/test_{claim}.py" for claim in claims], copy / "report.xml"
    options = ["-x", "--tb=short", "--hypothesis-profile=mutants", f"--junitxml={report}"]
    # Bytecode could outlive an edit that keeps a file's length within the same second.
    environment = os.environ | {"PYTHONPATH": str(copy), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-m", "pytest", *options, *files]
    try:
        run = subprocess.run(
            command, cwd=copy, env=environment, capture_output=True, text=True, timeout=_SECONDS
        )
    except subprocess.TimeoutExpired:
        return "TIMED OUT"
    if run.returncode == 0:
        return "passed"
    test = ElementTree.parse(report).find(".//failure/..") if run.returncode == 1 else None
    if test is None or test.find("failure").get("message").startswith(_NO_EVIDENCE):
        return f"BROKEN\n{run.stdout[-2000:]}{run.stderr[-2000:]}"
    return f"caught by {test.get('name')}"


def judge(copy, fault):
    """Apply `fault` to `copy`, run its claim, and undo it."""
    path = copy / "numkern" / fault.path
    source = path.read_text("utf-8") if path.exists() else ""
    if (count := source.count(fault.old)) != 1:
        return f"NO LONGER APPLIES: {fault.old!r} occurs {count} times in {fault.path}"
    path.write_text(source.replace(fault.old, fault.new), "utf-8")
    verdict = check(copy, [fault.claim])
    path.write_text(source, "utf-8")
    return "SURVIVED" if verdict == "passed" else verdict


def main(names):
    faults = [f for f in FAULTS if not names or any(n in f.name or n == f.claim for n in names)]
    if not faults:
        return f"No fault or claim matches {names}."
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        # One copy serves every fault, so Numba compiles once.
        for name in ("numkern", "proofs_checks"):
            shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("conftest.py", "setup.cfg"):
            shutil.copy(ROOT / name, copy)
        if (verdict := check(copy, sorted({fault.claim for fault in faults}))) != "passed":
            return f"The claims must pass without a fault, but: {verdict}"
        caught = 0
        for fault in faults:
            verdict = judge(copy, fault)
            caught += verdict.startswith("caught")
            print(f"{fault.name:36}{verdict}", flush=True)
    print(f"{caught} of {len(faults)} faults caught")
    return int(caught < len(faults))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
