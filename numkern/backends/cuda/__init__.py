"""The CUDA backend. Importing this package touches nothing of CUDA; `cuda_backend` does."""

from importlib import import_module
from importlib.util import find_spec

from numba import config

from ..._memory import memory_budget
from ..._share import own_memory
from .._interface import Backend
from ..cpu import CPUBackend

_USABLE = 0.9  # of the free memory; CUDA's libraries allocate outside our pool
_INSTALL = "Install numkern's extra cuda12 or cuda13, whichever suits the driver"


class NoGPUError(ValueError):
    """Something that device="cuda" needs is missing."""

    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(reason, advice)
        self.reason = reason
        self._advice = advice

    def __str__(self) -> str:
        return f"device='cuda' cannot be used: {self.reason}. {self._advice}, or use device='cpu'."


def cuda_backend(n_jobs: int | None, memory_limit: float | str | None) -> Backend:
    """Return the backend of the current GPU, or of the simulator if that is switched on."""
    host = CPUBackend(n_jobs, memory_budget(memory_limit))
    if not config.ENABLE_CUDASIM:
        _require_gpu()
    from ._backend import CUDABackend
    from ._devices import GPU, Device
    from ._simulator import Simulator

    device: Device = Simulator() if config.ENABLE_CUDASIM else GPU()
    free = device.free_memory()
    # A cache is allocated whole, so a generous limit must not promise more than there is.
    budget = own_memory(free) if memory_limit is None else min(host.budget, int(_USABLE * free))
    return CUDABackend(device, host, budget)


def has_gpu() -> bool:
    """Return whether `cuda_backend` would run on a GPU."""
    if config.ENABLE_CUDASIM:
        return False
    try:
        _require_gpu()
    except NoGPUError:
        return False
    return True


def _require_gpu() -> None:
    packages = {"cupy": "CuPy", "numba_cuda": "numba-cuda"}
    missing = [name for module, name in packages.items() if find_spec(module) is None]
    if missing:
        verb = "is" if len(missing) == 1 else "are"
        raise NoGPUError(f"{' and '.join(missing)} {verb} not installed", _INSTALL)
    try:
        count = import_module("cupy").cuda.runtime.getDeviceCount()
        reason = "it counts no device"
    except ImportError as error:
        raise NoGPUError(f"CuPy cannot load ({str(error).strip()})", _INSTALL) from error
    except RuntimeError as error:
        count = 0
        reason = str(error)
    if not count:
        raise NoGPUError(
            f"CUDA finds no GPU with a recent enough driver ({reason})",
            "Check nvidia-smi and CUDA_VISIBLE_DEVICES",
        )
    try:
        ready = import_module("._jit", __name__).cuda.is_available()
    except ImportError as error:
        raise NoGPUError(f"numba-cuda cannot load ({error})", _INSTALL) from error
    if not ready:
        raise NoGPUError("numba-cuda cannot start the driver", "Check the output of numba -s")
