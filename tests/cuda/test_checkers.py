"""The race checker and the stand-in for CuPy can fail, and the stand-in invents nothing."""

import numpy as np
import pytest

from tests.cuda import strict_cupy, strict_memory
from tests.cuda.racecheck import Launch

cuda = None  # `Launch` supplies it


def sound(out):
    shared = cuda.shared.array(2, float)
    shared[cuda.threadIdx.x] = cuda.threadIdx.x
    cuda.syncthreads()
    cuda.atomic.max(out, cuda.blockIdx.x, shared[1 - cuda.threadIdx.x])


def no_barrier(out):
    if cuda.blockIdx.x == 0:
        out[cuda.threadIdx.x] = out[1 - cuda.threadIdx.x]


def two_blocks(out):
    out[cuda.threadIdx.x] = 1
    cuda.syncthreads()


def one_waits(out):
    if cuda.threadIdx.x:
        cuda.syncthreads()


def unwritten(out):
    return cuda.shared.array(2, float)[0]


def negative(out):
    return out[-1]


def test_a_sound_kernel_passes():
    out = np.zeros(2)
    Launch(2).run(sound, 2, [out])
    assert out.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (no_barrier, "a race"),
        (two_blocks, "a race"),
        (one_waits, "different barriers"),
        (unwritten, "before a write"),
        (negative, "negative index"),
    ],
)
def test_a_faulty_kernel_fails(function, message):
    with pytest.raises(AssertionError, match=message):
        Launch(2).run(function, 2, [np.zeros(2)])


@pytest.mark.parametrize(
    "mix", [lambda a, b: a + b, lambda a, b: b @ a, lambda a, b: np.asarray(a), np.vdot]
)
def test_the_two_kinds_of_array_do_not_mix(mix):
    with pytest.raises(TypeError):
        mix(strict_cupy.ones(2), np.ones(2))


def test_a_pool_that_is_dropped_first_leaks(monkeypatch):
    monkeypatch.setattr(strict_memory.driver, "held", 0)
    pool = strict_memory.MemoryPool()
    pointer = pool.malloc(512)
    pool.free_all_blocks()
    del pool, pointer
    assert strict_memory.driver.held == 512


def test_cupy_has_all_that_the_stand_in_has():
    cupy = pytest.importorskip("cupy")
    if cupy is strict_cupy:
        pytest.skip("needs the real CuPy")
    for owner, names in [
        (cupy, strict_cupy.FUNCTIONS),
        (cupy.linalg, strict_cupy.LINALG),
        (cupy.ndarray, strict_cupy.METHODS),
        (cupy.cuda, ["Device", "MemoryPointer", "UnownedMemory", "using_allocator"]),
    ]:
        assert not set(names) - set(dir(owner))
