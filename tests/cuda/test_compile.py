"""Every kernel compiles for an H100, in each precision. This needs numba-cuda, but no GPU."""

import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from tests.marks import SIMULATED

pytest.importorskip("numba_cuda")
if SIMULATED:
    pytest.skip("the simulator compiles nothing", allow_module_level=True)

from numkern.backends.cuda import _backend, _jit  # noqa: F401  the first declares the kernels

CASES = {f"{k.function.__name__}-{real}": (k, real) for k in _jit.KERNELS for real in k.signatures}


@pytest.fixture(scope="module", params=CASES)
def ptx(request):
    kernel, real = CASES[request.param]
    with pytest.MonkeyPatch.context() as patch:
        hopper = SimpleNamespace(compute_capability=(9, 0))
        patch.setattr("numba.cuda.dispatcher.get_current_device", lambda: hopper)
        types = kernel.numba_types(real)
        return _jit.cuda.compile_ptx(
            kernel.function, types, cc=(9, 0), launch_bounds=kernel.bounds
        )[0]


def test_it_compiles_to_one_kernel(ptx):
    assert ".target sm_90" in ptx
    assert ptx.count(".entry") == 1
    assert ".extern .func" not in ptx


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
def test_it_assembles_without_spills(ptx, tmp_path):
    (tmp_path / "kernel.ptx").write_text(ptx)
    command = ["ptxas", "-v", "-arch=sm_90", "kernel.ptx"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", run.stderr)) == {"0"}, run.stderr


def test_a_kernel_comes_from_the_disk_unless_that_is_stale_or_damaged(tmp_path, monkeypatch):
    hopper = SimpleNamespace(compute_capability=(9, 0), id=0)
    context = SimpleNamespace(device=hopper)
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: hopper)
    monkeypatch.setattr("numba.cuda.cudadrv.devices.get_context", lambda: context)
    monkeypatch.setattr("numba.cuda.dispatcher._Kernel.bind", lambda k: k._codelibrary.get_cubin())
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    kernel = min(_jit.KERNELS, key=lambda kernel: len(kernel.function.__code__.co_code))

    def from_disk():
        dispatcher = kernel._compile("f8")
        assert dispatcher.specialized
        return bool(dispatcher.stats.cache_hits)

    assert [from_disk(), from_disk()] == [False, True]
    next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    assert [from_disk(), from_disk()] == [False, True]
    monkeypatch.setattr("numkern.backends._disk_cache._SOURCES", b"upgraded")
    assert not from_disk()
