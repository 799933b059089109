"""Warnings that point at the user's own line."""

import sys
import warnings
from itertools import takewhile
from traceback import walk_stack
from types import FrameType

# What lies between a user's call and our code: pipelines, searches and our context managers.
_PASSED_THROUGH = {"numkern", "sklearn", "joblib", "contextlib"}


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn from the nearest line outside numkern.

    Python shows a warning once for each line, so one that is charged to a line of ours would be
    hidden from every later call in the program.
    """
    frames = (frame for frame, _ in walk_stack(sys._getframe()))
    depth = sum(1 for _ in takewhile(_is_passed_through, frames))
    warnings.warn(message, category, stacklevel=depth + 1)  # noqa: TID251


def _is_passed_through(frame: FrameType) -> bool:
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package in _PASSED_THROUGH
