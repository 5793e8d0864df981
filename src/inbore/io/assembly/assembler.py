"""The one assembler: a scan's images, one at a time and in any order, into frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inbore.errors import InputError
from inbore.io.assembly.filling import filled
from inbore.io.assembly.image import Image
from inbore.io.assembly.layout import Layout, numbered_as_echoes
from inbore.io.assembly.selection import Selection, select
from inbore.io.assembly.timeline import Timeline, sort_in_time
from inbore.io.headers import Headers
from inbore.io.overrides import Overrides
from inbore.io.parts import Joiner
from inbore.io.scan import Source, finish
from inbore.series import Series

INTERRUPTED = "The scan was interrupted"
_MOST_INTERRUPTED = 2
"""Frames. A scan stops within one, but its phase series can lag its magnitude by another."""


@dataclass(frozen=True)
class _Arrangement:
    selection: Selection
    layout: Layout
    timeline: Timeline

    @property
    def complete(self) -> list[bool]:
        return [
            len(frame) == self.layout.size and all(image.pixels.is_whole for image in frame)
            for frame in self.timeline.frames
        ]


class Assembler:
    """`add` the images, and then call `series`; or call `new_frames` while the scanner runs."""

    def __init__(self, overrides: Overrides | None = None) -> None:
        self._overrides = overrides or Overrides()
        self._images: list[Image] = []
        self._joiner: Joiner | None = None
        self._latest: list[Image] = []
        """The last frame that `new_frames` gave."""
        self._latest_number = -1
        self._awaited = 1
        """Fewer images than this cannot hold a new frame."""

    def add(self, image: Image) -> None:
        self._images.append(image)

    def series(self) -> Series:
        """The whole scan. An interrupted end is left out, and any other gap is refused."""
        arranged = self._arranged(self._images)
        frames, complete = arranged.timeline.frames, arranged.complete
        kept = complete.index(False) if False in complete else len(frames)
        notes = _notes(arranged)
        if kept < len(frames):
            if kept == 0 or any(complete[kept:]) or len(frames) - kept > _MOST_INTERRUPTED:
                raise InputError(_incomplete(arranged, kept))
            notes += [_interrupted(arranged, index) for index in range(kept, len(frames))]
        return self._built(arranged, range(kept), arranged.timeline.numbers[:kept], notes)

    def new_frames(self) -> list[Series]:
        """The frames completed since the last call, each a series of one time.

        Headers do not say how many slices and echoes will come, so the first is held until every
        image has repeated. Images of a frame that a later one has overtaken are dropped.
        """
        if len(self._images) < self._awaited:
            return []
        try:
            select(self._images)
        except InputError:  # Phase has come before its magnitude.
            return []
        arranged = self._arranged(self._images)
        frames = arranged.timeline.frames
        if not arranged.timeline.all_repeat:
            return []
        given = {image.pixels for image in self._latest}
        last = max((i for i, frame in enumerate(frames) if frame[0].pixels in given), default=-1)
        new = [index for index, whole in enumerate(arranged.complete) if whole and index > last]
        if not new:
            return []
        numbers = self._latest_number + np.array(new) - last
        series = self._built(arranged, new, numbers, _notes(arranged))
        # The first frame stays, as the origin of time and of each slice's delay.
        self._latest, self._latest_number = frames[new[-1]], int(numbers[-1])
        anchors = frames[0] + self._latest if new[-1] else self._latest
        self._images = anchors + [image for frame in frames[new[-1] + 1 :] for image in frame]
        self._awaited = len(anchors) + arranged.layout.size
        return list(series.frames())

    def _arranged(self, images: Sequence[Image]) -> _Arrangement:
        if not images:
            raise InputError("There are no images to assemble. Add some first.")
        selection = select(images)
        chosen = numbered_as_echoes(selection.images, self._overrides.echo_count)
        layout = Layout.of(chosen, selection.parts)
        timeline = sort_in_time(chosen, layout, self._overrides.is_timed)
        return _Arrangement(selection, layout, timeline)

    def _built(
        self, arranged: _Arrangement, indices: Sequence[int], numbers: np.ndarray, notes: list[str]
    ) -> Series:
        layout, timeline = arranged.layout, arranged.timeline
        frames = [timeline.frames[index] for index in indices]
        layout.check_no_echo_is_skipped()
        affine = layout.stack.affine()
        first = min(timeline.frames[0], key=layout.place)
        kind = f"{first.acquisition.format} header"
        headers = Headers(kind, {first.file: first.acquisition.protocol})
        phase = max(frames[0], key=layout.place)
        self._joiner = self._joiner or Joiner(
            layout.parts,
            first.file,
            phase.acquisition.description,
            headers.vendor,
            phase.meaning.scale,
            self._overrides.phase_scale,
            arranged.selection.why_no_phase,
        )
        files = dict.fromkeys(image.pixels.path for image in self._images if image.pixels.path)
        times = None if timeline.times is None else timeline.times[list(indices)]
        return finish(
            filled(frames, layout),
            self._joiner,
            headers,
            self._overrides,
            Source(tuple(files), first.acquisition.study, first.time_of_day),
            echo_times=layout.echo_times,
            frame_times=(times, f"{kind}: {timeline.clock}"),
            frame_numbers=numbers,
            affine=(affine, kind),
            notes=notes,
        )


def _notes(arranged: _Arrangement) -> list[str]:
    notes, timeline = list(arranged.selection.notes), arranged.timeline
    if timeline.duplicates:
        notes.append(f"Dropped {timeline.duplicates} images that were exact duplicates.")
    slices = arranged.layout.stack.examples
    if len(slices) < (planned := slices[0].acquisition.slice_count or 0):
        notes.append(
            f"The header counts {planned} slices, but there are {len(slices)}: from "
            f"{slices[0].file_name} to {slices[-1].file_name}."
        )
    if arranged.layout.hides_echo_times:
        notes.append("The headers do not give each echo a time of its own.")
    if absent := timeline.numbers[-1] + 1 - len(timeline.numbers):
        notes.append(f"By the scanner's count, {absent} whole frames are absent.")
    return notes


def _incomplete(arranged: _Arrangement, index: int) -> str:
    frames = arranged.timeline.frames
    for image in frames[index]:
        if not image.pixels.is_whole:
            return f"{image.file} is truncated: it lacks some of its pixels. Export it again."
    where = f"Frame {index}" if len(frames) > 1 else "The scan"
    return (
        f"{where} is incomplete: {arranged.layout.what_is_missing(frames[index])}. Export the "
        "whole series, or remove the file that does not belong."
    )


def _interrupted(arranged: _Arrangement, index: int) -> str:
    frame = arranged.timeline.frames[index]
    cut = [image for image in frame if not image.pixels.is_whole]
    example = f"{cut[0].file_name} is truncated" if cut else f"one is in {frame[0].file_name}"
    return (
        f"{INTERRUPTED}: frame {index} is incomplete, with {len(frame) - len(cut)} of its "
        f"{arranged.layout.size} images ({example}), and was left out."
    )
