"""The arrays of a .npy or .npz file. Pickles are never run."""

import math
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from inbore.io.limits import check_size


def load_numpy(path: Path) -> dict[str, NDArray[Any]]:
    if path.suffix.lower() == ".npy":
        with path.open("rb") as stream:
            if not _is_plain(stream, path.stat().st_size, path):
                raise ValueError("it holds pickled objects")
        return {"data": np.load(path, mmap_mode="r")}
    variables = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as stream:
                if _is_plain(stream, member.file_size, path):
                    stream.seek(0)
                    variables[member.filename.removesuffix(".npy")] = npy.read_array(stream)
    return variables


def _is_plain(stream: IO[bytes], size: int, path: Path) -> bool:
    first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    check_size(shape, path)
    if not dtype.hasobject and math.prod(shape) * dtype.itemsize > size - stream.tell():
        raise ValueError("it is truncated")
    return not dtype.hasobject
