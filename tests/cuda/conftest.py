import pytest

from tests.cuda import strict_cupy


@pytest.fixture
def cuda(device):
    """Skip a test of device="cuda" unless --device asks for it."""
    if device != "cuda":
        pytest.skip("needs --device=cuda or --device=stand-in")


@pytest.fixture
def cupy(cuda):
    import cupy

    return cupy


@pytest.fixture
def traffic(cupy):
    if cupy is not strict_cupy:
        pytest.skip("only the stand-in counts transfers")
    strict_cupy.traffic.clear()
    return strict_cupy.traffic
