"""Settings for both test suites."""

import hashlib
import os
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent

# Numba's disk cache misses edits to a helper in another file, so name it after all of them.
sources = b"".join(path.read_bytes() for path in sorted(ROOT.glob("numkern/backends/**/*.py")))
cache = ROOT / ".pytest_cache" / "numba" / hashlib.sha256(sources).hexdigest()[:16]
os.environ["NUMBA_CACHE_DIR"] = str(cache)

# A first example may compile, so no deadline can hold.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        choices=["cpu", "cuda", "stand-in"],
        default="cpu",
        help="what the proofs, tests/cuda and the primitives' tests run on; see docs/gpu.md",
    )


@pytest.fixture(scope="session", autouse=True)
def _stand_in(pytestconfig):
    with pytest.MonkeyPatch.context() as patch:
        if pytestconfig.getoption("device") == "stand-in":
            from tests.cuda import stand_in  # it imports Numba, which reads NUMBA_CACHE_DIR

            stand_in.install(patch)
        yield
