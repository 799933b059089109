"""The memory budget of a fit."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ._checks import check_number

_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_budget(limit: float | str | None) -> int:
    """Return `memory_limit` in bytes; None is a quarter of the machine's or container's memory."""
    if limit is None:
        return _installed() // 4
    if isinstance(limit, str):
        match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", limit.strip().lower())
        if not match:
            raise ValueError(f"memory_limit must be bytes or text such as '1GB', got {limit!r}.")
        limit = float(match[1]) * (1024 if match[3] else 1000) ** _UNITS[match[2] or ""]
    return int(check_number("memory_limit", limit))


def require_memory(needed: int, budget: int, purpose: str) -> None:
    """Refuse a job whose `purpose` cannot be met within the budget."""
    if needed > budget:
        raise ValueError(
            f"{purpose} needs {needed / 1e6:.3g} MB, but memory_limit leaves {budget / 1e6:.3g} MB "
            "for it. Raise memory_limit."
        )


def _installed() -> int:
    total = 2**33  # where the system does not say
    with suppress(AttributeError, OSError, ValueError):
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            total = min(total, int(Path(path).read_text()))
    return total
