"""The messages of an MRD stream, from a file or a socket.

ismrmrd's own deserializer fails on a header that ends in NUL, and allocates whatever is claimed.
"""

import math
import struct
import warnings
from collections.abc import Iterator
from ctypes import sizeof
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from inbore.io.inputs import File

with warnings.catch_warnings(record=True):  # On import it turns warnings on, and then warns.
    from ismrmrd import AcquisitionHeader, Meta, WaveformHeader
    from ismrmrd.hdf5 import image_header_dtype

_CONFIG_FILE, _CONFIG_TEXT, HEADER, _CLOSE, TEXT = 1, 2, 3, 4, 5
_READOUT, _IMAGE, _WAVEFORM = 1008, 1022, 1026
_CONFIG_FILE_BYTES = 1024
_DATA_TYPES = dict(enumerate(("<u2", "<i2", "<u4", "<i4", "<f4", "<f8", "<c8", "<c16"), 1))
CLOSE = struct.pack("<H", _CLOSE)


@dataclass(frozen=True)
class ImageHead:
    """An image's message, up to its pixels."""

    header: Any
    """A record of the format's fields."""
    attributes: bytes

    @classmethod
    def of(cls, pixels: Any, attributes: bytes, like: Any = None, **fields: Any) -> ImageHead:
        """For (channel, z, y, x) `pixels`. The fields not given are as in `like`, else 0."""
        (header,) = records = np.zeros(1, image_header_dtype)
        if like is not None:
            records[0] = like
        kind = next(code for code, dtype in _DATA_TYPES.items() if dtype == pixels.dtype)
        own = {"channels": len(pixels), "matrix_size": pixels.shape[:0:-1], "data_type": kind}
        for name, value in (fields | own).items():
            header[name] = value
        header["version"], header["attribute_string_len"] = 1, len(attributes)
        return cls(header, attributes)

    @property
    def shape(self) -> tuple[int, ...]:
        """(channel, z, y, x)."""
        return int(self.header["channels"]), *map(int, self.header["matrix_size"][::-1])

    @property
    def dtype(self) -> np.dtype[Any]:
        if (code := int(self.header["data_type"])) not in _DATA_TYPES:
            raise ValueError(f"an image's data type is {code}, which the format does not have")
        return np.dtype(_DATA_TYPES[code])

    @property
    def length(self) -> int:
        """Of the pixels, bytes."""
        return math.prod(self.shape) * self.dtype.itemsize

    def message(self, pixels: bytes) -> bytes:
        start = struct.pack("<H", _IMAGE), self.header.tobytes()
        return b"".join((*start, struct.pack("<Q", len(self.attributes)), self.attributes, pixels))


def text_message(kind: int, text: bytes) -> bytes:
    return struct.pack("<HI", kind, len(text)) + text


def attributes_of(**values: object) -> bytes:
    """An image's, from single values or tuples."""
    lists = {
        name: list(map(str, np.ravel(np.array(value, object)))) for name, value in values.items()
    }
    return str(Meta(lists).serialize()).encode()


def first_head(file: File) -> ImageHead:
    with file.open() as stream:
        for message in messages(stream, file.size(stream)):
            if isinstance(message, ImageHead):
                return message
    raise ValueError("it holds no image")


def messages(stream: IO[bytes], longest: int) -> Iterator[bytes | ImageHead]:
    """Each XML header, and each image's head, after which the caller must pass its pixels.

    Other messages are passed over. It raises EOFError if the stream ends without closing, and
    ValueError for a text or a readout of over `longest` bytes.
    """

    def counted(size: int) -> bytes:
        if size > longest and not stream.seekable():
            raise ValueError(f"a message claims {size:,} bytes, and the limit is {longest:,}")
        return exactly(stream, size, longest)

    while (kind := _integer(stream, 2)) not in (_CLOSE, 0):
        if kind == _CONFIG_FILE:
            exactly(stream, _CONFIG_FILE_BYTES)
        elif kind in (_CONFIG_TEXT, TEXT):
            counted(_integer(stream, 4))
        elif kind == HEADER:
            yield counted(_integer(stream, 4))
        elif kind == _IMAGE:
            fields = exactly(stream, image_header_dtype.itemsize)
            (header,) = np.frombuffer(fields, image_header_dtype)
            yield ImageHead(header, counted(_integer(stream, 8)))
        elif kind == _WAVEFORM:
            head = WaveformHeader.from_buffer_copy(exactly(stream, sizeof(WaveformHeader)))
            counted(4 * head.channels * head.number_of_samples)
        elif kind == _READOUT:
            head = AcquisitionHeader.from_buffer_copy(exactly(stream, sizeof(AcquisitionHeader)))
            counted(
                4 * head.number_of_samples * (head.trajectory_dimensions + 2 * head.active_channels)
            )
        else:
            raise ValueError(f"it has a message of type {kind}, which is no image")


def exactly(stream: IO[bytes], size: int, longest: float = math.inf) -> bytes:
    if size > longest or len(content := stream.read(size)) < size:
        raise EOFError
    return content


def _integer(stream: IO[bytes], size: int) -> int:
    return int.from_bytes(exactly(stream, size), "little")
