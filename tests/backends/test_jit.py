import gc

import pytest
from numba.core.errors import TypingError

from numkern.backends.cpu._jit import jit


@pytest.mark.parametrize("enabled", [True, False])
def test_compiling_leaves_the_collector_as_it_was(enabled, monkeypatch):
    monkeypatch.setattr("numkern.backends.cpu._jit.cache_on_disk", lambda loop: None)
    double = jit(lambda x: 2.0 * x)
    (gc.enable if enabled else gc.disable)()
    try:
        assert double(1) == 2
        assert gc.isenabled() == enabled
        with pytest.raises(TypingError):
            double(None)
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
