"""A scan that was received live, and so cannot be exported again: all that is whole of it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inbore.errors import InputError
from inbore.io.assembly.batch import oddities
from inbore.io.assembly.frames import Frames
from inbore.io.assembly.geometry import Stack
from inbore.io.assembly.image import Image
from inbore.io.loading import OpenScan
from inbore.io.overrides import Overrides

_RARE = 0.25
"""Of the commonest slice's images. A slice with fewer is taken for a stray."""
_MOST_LISTED = 10


def salvage(
    images: Sequence[Image], ends_baseline: Callable[[Image], bool], overrides: Overrides
) -> OpenScan:
    """Incomplete frames are left out wherever they lie. A new baseline follows each frame that
    has an image which `ends_baseline`."""
    everything, notes = frames_despite_faults(images, overrides)
    timeline, complete = everything.timeline, everything.complete
    kept = np.flatnonzero(complete).tolist()
    if not kept:
        lack = everything.layout.what_is_missing(timeline.frames[0])
        raise InputError(f"No frame of the scan is complete. In the first, {lack}.")
    if lost := [str(n) for n, whole in zip(timeline.numbers, complete, strict=True) if not whole]:
        listed = ", ".join(lost[:_MOST_LISTED]) + ", ..." * (len(lost) > _MOST_LISTED)
        notes.append(
            f"{len(lost)} of the scan's {len(complete)} frames stayed incomplete, so they are "
            f"unusable and were left out: {listed}, counting from 0."
        )
    frames = everything.only(kept)
    notes += [*frames.selection.notes, *oddities(frames, len(kept))]
    ends = [i for i, frame in enumerate(timeline.frames) if any(map(ends_baseline, frame))]
    starts = sorted({*np.searchsorted(kept, ends, "right").tolist()} - {0, len(kept)})
    notes += [f"The user took a new baseline at this scan's frame {start}." for start in starts]
    opened = frames.opened(range(len(kept)), frames.timeline.numbers, frames.joiner(), notes)
    return replace(opened, header=replace(opened.header, new_baselines=tuple(starts)))


def frames_despite_faults(
    images: Sequence[Image], overrides: Overrides
) -> tuple[Frames, list[str]]:
    """With notes on the images that had to be left out."""
    single, rivals = without_rivals(images)
    notes = [f"Left out {rivals} images that differ from earlier ones of their slice and time."]
    notes *= bool(rivals)
    if moved := len(single) - len(single := _before_a_move(single)):
        notes.append(
            f"The slices were moved during the scan. The {moved} images from then on were left "
            "out, so the dose lacks them."
        )
    counts = Counter(map(_place, single))
    least = _RARE * max(counts.values())
    usual = [image for image in single if counts[_place(image)] >= least]
    if len(usual) == len(single):
        return Frames.of(single, overrides), notes
    # Positions that differ only in their rounding look rare too.
    with suppress(InputError):
        frames = Frames.of(single, overrides)
        if 2 * sum(frames.complete) > len(frames.complete):
            return frames, notes
    notes.append(
        f"Left out {len(single) - len(usual)} images that fit no slice or echo of the scan."
    )
    return Frames.of(usual, overrides), notes


def _before_a_move(images: list[Image]) -> list[Image]:
    """All of them, unless the opening slices give way for good to others."""
    counts = {image: image.repetition for image in images if image.repetition is not None}
    if len(counts) < len(images):
        return images
    start = min(counts.values())
    try:
        opening = Stack.of([image for image in images if counts[image] <= start + 1])
    except InputError:
        return images
    strays, last_seen = set(), dict[int, int]()
    for image, count in counts.items():
        try:
            z = opening.index(image)
            last_seen[z] = max(count, last_seen.get(z, count))
        except LookupError:
            strays.add(count)
    end = min(last_seen.values())
    is_moved = end > start and sum(count > end for count in strays) > 1
    return [image for image in images if counts[image] <= end] if is_moved else images


def without_rivals(images: Sequence[Image]) -> tuple[list[Image], int]:
    """Of different images for one place and time, the first counts, unless a later one completes
    it. It also says how many others there were.

    If most images have rivals, they are something that the headers do not tell apart, and stay.
    """
    claims: dict[object, list[Image]] = defaultdict(list)
    for image in images:
        claims[image.label, image.plane, image.meaning.derived, image.moment].append(image)
    drafts: set[Image] = set()
    rivals: set[Image] = set()
    contested = 0
    for first, *others in claims.values():
        before = len(rivals)
        for other in others:
            earlier = _values(first)
            if not (differs := earlier != _values(other)).any():
                continue
            # A file may be given its full size before its pixels are written.
            if other.instance == first.instance and not earlier[differs].any():
                drafts.add(first)
                first = other
            else:
                rivals.add(other)
        contested += len(rivals) > before
    if 2 * contested >= len(claims):
        rivals.clear()
    return [image for image in images if image not in drafts and image not in rivals], len(rivals)


def _values(image: Image) -> NDArray[Any]:
    return np.asarray(np.nan_to_num(next(image.pixels.load([image.index]))))


def _place(image: Image) -> object:
    return image.plane, image.position, image.echo_time, image.echo_number, image.coil
