"""The demo's running time."""

import os
import subprocess
import sys
from functools import partial
from tempfile import TemporaryDirectory

from .report import row, table, timed


def demo(data):
    """`python -m numkern demo` in a new process, with an empty compile cache and a full one."""
    with TemporaryDirectory() as cache:
        command, env = [sys.executable, "-m", "numkern", "demo"], {"NUMBA_CACHE_DIR": cache}
        run = partial(
            subprocess.run, command, env=os.environ | env, check=True, capture_output=True
        )
        cold, warm = timed(run, 1, warm=False)[1], timed(run, warm=False)[1]
    table("cold", "warm")
    row(f"{cold:.1f} s", f"{warm:.1f} s")
