"""Has pydicom parse a file, keeping only the tags that inbore reads."""

import io
from typing import Any

from pydicom import Dataset
from pydicom.filereader import read_dataset, read_partial, read_sequence_item

from inbore.io.dicom.tags import WANTED

PREAMBLE = 132
# Old archives save the dataset bare, so that it opens with one of its first tags.
_BARE_STARTS = tuple(bytes([8, 0, element, 0]) for element in (0, 5, 8, 0x12, 0x16))
_FRAMES, _UNDEFINED_LENGTH = 0x52009230, 0xFFFFFFFF
_MAY_HAVE_MANY_FRAMES = 2**20
"""Bytes."""
_WANTED: Any = WANTED


def is_dicom(start: bytes) -> bool:
    """By a file's first `PREAMBLE` bytes."""
    return start[128:] == b"DICM" or start.startswith(_BARE_STARTS)


def parsed(content: bytes) -> Dataset:
    """From memory: the parser seeks for each tag, and on a file each seek is a system call."""
    stop = _at_frames if len(content) >= _MAY_HAVE_MANY_FRAMES else None
    dataset = read_partial(io.BytesIO(content), stop, force=True, specific_tags=_WANTED)
    stream: Any = dataset.buffer
    if not stop or not stream.read(1):
        return dataset
    # A frame at a time, since Philips' headers, parsed whole, outweigh their pixels.
    implicit, little = map(bool, dataset.original_encoding)
    stream.seek(stream.tell() - 1 + (8 if implicit else 12))
    frames = []
    while (frame := read_sequence_item(stream, implicit, little, "")) is not None:
        frames.append(Dataset({tag: element for tag, element in frame.items() if tag in WANTED}))
    dataset.PerFrameFunctionalGroupsSequence = frames
    dataset.update(read_dataset(stream, implicit, little, specific_tags=_WANTED))
    return dataset


def _at_frames(tag: int, vr: str | None, length: int) -> bool:
    return length == _UNDEFINED_LENGTH and tag == _FRAMES
