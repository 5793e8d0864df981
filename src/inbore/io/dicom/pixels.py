"""A dataset's pixel data, left in its file until the scan is chosen."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.dataelem import RawDataElement
from pydicom.pixels.decoders.base import get_decoder
from pydicom.uid import UID

from inbore.errors import InputError
from inbore.io.dicom.tags import Tags
from inbore.io.inputs import ZIP_ERRORS, File, ZippedFile
from inbore.io.limits import check_size
from inbore.io.text import masked


@dataclass(frozen=True)
class Encoding:
    syntax: UID
    shape: tuple[int, int, int]
    """(frame, row, column)."""
    bits_allocated: int
    bits_stored: int
    signed: bool
    tiles: int
    """The slices of a mosaic, else 0."""
    patient_words: tuple[str, ...]

    @property
    def tiles_across(self) -> int:
        return math.ceil(math.sqrt(self.tiles or 1))

    def whole_frames(self, size: int) -> int:
        """In `size` bytes."""
        count, rows, columns = self.shape
        if self.syntax.is_encapsulated:
            return count
        return min(count, size * 8 // (rows * columns * self.bits_allocated))

    def decoded(self, content: bytes) -> NDArray[Any]:
        if self.syntax.is_encapsulated:
            values = self._decompressed(content)
        else:
            order = "<" if self.syntax.is_little_endian else ">"
            kind = f"{order}{'i' if self.signed else 'u'}{self.bits_allocated // 8}"
            size = self.whole_frames(len(content)) * self.shape[1] * self.shape[2]
            values = np.frombuffer(content, kind, size)
            # The bits above those stored may hold anything, but seldom do.
            unused = self.bits_allocated - self.bits_stored
            if unused and (self.signed or values.max() >> self.bits_stored):
                values = (values << unused) >> unused
        if not self.tiles:
            return values.reshape(-1, *self.shape[1:])
        across, (_, rows, columns) = self.tiles_across, self.shape
        mosaic = values.reshape(across, rows // across, across, columns // across)
        return mosaic.swapaxes(1, 2).reshape(across**2, rows // across, columns // across)

    def _decompressed(self, content: bytes) -> NDArray[Any]:
        options: Any = {
            "number_of_frames": self.shape[0],
            "rows": self.shape[1],
            "columns": self.shape[2],
            "samples_per_pixel": 1,
            "photometric_interpretation": "MONOCHROME2",
            "bits_allocated": self.bits_allocated,
            "bits_stored": self.bits_stored,
            "pixel_representation": int(self.signed),
            "pixel_keyword": "PixelData",
        }
        return get_decoder(self.syntax).as_array(content, **options)[0]


_shared = lru_cache(maxsize=64)(Encoding)


@dataclass(slots=True, eq=False)
class DicomPixels:
    file: File | str
    """A name alone, for a dataset that came from no file."""
    encoding: Encoding
    content: bytes | tuple[int, int]
    """Or its offset and size in the file."""
    whole_planes: int

    @classmethod
    def of(
        cls, tags: Tags, syntax: UID, file: File | str, tiles: int, patient_words: tuple[str, ...]
    ) -> DicomPixels:
        rows, columns = tags.integer("Rows") or 0, tags.integer("Columns") or 0
        shape = tags.integer("NumberOfFrames") or 1, rows, columns
        bits = tags.integer("BitsAllocated") or 0
        stored = tags.integer("BitsStored") or bits
        if min(shape) < 1 or bits not in (8, 16, 32) or not 0 < stored <= bits:
            raise ValueError("its header does not describe its pixels")
        check_size(shape, "its header")
        signed = tags.integer("PixelRepresentation") == 1
        encoding = _shared(syntax, shape, bits, stored, signed, tiles, patient_words)
        element, content = tags.elements["PixelData"], tags.blob("PixelData")
        # The parser leaves a large file's pixels unread.
        size = len(content) or (
            element.length if isinstance(element, RawDataElement) and element.value is None else 0
        )
        whole = encoding.whole_frames(size) * (tiles or 1)
        # Some writers pad, but with more than that the rows would shear.
        surplus = size * 8 // bits - math.prod(shape)
        if not syntax.is_encapsulated and surplus >= max(2, min(rows, columns)):
            raise ValueError("it holds more pixels than its header describes")
        if (
            isinstance(file, File)
            and isinstance(element, RawDataElement)
            and not syntax.is_deflated
        ):
            return cls(file, encoding, (element.value_tell, size), whole)
        return cls(file, encoding, content, whole)

    @property
    def name(self) -> str:
        return self.file if isinstance(self.file, str) else self.file.name

    @property
    def path(self) -> str | None:
        return None if isinstance(self.file, str) else self.file.path

    @property
    def is_seekable(self) -> bool:
        return not (
            self.encoding.syntax.is_encapsulated
            or isinstance(self.content, bytes)
            or isinstance(self.file, ZippedFile)
        )

    def load(self, planes: Sequence[int]) -> Iterator[NDArray[Any]]:
        count, rows, columns = self.encoding.shape
        try:
            if isinstance(self.content, bytes):
                stored = self.encoding.decoded(self.content)
            else:
                assert isinstance(self.file, File)
                offset, size = self.content
                if count > 1 and self.is_seekable and not self.encoding.tiles:
                    size = rows * columns * self.encoding.bits_allocated // 8
                    with self.file.open() as stream:
                        for plane in planes:
                            stream.seek(offset + plane * size)
                            yield self.encoding.decoded(stream.read(size))[0]
                    return
                stored = self.encoding.decoded(self.file.read(offset, size))
            yield from (stored[plane] for plane in planes)
        except (*ZIP_ERRORS, ValueError, IndexError) as error:
            name = masked(self.name, self.encoding.patient_words)
            cause = error.strerror if isinstance(error, OSError) else " ".join(str(error).split())
            raise InputError(
                f"Cannot decode the pixels of {name} ({self.encoding.syntax.name}): {cause}. "
                "Export it again, uncompressed."
            ) from None
