"""The memory budget of a fit or a prediction."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from ._checks import check_number
from ._share import own_memory

#: Bytes in a float64.
FLOAT = 8
#: Bytes to plan for each entry of an array whose temporary copies are not counted one by one.
FLOAT_WITH_MARGIN = 8 * FLOAT

_UNIT_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_SCRATCH_PARTS = 6  # one part of a budget in this many is for the threads' tiles


class _CgroupFiles(NamedTuple):
    """Where one version of Linux's control groups keeps its figures."""

    folder: str
    limit: str
    usage: str
    disk_cache: tuple[str, ...]  # the fields of memory.stat for usage that can be reclaimed


_CGROUPS = (
    _CgroupFiles("sys/fs/cgroup", "memory.max", "memory.current", ("active_file", "inactive_file")),
    _CgroupFiles(
        "sys/fs/cgroup/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
)


def memory_budget(limit: float | str | None) -> int:
    """Return `memory_limit` in bytes; None is this process's share of what is now available."""
    if limit is None:
        return own_memory(available_memory())
    if isinstance(limit, str):
        match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", limit.strip().lower())
        if not match:
            raise ValueError(f"memory_limit must be bytes or text such as '1GB', got {limit!r}.")
        number, unit, binary = match.groups("")
        limit = float(number) * (1024 if binary else 1000) ** _UNIT_POWERS[unit]
    return int(check_number("memory_limit", limit))


def scratch_memory(budget: int) -> int:
    """Return the part of a budget that is set aside for the threads' tiles."""
    return budget // _SCRATCH_PARTS


def usable_memory(budget: int) -> int:
    """Return the rest of a budget."""
    return budget - scratch_memory(budget)


def reserve(budget: int, needed: float, purpose: str) -> int:
    """Return what is left of the budget for caches, or refuse a job that needs more than it."""
    left = usable_memory(budget) - int(needed)
    if left < 0:
        enough = needed * _SCRATCH_PARTS / (_SCRATCH_PARTS - 1)
        raise ValueError(
            f"{purpose} needs a memory_limit of at least {_megabytes(enough)} MB, but it "
            f"is {budget / 1e6:.3g} MB. Raise memory_limit, or make the job smaller."
        )
    return left


def available_memory(root: Path = Path("/")) -> int:
    """Return the bytes that this process could still take, within any container's limit."""
    available: int = psutil.virtual_memory().available
    for folder, files in _control_groups(root):
        with suppress(OSError, ValueError):  # a limit of "max" is no number
            limit = int((folder / files.limit).read_text())
            free = limit - int((folder / files.usage).read_text())
            if free < available:  # the statistics are slow to read
                words = (folder / "memory.stat").read_text().split()
                figures = dict(zip(words[::2], words[1::2], strict=True))
                cached = sum(int(figures.get(field, 0)) for field in files.disk_cache)
                available = min(available, free + cached)
    return max(available, 0)


def _control_groups(root: Path) -> Iterator[tuple[Path, _CgroupFiles]]:
    """Yield the folders in which a container may limit this process; psutil ignores them."""
    groups = {Path()}
    with suppress(OSError):
        memberships = (root / "proc/self/cgroup").read_text()
        for own in map(Path, re.findall(r"^\d+:(?:memory)?:/(.*)$", memberships, re.M)):
            groups |= {own, *own.parents}
    for files in _CGROUPS:
        for group in groups:
            yield root / files.folder / group, files


def _megabytes(size: float) -> str:
    """Round up, so that the figure quoted is enough."""
    if size < 10**7:
        return f"{(size // 10**4 + 1) / 100:.2f}"
    return f"{size // 10**6 + 1:.0f}"
