"""Copies the pixels of whole frames into a series' array."""

from collections import defaultdict

import numpy as np

from inbore.arrays import Complexes
from inbore.io.assembly.image import Image, Pixels
from inbore.io.assembly.layout import Layout
from inbore.io.loading import PixelStore
from inbore.io.parts import WORTH_THREADS, slot
from inbore.numerics.threads import parallel_map

_WORTH_A_THREAD = 2**14
"""Pixels in an image. With fewer, the time goes on Python."""
_SHARES = 8


def store_of(frames: list[list[Image]], layout: Layout) -> PixelStore:
    plane, (_, slices, echoes, coils) = layout.stack.plane, layout.shape
    frame_of: dict[Pixels, int] = {}
    is_interwoven = any(
        frame_of.setdefault(image.pixels, time) != time
        for time, frame in enumerate(frames)
        for image in frame
        if not image.pixels.is_seekable
    )
    return PixelStore(
        f"The series of {frames[0][0].file}",
        (plane.width, plane.height, slices, len(frames), echoes, coils),
        lambda data, some: _fill(data, frames[some.start : some.stop], layout),
        len(frames) if is_interwoven else 1,
        frames,
    )


def _fill(data: Complexes, frames: list[list[Image]], layout: Layout) -> None:
    """Each file is opened once, and dropped before the next."""
    plane = layout.stack.plane
    slots = [slot(data, part, layout.parts).T for part in layout.parts]
    by_file: dict[Pixels, list[tuple[Image, int]]] = defaultdict(list)
    for time, frame in enumerate(frames):
        for image in frame:
            by_file[image.pixels].append((image, time))

    def copy(files: list[Pixels]) -> None:
        for pixels in files:
            planes = pixels.load([image.index for image, _ in by_file[pixels]])
            for (image, time), stored in zip(by_file[pixels], planes, strict=True):
                part, z, echo, coil = layout.place(image)
                target, meaning = slots[part][coil, echo, time, z], image.meaning
                target[...] = stored
                if meaning.slope != 1:
                    target *= np.float32(meaning.slope)
                if meaning.intercept:
                    target += np.float32(meaning.intercept)

    files = list(by_file)
    step = -(-len(files) // _SHARES)
    worthwhile = data.size >= WORTH_THREADS and plane.width * plane.height >= _WORTH_A_THREAD
    parallel_map(copy, [files[at : at + step] for at in range(0, len(files), step)], worthwhile)
