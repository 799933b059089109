"""Timing, printing figures as Markdown tables, and failing on a wrong result."""

import sys
from statistics import median
from time import perf_counter


class WrongResult(Exception):
    """A result disagrees with its oracle. A slow or inaccurate one is only reported."""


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


def check(holds, fault):
    """Raise `WrongResult` unless a result is right."""
    if not holds:
        raise WrongResult(fault)


def run(benchmarks, *arguments):
    """Run each benchmark under a heading, and exit with an error if any result was wrong."""
    wrong = []
    for benchmark in benchmarks:
        print(f"\n## {benchmark.__name__}\n\n{benchmark.__doc__.splitlines()[0]}", flush=True)
        try:
            benchmark(*arguments)
        except WrongResult as fault:
            print(f"\nWRONG: {fault}.", flush=True)
            wrong.append(benchmark.__name__)
    if wrong:
        sys.exit(f"Wrong results: {', '.join(wrong)}")
