import ctypes

import pytest

from numkern.backends.cpu import _cholesky


@pytest.mark.parametrize("integer", [ctypes.c_int32, ctypes.c_int64])
def test_integers_have_the_width_of_the_lapack_at_hand(integer, monkeypatch):
    def ilaver(*parts):
        for address, number in zip(parts, (3, 12, 0), strict=True):
            integer.from_address(address).value = number

    monkeypatch.setattr(_cholesky, "_routine", lambda name, arguments: ilaver)
    assert _cholesky._integer.__wrapped__() is integer
