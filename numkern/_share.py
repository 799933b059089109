"""This process's share of the machine, so that the workers of a parallel search do not compete."""

import os
from functools import cache
from multiprocessing import current_process

from joblib import cpu_count

#: Those that this process may use. Counting them takes longer than a small prediction.
all_cores = cache(cpu_count)


def own_cores() -> int:
    """Return the cores to use by default. joblib gives its workers theirs in OMP_NUM_THREADS."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    allowed = int(outermost) if outermost.isdecimal() else 0
    return int(min(allowed or all_cores(), all_cores()))


def own_memory(free: int) -> int:
    """Return the bytes to use by default: half of those `free`, shared among joblib's workers.

    Any other process that is held to a few threads may well have the machine to itself.
    """
    in_worker = current_process().name.startswith("LokyProcess")
    return int(free // 2 * own_cores() // all_cores()) if in_worker else free // 2
