"""The memory budget of a fit or a prediction."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ._checks import check_number

_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
# For cgroups v2 and v1: the folder, the limit, the usage, and the part of that which is disk cache.
_CGROUPS = (
    ("sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"),
    (
        "sys/fs/cgroup/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_inactive_file",
    ),
)


def memory_budget(limit: float | str | None) -> int:
    """Return `memory_limit` in bytes; None is half of the memory now available."""
    if limit is None:
        return available_memory() // 2
    if isinstance(limit, str):
        match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", limit.strip().lower())
        if not match:
            raise ValueError(f"memory_limit must be bytes or text such as '1GB', got {limit!r}.")
        limit = float(match[1]) * (1024 if match[3] else 1000) ** _UNITS[match[2] or ""]
    return int(check_number("memory_limit", limit))


def scratch_memory(budget: int) -> int:
    """Return the part of a budget that is set aside for the threads' tiles."""
    return budget // 6


def reserve(budget: int, needed: float, purpose: str) -> int:
    """Return what is left of the budget for caches, or refuse a job that needs more than it."""
    left = budget - scratch_memory(budget) - int(needed)
    if left < 0:
        raise ValueError(
            f"{purpose} needs a memory_limit of at least {_megabytes(needed * 1.2)} MB, but it "
            f"is {budget / 1e6:.3g} MB. Raise memory_limit, or make the job smaller."
        )
    return left


def available_memory(root: Path = Path("/")) -> int:
    """Return the bytes that this process could still take, within any container's limit."""
    available = 2**32  # where the system does not say
    with suppress(AttributeError, OSError, ValueError):
        available = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    with suppress(OSError, ValueError):
        available = 1024 * _field(root / "proc/meminfo", "MemAvailable:")
    own = set()
    with suppress(OSError):
        own = set(
            re.findall(r"^\d+:(?:memory)?:/(.*)$", (root / "proc/self/cgroup").read_text(), re.M)
        )
    groups = {Path(), *(group for path in map(Path, own) for group in (path, *path.parents))}
    for base, limit, usage, cache in _CGROUPS:
        for folder in (root / base / group for group in groups):
            with suppress(OSError, ValueError):  # a limit of "max" is no number
                free = int((folder / limit).read_text()) - int((folder / usage).read_text())
                if free < available:
                    available = min(available, free + _field(folder / "memory.stat", cache))
    return max(available, 0)


def _field(path: Path, name: str) -> int:
    words = path.read_text().split()
    return int(words[words.index(name) + 1])


def _megabytes(size: float) -> str:
    """Round up, so that the figure quoted is enough."""
    return f"{(size // 10**4 + 1) / 100:.2f}" if size < 10**7 else f"{size // 10**6 + 1:.0f}"
