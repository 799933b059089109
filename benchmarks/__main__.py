"""Run the quick benchmarks, or those named. It fails only if a result is wrong."""

import argparse
import os
import platform
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from .report import run

# name: module. Each is imported only when it runs, so that it alone needs its peers.
QUICK = {
    **dict.fromkeys(["optimum", "speed"], "classifier"),
    **dict.fromkeys(["untuned", "regression", "noise", "outliers"], "held_out"),
    **dict.fromkeys(["fits", "one_row"], "svc_fits"),
    "verification": "verification",
    **dict.fromkeys(["tanimoto", "spectrum"], "kernels"),
    **dict.fromkeys(["retrieval", "nca"], "metric"),
    **dict.fromkeys(["open_set", "few_pairs", "thresholds", "few_labels"], "supervision"),
    **dict.fromkeys(["denoise", "preimages"], "denoising"),
    **dict.fromkeys(["lasso", "dictionary"], "dictionary"),
    "admm": "admm",
    "demo": "demo",
    "rates": "rates",
}
# These take several minutes, and run only when named.
LARGE = {
    **dict.fromkeys(
        ["arena", "arena_time", "text", "wide", "spread", "groups", "hidden", "later"], "jobs"
    ),
    **dict.fromkeys(["pools", "learning", "shapley"], "decisions"),
    **dict.fromkeys(["small_classes", "small_numbers"], "auto"),
    **{f"large_{name}": "auto_scale" for name in ("tables", "growth", "million", "fashion")},
    **dict.fromkeys(["magic", "growth", "fashion"], "scale"),
}
ALL = QUICK | LARGE


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/data.md")
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(ALL))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(ALL):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")

    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "scikit-learn"))
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {packages}")
    names = arguments.names or QUICK
    run((getattr(import_module(f"benchmarks.{ALL[name]}"), name) for name in names), arguments.data)


if __name__ == "__main__":
    main()
