"""Copies the pixels of whole frames into a series' array."""

from collections import defaultdict

import numpy as np

from inbore.arrays import Complexes
from inbore.io.assembly.image import Image, Pixels
from inbore.io.assembly.layout import Layout
from inbore.io.parts import WORTH_THREADS, allocate, slot
from inbore.numerics.threads import parallel_map

_WORTH_A_THREAD = 2**14
"""Pixels in an image. With fewer, the time goes on Python."""
_SHARES = 8


def filled(frames: list[list[Image]], layout: Layout) -> Complexes:
    """With each part in its `slot`. Each file is loaded once, and dropped before the next."""
    plane, (_, slices, echoes, coils) = layout.stack.plane, layout.shape
    shape = plane.width, plane.height, slices, len(frames), echoes, coils
    data = allocate(shape, f"The series of {frames[0][0].file}")
    slots = [slot(data, part, layout.parts).T for part in layout.parts]
    by_file: dict[Pixels, list[tuple[Image, int]]] = defaultdict(list)
    for time, frame in enumerate(frames):
        for image in frame:
            by_file[image.pixels].append((image, time))

    def copy(files: list[Pixels]) -> None:
        for pixels in files:
            stored = pixels.load()
            for image, time in by_file[pixels]:
                part, z, echo, coil = layout.place(image)
                target, meaning = slots[part][coil, echo, time, z], image.meaning
                target[...] = stored[image.index]
                if meaning.slope != 1:
                    target *= np.float32(meaning.slope)
                if meaning.intercept:
                    target += np.float32(meaning.intercept)

    files = list(by_file)
    step = -(-len(files) // _SHARES)
    worthwhile = data.size >= WORTH_THREADS and plane.width * plane.height >= _WORTH_A_THREAD
    parallel_map(copy, [files[at : at + step] for at in range(0, len(files), step)], worthwhile)
    return data
