"""Running the property suite on this copy of numkern: ``python -m numkern verify``."""

import os
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from . import __version__
from .backends import NoGPUError, get_backend

_PACKAGE = Path(__file__).parent
_NEEDED = ("cvxpy", "hypothesis", "mpmath", "pytest", "sympy", "z3")


def run_suite(claims: Sequence[str], examples: int | None, seed: int | None, device: str) -> int:
    """Check the named claims, or else all; return the exit status."""
    folder = _folder()
    files = _files(folder, claims)
    _require_extra()
    try:
        get_backend(device)
    except NoGPUError as error:
        raise SystemExit(str(error)) from None

    options = [f"--device={device}"]
    if examples is not None:
        options.append(f"--examples={examples}")
    if seed is not None:
        options.append(f"--seed={seed}")
    print(f"Checking numkern {__version__} in {_PACKAGE}, with {' '.join(options)}", flush=True)
    return _run_pytest(folder, [*options, *files])


def _folder() -> Path:
    """Return where the suite is: inside an installed package, and beside it in a checkout."""
    installed = _PACKAGE / "_proofs"
    return installed if installed.is_dir() else _PACKAGE.parent / "proofs_checks"


def _files(folder: Path, claims: Sequence[str]) -> list[str]:
    known = {path.stem.removeprefix("test_"): path for path in sorted(folder.glob("test_*.py"))}
    if not known:
        raise SystemExit(f"The property suite is missing from {_PACKAGE}. Install numkern again.")
    for claim in claims:
        if claim not in known:
            raise SystemExit(f"There is no claim {claim!r}. Choose from: {', '.join(known)}.")
    return [str(known[claim]) for claim in claims or known]


def _require_extra() -> None:
    missing = [module for module in _NEEDED if find_spec(module) is None]
    if missing:
        raise SystemExit(
            f"The property suite needs {', '.join(missing)}. Install numkern's extra verify: "
            'in a checkout, pip install ".[verify]".'
        )


def _run_pytest(folder: Path, arguments: list[str]) -> int:
    """Run apart from the user's own pytest settings and plugins, and leave no files behind."""
    import pytest

    os.environ.pop("PYTEST_ADDOPTS", None)
    os.environ.pop("PYTEST_PLUGINS", None)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = scratch
        settings = ["-c", str(folder / "verify.ini"), f"--confcutdir={folder}"]
        return int(pytest.main([*settings, *arguments]))
