"""``python -m numkern verify``. Under tox, these run the installed package."""

import os
import re
import subprocess
import sys

import pytest

from numkern import __main__, _suite

COMMAND = [sys.executable, "-m", "numkern", "verify"]
WITH_A_FAULT = """
import hypothesis, runpy, numkern
# Shrinking and explaining the failures would take most of the time.
hypothesis.settings.register_profile("quick", phases=[hypothesis.Phase.generate])
hypothesis.settings.load_profile("quick")
numkern.theory.operator_norm_bound = lambda gram: 0.0
runpy.run_module("numkern", run_name="__main__")
"""


def refusal(monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", ["numkern", "verify", *arguments])
    with pytest.raises(SystemExit) as stop:
        __main__.main()
    assert stop.value.code
    return f"{stop.value.code} {capsys.readouterr().err}"


def test_it_ignores_the_folder_that_it_runs_in(tmp_path):
    (tmp_path / "conftest.py").write_text("raise SystemExit(7)")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option")
    command = [*COMMAND, "babel", "--examples", "3", "--seed", "5"]
    env = os.environ | {"PYTEST_ADDOPTS": "-k nothing"}
    run = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert re.search(r"^babel +ok +0 +12 +0 +cpu", run.stdout, re.MULTILINE)
    assert {path.name for path in tmp_path.iterdir()} == {"conftest.py", "pytest.ini"}


def test_a_fault_in_the_package_fails_its_claim_only(tmp_path):
    arguments = ["verify", "babel", "operator_norm", "--examples=1"]
    command = [sys.executable, "-c", WITH_A_FAULT, *arguments]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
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
