"""``python -m numkern verify``. Under tox, these run the installed package."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from numkern import __main__, _suite

ROOT = Path(__file__).parent.parent


def verify(folder, *arguments, **environment):
    command = [sys.executable, "-m", "numkern", "verify", *arguments]
    environment = os.environ | environment
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def refusal(monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", ["numkern", "verify", *arguments])
    with pytest.raises(SystemExit) as stop:
        __main__.main()
    assert stop.value.code
    return f"{stop.value.code} {capsys.readouterr().err}"


def test_it_ignores_the_folder_that_it_runs_in(tmp_path):
    (tmp_path / "conftest.py").write_text("raise SystemExit(7)")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option")
    run = verify(tmp_path, "babel", "--examples", "3", "--seed", "5", PYTEST_ADDOPTS="-k nothing")
    assert run.returncode == 0, run.stdout + run.stderr
    assert re.search(r"^babel +ok +0 +12 +0 +cpu", run.stdout, re.MULTILINE)
    assert {path.name for path in tmp_path.iterdir()} == {"conftest.py", "pytest.ini"}


def test_a_fault_in_the_package_fails_its_claim_only(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "numkern", tmp_path / "numkern", ignore=ignore)
    shutil.copytree(ROOT / "proofs_checks", tmp_path / "numkern" / "_proofs", ignore=ignore)
    with (tmp_path / "numkern" / "theory" / "__init__.py").open("a") as module:
        module.write("\noperator_norm_bound = lambda gram: 0.0\n")
    run = verify(tmp_path, "babel", "operator_norm", "--examples", "1")
    assert run.returncode == 1
    results = re.findall(r"^(\w+) +(ok|FAILED) ", run.stdout, re.MULTILINE)
    assert results == [("babel", "ok"), ("operator_norm", "FAILED")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--examples", "0"], "at least 1"),
        (["--device", "tpu"], "invalid choice"),
        (["bable"], "no claim 'bable'. Choose from: a_step"),
    ],
)
def test_bad_arguments(monkeypatch, capsys, arguments, message):
    assert message in refusal(monkeypatch, capsys, *arguments)


def test_it_names_what_is_missing(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert "device='cuda' cannot be used" in refusal(monkeypatch, capsys, "--device", "cuda")
    monkeypatch.setattr(_suite, "find_spec", lambda module: None if module == "z3" else module)
    assert "needs z3. Install numkern's extra verify" in refusal(monkeypatch, capsys)
