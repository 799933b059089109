"""The command line: ``python -m numkern demo`` and ``python -m numkern verify``."""

import argparse
import gc
import sys

from . import __version__
from ._demo import run_demo
from ._suite import run_suite


def main() -> None:
    arguments = _parser().parse_args()
    if arguments.command == "demo":
        gc.freeze()  # or compiling makes the collector scan all that is imported, many times
        run_demo()
    else:
        sys.exit(run_suite(arguments.claims, arguments.examples, arguments.seed, arguments.device))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m numkern")
    parser.add_argument("--version", action="version", version=f"numkern {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo", help="fit four models on scikit-learn's bundled data")

    verify = commands.add_parser("verify", help="check the mathematical claims on this install")
    verify.add_argument("claims", nargs="*", metavar="claim", help="those to check (default: all)")
    verify.add_argument(
        "--examples",
        type=_count,
        metavar="N",
        help="cases to draw for each property (default: its own number)",
    )
    verify.add_argument("--seed", type=int, help="draw other cases than the default ones")
    verify.add_argument(
        "--device", choices=["cpu", "cuda"], default="cpu", help="where numkern computes"
    )
    return parser


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text) >= 1):
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, got {text!r}")
    return int(text)


if __name__ == "__main__":
    main()
