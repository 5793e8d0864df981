"""The arrays of a .npy or .npz file. Pickles are never run."""

import math
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from inbore.io.limits import check_size
from inbore.io.plain.variables import ArrayInFile, Variables

_LEAST_RUN = 2**16
"""Bytes in a row. Shorter reads would go over the same pages of the file again and again."""


def load_numpy(path: Path) -> Variables:
    if path.suffix.lower() == ".npy":
        return {"data": _left_in_file(path)}
    variables: Variables = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as stream:
                shape, _, dtype = _header(stream, member.file_size, path)
                check_size(shape, path)
                if not dtype.hasobject:
                    stream.seek(0)
                    variables[member.filename.removesuffix(".npy")] = npy.read_array(stream)
    return variables


def _left_in_file(path: Path) -> ArrayInFile:
    with path.open("rb") as stream:
        shape, is_fortran, dtype = _header(stream, path.stat().st_size, path)
        offset = stream.tell()
    if dtype.hasobject:
        raise ValueError("it holds pickled objects")

    def mapped() -> np.memmap[Any, Any]:
        """Anew for each slice, since a map's pages count as memory for as long as it is open."""
        return np.memmap(path, dtype, "r", offset, shape, "F" if is_fortran else "C")

    grain = tuple(math.ceil(_LEAST_RUN / (stride or 1)) for stride in mapped().strides)
    return ArrayInFile(path, shape, dtype, grain, lambda index: mapped()[index])


def _header(
    stream: IO[bytes], size: int, path: Path
) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(stream)
    if not dtype.hasobject and math.prod(shape) * dtype.itemsize > size - stream.tell():
        check_size(shape, path)
        raise ValueError("it is truncated")
    return shape, is_fortran, dtype
