"""The one way in which pixels are loaded: some frames at a time, which may be all of them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from inbore.arrays import Complexes
from inbore.io.assembly.image import Image
from inbore.io.limits import check_size
from inbore.io.occasion import Occasion
from inbore.io.parts import Joiner, allocate
from inbore.series import Parameter, Series

CHUNK_VOXELS = 3 * 2**20
"""24 MiB: enough to be worth threads."""


@dataclass(frozen=True)
class PixelStore:
    name: str
    """For a message."""
    shape: tuple[int, ...]
    """The whole series'."""
    fill: Callable[[Complexes, range], None]
    """Puts each part of those frames in its `slot`."""
    grain: int = 1
    """The frames that are stored together, so that fewer cost as much to load."""
    images: Sequence[Sequence[Image]] = ()
    """Of each frame, if the format stores single images."""

    def placeholder(self) -> Complexes:
        """It has the series' shape, and takes no memory."""
        check_size((*self.shape[:3], 1, *self.shape[4:]), self.name)
        return np.broadcast_to(np.complex64(np.nan), self.shape)

    def chunks(self) -> list[range]:
        count = self.shape[3]
        grains = CHUNK_VOXELS * count // (math.prod(self.shape) * self.grain)
        step = max(1, grains) * self.grain
        return [range(start, min(start + step, count)) for start in range(0, count, step)]

    def load(self, frames: range) -> Complexes:
        data = allocate((*self.shape[:3], len(frames), *self.shape[4:]), self.name)
        self.fill(data, frames)
        return data


@dataclass(frozen=True)
class OpenScan:
    """A scan whose headers have been checked, and whose pixels are still in its files."""

    header: Series
    """All that the headers say. Its data is a placeholder."""
    store: PixelStore
    joiner: Joiner
    occasion: Occasion
    last_notes: tuple[str, ...] = ()
    """They follow those on the pixels."""

    def whole(self) -> Series:
        return self._loaded(range(self.header.frame_count), self.joiner)

    def frame(self, index: int) -> Series:
        return self._loaded(range(index, index + 1), self.joiner)

    def glimpse(self, index: int) -> Complexes:
        """One frame, with its phase judged by that frame alone. It decides nothing for the rest."""
        return self._loaded(range(index, index + 1), replace(self.joiner)).data

    def streamed(self) -> StreamedScan:
        """It reads every frame once: the phase's scale rests on all, and damage shows early."""
        for frames in self.store.chunks():
            data = self.store.load(frames)
            self.joiner.witness(data)
            if frames.start == 0:
                first = _frame_of(data, 0)
            del data  # Before the next is allocated.
        self.joiner.join(first)
        return StreamedScan(self._described(self.header, self.joiner), self.store, self.joiner)

    def _loaded(self, frames: range, joiner: Joiner) -> Series:
        data = self.store.load(frames)
        joiner.witness(data)
        joiner.join(data)
        return self._described(self.header.holding(data, frames.start), joiner)

    def _described(self, series: Series, joiner: Joiner) -> Series:
        scale = series.phase_scale
        if joiner.scale and not joiner.why_no_phase:
            scale = Parameter(joiner.scale.radians, "rad", joiner.scale.origin)
        notes = (*series.notes, *joiner.notes, *self.last_notes)
        return replace(series, phase_scale=scale, why_no_phase=joiner.why_no_phase, notes=notes)


@dataclass(frozen=True, eq=False, repr=False)
class StreamedScan:
    """A `Recording` that holds one chunk of frames while they are iterated, and else none."""

    header: Series
    """All but the data, which is a placeholder."""
    store: PixelStore
    joiner: Joiner

    @property
    def frame_count(self) -> int:
        return self.header.frame_count

    def frame(self, index: int) -> Series:
        index = range(self.frame_count)[index]
        return next(self._frames(range(index, index + 1)))

    def frames(self) -> Iterator[Series]:
        for chunk in self.store.chunks():
            yield from self._frames(chunk)

    def _frames(self, chunk: range) -> Iterator[Series]:
        data = self.store.load(chunk)
        self.joiner.join(data)
        for offset, index in enumerate(chunk):
            yield self.header.holding(_frame_of(data, offset), index)

    def __repr__(self) -> str:
        return repr(self.header).replace("Series", "Recording", 1)


def _frame_of(data: Complexes, index: int) -> Complexes:
    """A copy, since a view that is kept as a baseline would keep its whole chunk."""
    return data if data.shape[3] == 1 else data[:, :, :, index : index + 1].copy(order="F")
