"""Timing, and printing results as Markdown tables."""

from statistics import median
from time import perf_counter


def timed(function, repeats=3, warm=True):
    """Return the last result and the median time, after an untimed call if `warm`."""
    if warm:
        function()
    times = []
    for _ in range(repeats):
        start = perf_counter()
        result = function()
        times.append(perf_counter() - start)
    return result, median(times)


def table(*columns):
    """Start a table."""
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def verdict(target, met):
    """Print whether a target was met, and return that."""
    print(f"\n{'Met' if met else 'MISSED'}: {target}.", flush=True)
    return bool(met)
