"""A finished scan's images, in any order, as one series."""

from collections.abc import Iterator, Sequence

from inbore.errors import InputError
from inbore.io.assembly.frames import Frames
from inbore.io.assembly.image import Image
from inbore.io.labels import late_first_echo
from inbore.io.loading import OpenScan
from inbore.io.overrides import Overrides

_MOST_INTERRUPTED = 2
"""Frames. A scan stops within one, but its phase series can lag its magnitude by another."""


def assemble(images: Sequence[Image], overrides: Overrides) -> OpenScan:
    """An interrupted end is left out, and any other gap is refused."""
    frames = Frames.of(images, overrides)
    complete, timeline = frames.complete, frames.timeline
    kept = complete.index(False) if False in complete else len(complete)
    if kept < len(complete):
        if kept == 0 or any(complete[kept:]) or len(complete) - kept > _MOST_INTERRUPTED:
            raise InputError(_incomplete(frames, kept))
        if not timeline.is_anchored:
            raise InputError(
                f"The series is incomplete at its start, before {timeline.frames[0][0].file}, or "
                "at its end, and its headers do not say which. Export the whole series."
            )
    notes = [_interrupted(frames, index) for index in range(kept, len(complete))]
    notes += [*frames.selection.notes, *oddities(frames, kept)]
    return frames.opened(range(kept), timeline.numbers[:kept], frames.joiner(), notes)


def oddities(frames: Frames, kept: int) -> Iterator[str]:
    """Notes on a scan of which the first `kept` frames are read."""
    layout, timeline = frames.layout, frames.timeline
    slices, plan = layout.stack.examples, layout.stack.examples[0].acquisition.plan
    if timeline.duplicates:
        yield f"Dropped {timeline.duplicates} images that were exact duplicates."
    if timeline.first_count > 1:
        yield (
            f"The first frames are absent: the scanner counts the first here as its number "
            f"{timeline.first_count}. Check that it is fit to be a baseline."
        )
    if absent := timeline.numbers[kept - 1] + 1 - kept:
        yield f"By the scanner's count, {absent} whole frames are absent."
    if len(slices) < (plan.slices or 0):
        yield (
            f"The header counts {plan.slices} slices, but there are {len(slices)}: from "
            f"{slices[0].file_name} to {slices[-1].file_name}."
        )
    yield from late_first_echo(layout.numbered_echoes())
    if 1 < len(layout.echoes) < (plan.echoes or 0):
        yield (
            f"An echo is missing: the header counts {plan.echoes}, but there are "
            f"{len(layout.echoes)}, and {layout.echo_examples[-1].file_name} is of the last."
        )
    last = timeline.first_count + timeline.numbers[-1]
    if last < (plan.frames or 0) and all(frames.complete):
        yield f"The header plans {plan.frames} frames, but the scan ends at its number {last}."
    if layout.hides_echo_times:
        yield "The headers do not give each echo a time of its own."


def _incomplete(frames: Frames, index: int) -> str:
    frame = frames.timeline.frames[index]
    for image in frame:
        if not image.is_whole:
            return f"{image.file} is truncated: it lacks some of its pixels. Export it again."
    where = f"Frame {index}" if len(frames.timeline.frames) > 1 else "The scan"
    return (
        f"{where} is incomplete: {frames.layout.what_is_missing(frame)}. Export the whole series, "
        "or remove the files that do not belong, as after the slices were moved."
    )


def _interrupted(frames: Frames, index: int) -> str:
    frame = frames.timeline.frames[index]
    cut = [image for image in frame if not image.is_whole]
    example = f"{cut[0].file_name} is truncated" if cut else f"one is in {frame[0].file_name}"
    return (
        f"The scan was interrupted: frame {index} is incomplete, with {len(frame) - len(cut)} of "
        f"its {frames.layout.size} images ({example}), and was left out."
    )
