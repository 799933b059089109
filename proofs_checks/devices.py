"""Moving the claims' computations to a GPU, for the option --device."""

from numkern.backends import to_host
from numkern.backends.cuda import cuda_backend
from numkern.kernels._base import CompiledKernel

from . import ledger


def move_to_cuda(patch):
    """Make every backend that numkern opens a CUDA one.

    The public functions on arrays take no `device`, so the choice is made where they all get their
    backend. What numkern computes on the host in any fit, such as a regulariser, stays there.
    """

    def open_backend(n_jobs, memory_limit):
        ledger.note_device("cuda")
        return cuda_backend(n_jobs, memory_limit)

    evaluate = CompiledKernel.__call__
    patch.setattr("numkern.backends.CPUBackend", open_backend)
    patch.setattr(CompiledKernel, "__call__", lambda *arguments: to_host(evaluate(*arguments)))
