"""Each `load` imports a small package afresh, as a new process would."""

import errno
import importlib
import sys
from pathlib import Path

import pytest

from numkern import backends

HELPER = "from numba.extending import register_jitable\n@register_jitable\ndef value(): return {}"
LOOP = """
from ._disk_cache import cache_on_disk
from .helper import value
import numba

@numba.njit
def loop(x):
    return x * value()

cache_on_disk(loop)
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / "cached"
    folder.mkdir()
    source = Path(backends.__file__).with_name("_disk_cache.py").read_text()
    (folder / "_disk_cache.py").write_text(source)
    (folder / "helper.py").write_text(HELPER.format(2))
    (folder / "main.py").write_text(LOOP)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    return folder


def load():
    for name in [name for name in sys.modules if name.partition(".")[0] == "cached"]:
        del sys.modules[name]
    return importlib.import_module("cached.main").loop


def run(x=1):
    """Return the result, and whether the code came from the disk."""
    loop = load()
    return loop(x), bool(loop.stats.cache_hits)


def no_space(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_an_upgrade_compiles_again_and_replaces_the_old_files(package):
    assert [run(), run()] == [(2, False), (2, True)]
    files = set(package.rglob("*.nb?"))
    (package / "helper.py").write_text(HELPER.format(3))
    assert [run(), run()] == [(3, False), (3, True)]
    (package / "main.py").write_text("\n" + LOOP)
    assert run() == (3, False)
    assert set(package.rglob("*.nb?")) == files


@pytest.mark.parametrize("share", [0, 0.5])
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_file_is_replaced(package, pattern, share):
    run()
    (file,) = package.rglob(pattern)
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    assert [run(), run()] == [(2, False), (2, True)]


@pytest.mark.parametrize("writer", ["IndexDataCacheFile._save_data", "os.makedirs"])
def test_a_disk_that_fills_during_an_upgrade_leaves_no_old_code(package, writer):
    run()
    (package / "helper.py").write_text(HELPER.format(3))
    loop = load()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(f"numba.core.caching.{writer}", no_space)
        assert loop(1) == 3
    assert [run(), run()] == [(3, False), (3, True)]


def test_an_emptied_index_on_a_full_disk(package, monkeypatch):
    run()
    next(package.rglob("*.nbi")).write_bytes(b"")
    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile._open_for_write", no_space)
    assert run() == (2, False)


def test_code_for_other_types_is_not_run(package):
    # Two processes that compile at once can give their data files the same name.
    loop = load()
    assert (loop(1), loop(0.25)) == (2, 0.5)
    of_integers, of_floats = sorted(package.rglob("*.nbc"))
    of_floats.write_bytes(of_integers.read_bytes())
    assert run(0.25) == (0.5, False)
