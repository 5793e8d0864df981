"""MRD files: HDF5, or a saved stream."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import ParseError

import h5py
import numpy as np
from numpy.typing import NDArray

from inbore.errors import InboreError, InputError
from inbore.io.assembly.image import Image
from inbore.io.assembly.pairing import group_images
from inbore.io.assembly.scans import scan_of
from inbore.io.inputs import File
from inbore.io.limits import check_size
from inbore.io.mrd.decoder import MrdDecoder
from inbore.io.scan import Scan, unreadable

_UNREADABLE = (OSError, ValueError, LookupError, TypeError, ZeroDivisionError, ParseError)
_CONFIG_FILE, _CONFIG_TEXT, _HEADER, _CLOSE, _TEXT, _IMAGE = 1, 2, 3, 4, 5, 1022
_CONFIG_FILE_BYTES = 1024
_DATA_TYPES = dict(enumerate(("<u2", "<i2", "<u4", "<i4", "<f4", "<f8", "<c8", "<c16"), 1))


@dataclass(frozen=True, slots=True, eq=False)
class _MrdPixels:
    path: str
    number: int
    shape: tuple[int, ...]
    read: Callable[[], NDArray[Any]]
    is_whole: bool = True
    is_seekable = False

    @property
    def whole_planes(self) -> int:
        return math.prod(self.shape[:-2]) * self.is_whole

    @property
    def name(self) -> str:
        return f"{self.path} (image {self.number})"

    def load(self, planes: Sequence[int]) -> Iterator[NDArray[Any]]:
        try:
            values = self.read()
            if values.dtype.names:
                values = values.view(f"c{values.dtype.itemsize}")
            stored = values.reshape(self.whole_planes, *self.shape[-2:])
            return (stored[plane] for plane in planes)
        except _UNREADABLE as error:
            raise InputError(f"Cannot read {self.name}: {error}. Save it again.") from None


def mrd_scans(paths: list[str]) -> list[Scan]:
    scans = []
    for path in paths:
        name = Path(path).name
        try:
            scans += [scan_of(group, name) for group in group_images(_images(path))]
        except InputError as error:
            scans.append(unreadable(name, "MRD", error, is_stray=True))
    return scans


def _images(path: str) -> list[Image]:
    try:
        images = list(_in_hdf5(path) if h5py.is_hdf5(path) else _in_stream(path))
    except InboreError:
        raise
    except _UNREADABLE as error:
        raise InputError(f"Cannot read {path} as MRD: {error}. Save it again.") from None
    if not images:
        raise InputError(f"{path} holds no MRD images. If it is raw data, reconstruct it first.")
    return images


def _shape(header: Any, path: str) -> tuple[int, ...]:
    shape = int(header["channels"]), *map(int, header["matrix_size"][::-1])
    check_size(shape, path)
    return shape


def _in_hdf5(path: str) -> Iterator[Image]:
    # It stays open for as long as its images are held.
    file = h5py.File(path)
    for dataset in _groups(file):
        xml = dataset["xml"][0] if "xml" in dataset else b""
        decoder = MrdDecoder(xml, (path, dataset.name))
        for group in _groups(dataset):
            if not {"header", "attributes", "data"} <= set(group):
                continue
            data = group["data"]
            check_size(data.shape[1:], path)
            check_size(data.shape[:1], path)
            is_complex = bool(data.dtype.names) or data.dtype.kind == "c"
            for number, (header, attributes) in enumerate(
                zip(group["header"][: len(data)], group["attributes"][: len(data)], strict=True)
            ):
                if (shape := _shape(header, path)) != data.shape[1:]:
                    raise ValueError(f"image {number} claims {shape}, but has {data.shape[1:]}")
                pixels = _MrdPixels(path, number, shape, partial(data.__getitem__, number))
                yield from decoder.decode(header, attributes, pixels, is_complex)


def _groups(parent: Any) -> list[Any]:
    return [item for item in parent.values() if isinstance(item, h5py.Group)]


def _in_stream(path: str) -> Iterator[Image]:
    try:
        from ismrmrd.hdf5 import image_header_dtype
    except ImportError:
        raise InputError(
            f'{path} is no HDF5 file. To read it as an MRD stream, run pip install ".[live]".'
        ) from None
    decoder, size, number = MrdDecoder(b"", path), Path(path).stat().st_size, 0
    with File(path).open() as stream:
        while (message := _integer(stream, 2)) not in (_CLOSE, 0):
            if message == _CONFIG_FILE:
                stream.read(_CONFIG_FILE_BYTES)
            elif message in (_CONFIG_TEXT, _TEXT, _HEADER):
                text = stream.read(min(_integer(stream, 4), size))
                decoder = MrdDecoder(text, path) if message == _HEADER else decoder
            elif message == _IMAGE:
                fields = stream.read(image_header_dtype.itemsize)
                attributes = stream.read(min(_integer(stream, 8), size))
                if stream.tell() == size:  # It broke off, and the assembler will say where.
                    return
                (header,) = np.frombuffer(fields, image_header_dtype)
                shape, dtype = _shape(header, path), np.dtype(_DATA_TYPES[header["data_type"]])
                start, length = stream.tell(), math.prod(shape) * dtype.itemsize
                read = partial(_read_array, path, start, length, dtype)
                pixels = _MrdPixels(path, number, shape, read, stream.seek(length, 1) <= size)
                yield from decoder.decode(header, attributes, pixels, dtype.kind == "c")
                number += 1
            else:
                raise ValueError(f"it has a message of type {message}, which is no image")


def _integer(stream: IO[bytes], size: int) -> int:
    return int.from_bytes(stream.read(size), "little")


def _read_array(path: str, start: int, length: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.frombuffer(File(path).read(start, length), dtype)
