"""Has pydicom parse a file, keeping only the tags that inbore reads."""

import io
from typing import IO, Any

from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_dataset, read_partial, read_sequence_item
from pydicom.tag import BaseTag

from inbore.io.dicom.tags import WANTED, Element

PREAMBLE = 132
# Old archives save the dataset bare, so that it opens with one of its first tags.
_BARE_STARTS = tuple(bytes([8, 0, element, 0]) for element in (0, 5, 8, 0x12, 0x16))
_FRAMES, _PIXELS, _UNDEFINED_LENGTH = 0x52009230, 0x7FE00010, 0xFFFFFFFF
_MAY_HAVE_MANY_FRAMES = 2**20
"""Bytes."""
LARGEST_IN_MEMORY = 2**25
"""Bytes."""
_WANTED: Any = WANTED


def is_dicom(start: bytes) -> bool:
    """By a file's first `PREAMBLE` bytes."""
    return start[128:] == b"DICM" or start.startswith(_BARE_STARTS)


def parsed(stream: IO[bytes], size: int, is_on_disk: bool) -> Dataset:
    """A large file's pixels are left in it, unless they are compressed.

    Any other is parsed from memory, since on a file the seek for each tag is a system call.
    """
    is_large = is_on_disk and size > LARGEST_IN_MEMORY
    source: Any = stream if is_large else io.BytesIO(stream.read(size))
    stops: list[tuple[int, str | None, int]] = []

    def stop(tag: int, vr: str | None, length: int) -> bool:
        if length == _UNDEFINED_LENGTH:
            is_bulky = tag == _FRAMES
        else:
            is_bulky = is_large and length > 0 and tag in (_FRAMES, _PIXELS) and vr != "UN"
        if is_bulky:
            stops.append((tag, vr, length))
        return is_bulky

    when = stop if is_large or size >= _MAY_HAVE_MANY_FRAMES else None
    dataset = read_partial(source, when, force=True, specific_tags=_WANTED)
    source = dataset.buffer or source  # A deflated file is by now in a buffer of its own.
    implicit, little = map(bool, dataset.original_encoding)
    while stops:
        tag, vr, length = stops.pop()
        source.seek(start := source.tell() + (8 if implicit else 12))
        if tag == _PIXELS:
            content = None if source is stream else source.read(length)
            length = min(length, size - start) if content is None else len(content)
            pixels = RawDataElement(BaseTag(tag), vr, length, content, start, implicit, little)
            dataset.update({pixels.tag: pixels})
            break
        dataset.PerFrameFunctionalGroupsSequence = _frames(source, start + length, implicit, little)
        dataset.update(read_dataset(source, implicit, little, None, stop, specific_tags=_WANTED))
    return dataset


def _frames(source: Any, end: int, implicit: bool, little: bool) -> list[Dataset]:
    """One at a time, and sharing what repeats: parsed whole, Philips' outweigh their pixels."""
    frames: list[Dataset] = []
    seen: dict[object, Element] = {}
    while source.tell() < end:
        if (frame := read_sequence_item(source, implicit, little, "")) is None:
            break
        groups = (group for tag, group in frame.items() if tag in WANTED)
        frames.append(Dataset({g.tag: seen.setdefault(_content(g), g) for g in groups}))
    return frames


def _content(element: Element) -> object:
    """Equal for equal elements, wherever they lie in the file."""
    if isinstance(element, RawDataElement):
        return int(element.tag), element.value
    if element.VR != "SQ":
        return int(element.tag), repr(element.value)
    return int(element.tag), *(tuple(map(_content, item.values())) for item in element.value)
