"""Settings for both test suites."""

import gc

import pytest
from hypothesis import settings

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


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk all the imported libraries again


@pytest.fixture(scope="session", autouse=True)
def _stand_in(pytestconfig):
    with pytest.MonkeyPatch.context() as patch:
        if pytestconfig.getoption("device") == "stand-in":
            from tests.cuda import stand_in

            stand_in.install(patch)
        yield
