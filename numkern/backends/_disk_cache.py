"""Numba's disk cache, made to notice an upgrade and to survive a damaged or a full disk.

Numba compares only the file that defines a function, and so misses changes to its helpers. It has
no public hook for this, so the store of each dispatcher is replaced.
"""

import hashlib
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

# Compiled code uses nothing from outside this package.
_SOURCES = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
).digest()


def cache_on_disk(dispatcher: Any) -> None:
    """Make a CPU or CUDA dispatcher keep what it compiles, if some folder is writable."""
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        return
    cache = dispatcher._cache
    function = dispatcher.py_func
    # Numba's own name holds a line number, so each upgrade would leave the old files behind.
    name = f"{function.__module__}.{function.__name__}.{sys.implementation.cache_tag}"
    stamp = _SOURCES, cache._cache_file._source_stamp
    files = type(cache._cache_file)(cache.cache_path, name, stamp)
    cache._cache_file = _CheckedFiles(files, stamp)
    cache._guard_against_spurious_io_errors = partial(suppress, OSError)


class _CheckedFiles:
    """Numba's index and data files, of which each data file says what it holds.

    The index is written first. If the disk then fills up, or another process takes the same file
    name, the index points at code for older sources or for other types.
    """

    def __init__(self, files: Any, stamp: Any) -> None:
        self._files = files
        self._stamp = stamp

    def load(self, key: Any) -> Any:
        try:
            stamp, saved_key, code = self._files.load(key) or (None, None, None)
        except Exception:  # a damaged pickle raises many types
            self.flush()
            return None
        return code if (stamp, saved_key) == (self._stamp, key) else None

    def save(self, key: Any, code: Any) -> None:
        self.load(key)  # raises OSError if a damaged index cannot be replaced
        self._files.save(key, (self._stamp, key, code))

    def flush(self) -> None:
        self._files.flush()
