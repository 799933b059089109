"""How often a fit on CUDA turns to the host. The tests' stand-in counts that without a GPU."""

from math import inf

import pytest

from numkern import AutoKernelClassifier, RadiusMarginClassifier
from numkern.kernels import kernel_bank
from tests.cuda import stand_in, strict_cupy

from .classifier import paper_kernels
from .cuda import dataset
from .report import row, table, verdict

COUNTS = "launches", "waits", "calls", "uploads"


def cuda_counts(data):
    """Launches of our kernels, waits for a result, calls to CuPy and uploads, in one fit."""
    table("fit", "rows", "classes", *COUNTS)
    met = True
    with pytest.MonkeyPatch.context() as patch:
        stand_in.install(patch)
        for name, model, shape, most_launches, most_waits in [
            ("20 kernels", RadiusMarginClassifier(paper_kernels(True), C=10), (3000, 2), inf, 60),
            ("the bank", RadiusMarginClassifier(kernel_bank(), C=10), (2000, 10), 303, 216),
            (
                '`C="auto"`',
                RadiusMarginClassifier(kernel_bank(), loss="hinge"),
                (2000, 2),
                inf,
                inf,
            ),
            ("AutoKernel, exact", AutoKernelClassifier(random_state=0), (1000, 2), inf, inf),
            ("AutoKernel, cells", AutoKernelClassifier(random_state=0), (20_000, 2), inf, inf),
        ]:
            counted = strict_cupy.traffic
            counted.clear()
            model.set_params(device="cuda").fit(*dataset(*shape))
            row(name, *shape, *(counted[key] for key in COUNTS))
            met &= counted["launches"] <= most_launches and counted["waits"] <= most_waits
    return verdict("60 waits for 20 kernels; 303 launches and 216 waits for 10 classes", met)
