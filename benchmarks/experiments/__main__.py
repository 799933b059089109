"""Run one experiment of docs/experiments.md, and print its tables as Markdown."""

import argparse
from importlib import import_module
from pathlib import Path

from .study import Study

# Each is imported only when it runs, so that it alone needs its peers.
NAMES = (
    "table1",
    "tuning_time",
    "convergence",
    "radius",
    "views",
    "cosines",
    "small_samples",
    "few_functions",
    "rare_classes",
    "unseen_classes",
    "codes",
    "peers_classifier",
    "peers_metric",
    "peers_dictionary",
    "defaults",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks.experiments", description=__doc__)
parser.add_argument("name", choices=NAMES, metavar="name", help=", ".join(NAMES))
parser.add_argument("--data", type=Path, required=True, help="a folder of NAME.npz files")
parser.add_argument("--seeds", type=int, help="how many seeds; by default those of the docs")
parser.add_argument("--images", type=Path, help="a folder in which to save the pictures")
parser.add_argument(
    "--cache",
    type=Path,
    help="a folder that keeps finished measurements, so that a stopped run resumes; "
    "empty it when the code changes",
)
arguments = parser.parse_args()
if not arguments.data.is_dir():
    parser.error(f"{arguments.data} is not a folder")
if arguments.seeds is not None and arguments.seeds < 2:
    parser.error("a spread needs at least 2 seeds")

experiment = import_module(f"{__package__}.{arguments.name}")
print(f"## {arguments.name}\n\n{experiment.__doc__.splitlines()[0]}", flush=True)
experiment.run(Study(arguments.data, arguments.seeds, arguments.cache, arguments.images))
