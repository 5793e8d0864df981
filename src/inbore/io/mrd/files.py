"""MRD files: HDF5, or a saved stream."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any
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

MALFORMED = (OSError, ValueError, LookupError, TypeError, ZeroDivisionError, ParseError)


@dataclass(frozen=True, slots=True, eq=False)
class MrdPixels:
    file: File
    number: int
    shape: tuple[int, ...]
    read: Callable[[], NDArray[Any]]
    is_whole: bool = True
    is_seekable = False

    @property
    def whole_planes(self) -> int:
        return math.prod(self.shape[:-2]) * self.is_whole

    @property
    def path(self) -> str:
        return self.file.path

    @property
    def name(self) -> str:
        return f"{self.file.name} (image {self.number})"

    def load(self, planes: Sequence[int]) -> Iterator[NDArray[Any]]:
        try:
            values = self.read()
            if values.dtype.names:
                values = values.view(f"c{values.dtype.itemsize}")
            stored = values.reshape(self.whole_planes, *self.shape[-2:])
            return (stored[plane] for plane in planes)
        except MALFORMED as error:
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
    except MALFORMED as error:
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
                pixels = MrdPixels(File(path), number, shape, partial(data.__getitem__, number))
                yield from decoder.decode(header, attributes, pixels, is_complex)


def _groups(parent: Any) -> list[Any]:
    return [item for item in parent.values() if isinstance(item, h5py.Group)]


def _in_stream(path: str) -> Iterator[Image]:
    if not find_spec("ismrmrd"):
        raise InputError(
            f'{path} is no HDF5 file. To read it as an MRD stream, run pip install ".[live]".'
        )
    return images_in_stream(File(path), lambda xml: MrdDecoder(xml, path))


def images_in_stream(file: File, decoder_for: Callable[[bytes], MrdDecoder]) -> Iterator[Image]:
    """`decoder_for` is given each XML header. The pixels stay in the file."""
    from inbore.io.mrd.stream import messages

    decoder, number = None, 0
    # If it broke off, the assembler will say where.
    with file.open() as stream, suppress(EOFError):
        size = file.size(stream)
        for message in messages(stream, size):
            if isinstance(message, bytes):
                decoder = decoder_for(message)
                continue
            check_size(message.shape, file.name)
            start, dtype = stream.tell(), message.dtype
            read = partial(_read_array, file, start, message.length, dtype)
            is_whole = stream.seek(message.length, 1) <= size
            pixels = MrdPixels(file, number, message.shape, read, is_whole)
            decoder = decoder or decoder_for(b"")
            yield from decoder.decode(message.header, message.attributes, pixels, dtype.kind == "c")
            number += 1


def _read_array(file: File, start: int, length: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.frombuffer(file.read(start, length), dtype)
