"""Saved models. docs/file-format.md specifies the format, which every later release must read."""

import os
from typing import Any

from .._typing import Array
from .._warnings import warn
from ._container import VERSION, NewerFormatError, read_file, write_file
from ._models import describe, lost_attributes, rebuild
from ._values import decode, encode


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, which every later release can open.

    The file holds no pickle. It is written atomically: a failed save leaves an old file whole.

    Parameters
    ----------
    model : estimator
        One of numkern's estimators, fitted.
    path : str or path
        Used as given; the usual suffix is ``.numkern``.

    Raises
    ------
    TypeError
        If the model is or holds anything that needs code to restore, such as a ``Pipeline``, a
        subclass or a kernel that is a function. The page "Saving models" shows how to store a
        ``Pipeline``; use ``pickle`` for the others.
    ValueError
        If the model is not fitted, or its attributes were changed so that they disagree.

    See Also
    --------
    load
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"The call is save(model, path), but path is a {type(path).__name__}.")
    arrays: dict[str, Array] = {}
    tree = encode(describe(model), arrays)
    try:  # now, rather than when the file is all that is left of the model
        rebuilt = rebuild(decode(tree, arrays.__getitem__), VERSION)
    except ValueError as error:
        raise ValueError(f"Cannot save this model: {error}. Fit it again.") from error
    lost = lost_attributes(model, rebuilt)
    if lost:
        warn(f"numkern.save does not keep {', '.join(lost)}. Set that again after numkern.load.")
    write_file(path, tree, arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote, in this release or any earlier one.

    Nothing that the file names is imported or called, and its sizes and shapes are checked.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator
        It gives the same output as the saved one, and can be refitted or continue a stream.

    Raises
    ------
    ValueError
        If the file is no saved model, is damaged, or is of a newer format.

    See Also
    --------
    save
    """
    name = os.fspath(path)
    with open(name, "rb") as file:
        try:
            version, tree, read_array = read_file(file)
            return rebuild(decode(tree, read_array), version)
        except MemoryError:
            raise
        except NewerFormatError as error:
            raise ValueError(f"Cannot load {name!r}: {error}. Upgrade numkern.") from None
        except Exception as error:  # the zip, JSON and .npy parsers raise many types
            reason = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
            raise ValueError(
                f"Cannot load {name!r}: it is damaged, or numkern.save did not write it ({reason})."
            ) from error
