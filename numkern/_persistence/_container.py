"""The file: an uncompressed zip of a JSON manifest and .npy arrays."""

import json
import math
import os
import secrets
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy

from .._typing import Array

VERSION = 3
_MANIFEST = "manifest.json"


class NewerFormatError(Exception):
    """The file is of a format that this release does not know."""


def is_storable(dtype: np.dtype[Any]) -> bool:
    """Return whether values of this type are plain bytes that mean the same on every machine."""
    return dtype.itemsize > 0 and (dtype.kind in "biuSUMm" or dtype.char in "efd")


def write_file(path: str | os.PathLike[str], tree: Any, arrays: dict[str, Array]) -> None:
    """Replace `path` in one step, once the whole of the new file is on disk."""
    target = Path(os.path.realpath(path))  # a link keeps pointing at the model
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {os.fspath(path)!r}: its folder does not exist.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot save to {os.fspath(path)!r}: it exists, and is not a file.")
    manifest = {"format": "numkern", "version": VERSION, "model": tree}
    draft = target.with_name(f".numkern-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            with ZipFile(file, "w") as archive:
                archive.writestr(ZipInfo(_MANIFEST), json.dumps(manifest, allow_nan=False))
                for name, array in arrays.items():
                    info = ZipInfo(name)
                    info.file_size = array.nbytes  # from which zipfile chooses 64-bit sizes
                    with archive.open(info, "w") as entry:
                        npy.write_array(entry, array, version=(1, 0), allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def read_file(file: IO[bytes]) -> tuple[int, Any, Callable[[str], Array]]:
    """Return the version, the model's tree, and a reader of its arrays while `file` is open."""
    archive = ZipFile(file)
    entries = {info.filename: info for info in archive.infolist()}
    if sum(info.compress_size for info in entries.values()) > os.fstat(file.fileno()).st_size:
        raise ValueError("its entries declare more bytes than it holds")

    def take(name: str) -> ZipInfo:
        # Uncompressed, and read once: so the arrays cannot outgrow the file.
        info = entries.pop(name)
        if info.compress_type != ZIP_STORED or info.file_size != info.compress_size:
            raise ValueError(f"{name} is compressed, or declares more bytes than it holds")
        return info

    manifest = json.loads(archive.read(take(_MANIFEST)))
    version = manifest["version"]
    if manifest["format"] != "numkern" or type(version) is not int or version < 1:
        raise ValueError("its manifest is of another format")
    if version > VERSION:
        raise NewerFormatError(f"its format is {version}, and this release reads up to {VERSION}")
    return version, manifest["model"], lambda name: _read_array(archive, take(name))


def _read_array(archive: ZipFile, info: ZipInfo) -> Array:
    with archive.open(info) as entry:
        if npy.read_magic(entry) != (1, 0):
            raise ValueError(f"{info.filename} is not of .npy version 1.0")
        shape, _, dtype = npy.read_array_header_1_0(entry)
        if not is_storable(dtype):
            raise ValueError(f"{info.filename} has the unsupported type {dtype}")
        if math.prod(shape) * dtype.itemsize != info.file_size - entry.tell():
            raise ValueError(f"{info.filename} does not hold the shape {shape} that it declares")
        entry.seek(0)
        array: Array = npy.read_array(entry, allow_pickle=False)
    array = array.astype(dtype.newbyteorder("="), copy=False)
    if dtype.kind == "U" and (array.ravel().view(np.uint32) > sys.maxunicode).any():
        raise ValueError(f"{info.filename} holds text that is not Unicode")
    return array
