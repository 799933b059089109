"""Run the quick benchmarks, or those named. It fails if a target is missed."""

import argparse
import os
import platform
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

# name: module. Each is imported only when it runs, so that it alone needs its peers.
TARGETS = {
    "optimum": "classifier",
    "accuracy": "classifier",
    "speed": "classifier",
    **dict.fromkeys(["untuned", "regression", "noise", "outliers"], "held_out"),
    **dict.fromkeys(["fits", "one_row"], "svc_fits"),
    "verification": "verification",
    "tanimoto": "kernels",
    "spectrum": "kernels",
    "guide": "kernels",
    "retrieval": "metric",
    "nca": "metric",
    "open_set": "supervision",
    "few_pairs": "supervision",
    "thresholds": "supervision",
    "few_labels": "supervision",
    "denoise": "denoising",
    "preimages": "denoising",
    "lasso": "dictionary",
    "dictionary": "dictionary",
    "admm": "admm",
    "demo": "demo",
}
# These take several minutes, and run only when named.
LARGE = dict.fromkeys(["magic", "multiclass", "growth", "fashion"], "scale")
LARGE |= dict.fromkeys(["small_classes", "small_numbers", "small_peers", "small_threads"], "auto")
LARGE |= dict.fromkeys(["arena", "text", "wide", "spread", "groups", "hidden", "later"], "jobs")
LARGE |= dict.fromkeys(["pools", "learning", "shapley"], "decisions")
LARGE |= {"cuda_counts": "cuda_counts"}
LARGE |= {
    f"large_{name}": "auto_scale"
    for name in ("tables", "svm", "growth", "million", "dask", "fashion")
}
ALL = TARGETS | LARGE


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder of NAME.npz files")
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(ALL))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(ALL):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")

    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "scikit-learn"))
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {packages}")
    missed = []
    for name in arguments.names or TARGETS:
        benchmark = getattr(import_module(f"benchmarks.{ALL[name]}"), name)
        print(f"\n## {name}\n\n{benchmark.__doc__.splitlines()[0]}", flush=True)
        if benchmark(arguments.data) is False:
            missed.append(name)
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
