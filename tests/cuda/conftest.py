import pytest


@pytest.fixture
def cuda(device):
    """Skip a test of device="cuda" unless --device asks for it."""
    if device != "cuda":
        pytest.skip("needs --device=cuda or --device=stand-in")
