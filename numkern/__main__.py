"""The command line: ``python -m numkern demo``."""

import argparse

from . import __version__
from ._demo import run_demo


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m numkern")
    parser.add_argument("--version", action="version", version=f"numkern {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo", help="fit the three models on scikit-learn's bundled data")
    parser.parse_args()
    run_demo()


if __name__ == "__main__":
    main()
