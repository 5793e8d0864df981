"""Which images make up each frame, and when each frame was."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from inbore.arrays import Integers, Mask, Reals
from inbore.errors import InputError
from inbore.io.assembly.image import Image, Pixels
from inbore.io.assembly.layout import Layout, Place
from inbore.io.occasion import since

_SHORTEST_FRAME = 0.02
"""s."""

Clock = Callable[[Image], float]
Streams = list[list[Image]]
"""For each place in the layout, its images."""


@dataclass(frozen=True)
class Timeline:
    frames: list[list[Image]]
    """In order. Some may be incomplete."""
    numbers: Integers
    """From 0, with a gap where the scanner's count skips frames."""
    times: Reals | None = None
    """s from the first."""
    clock: str = ""
    duplicates: int = 0
    first_count: int = 1
    """The scanner's number for the first frame."""
    is_anchored: bool = True
    """If not, the first images may have been lost, and each frame holds some of the next."""


def sort_in_time(images: Sequence[Image], layout: Layout, repeats_are_frames: bool) -> Timeline:
    """By the scanner's count of repetitions, else by a clock that advances."""
    places: dict[Place, list[Image]] = defaultdict(list)
    for image in images:
        places[layout.place(image)].append(image)
    same_planes: Any = cache(_same_planes)
    streams = [_without_duplicates(stream, same_planes) for stream in places.values()]
    clocks = dict(_clocks(streams))
    advancing = [clock for clock in clocks.values() if _tells_apart(clock, streams)]

    numbers, counted, is_anchored = None, None, True
    if max(map(len, streams)) == 1:
        frames = [[stream[0] for stream in streams]]
    elif counted := _by_count(streams, clocks.get("AcquisitionTime"), not advancing):
        frames, numbers = list(counted.values()), np.array(list(counted)) - min(counted)
    elif advancing:
        frames = _by_clock(streams, advancing[0])
        is_anchored = _begins_a_frame(frames, advancing[0])
    else:
        frames = _by_instance(streams, clocks.get("AcquisitionTime"), repeats_are_frames)
    return Timeline(
        frames,
        np.arange(len(frames)) if numbers is None else numbers,
        *_frame_times(frames, clocks),
        duplicates=len(images) - sum(map(len, streams)),
        first_count=min(counted) if counted else 1,
        is_anchored=is_anchored,
    )


def _without_duplicates(
    stream: list[Image], same_planes: Callable[[Pixels, Pixels], Mask]
) -> list[Image]:
    def is_copy(image: Image, of: Image) -> bool:
        if image.meaning != of.meaning or image.index != of.index:
            return False
        same, blank = same_planes(image.pixels, of.pixels)[:, image.index]
        return bool(same and (image.instance == of.instance or not blank))

    kept: dict[object, list[Image]] = {}
    numbered: dict[object, Image] = {}
    for image in sorted(stream, key=lambda image: not image.is_whole):
        twins = kept.setdefault(image.moment, [])
        namesake = numbered.setdefault((image.moment, image.instance), image)
        if namesake is not image and (not image.is_whole or is_copy(image, namesake)):
            continue
        # Against the first alone, or a heap of unlabelled images would take quadratic time.
        if not (twins and image.is_whole and is_copy(image, twins[0])):
            twins.append(image)
    return [image for twins in kept.values() for image in twins]


def _same_planes(one: Pixels, other: Pixels) -> Mask:
    """For each plane that both have: whether they are equal, and whether it is blank."""
    planes = range(min(one.whole_planes, other.whole_planes))
    pairs = zip(one.load(planes), other.load(planes), strict=True)
    return np.array([(np.array_equal(a, b, equal_nan=True), not a.any()) for a, b in pairs]).T


def _clocks(streams: Streams) -> Iterator[tuple[str, Clock]]:
    """Those that every image has."""
    images = [image for stream in streams for image in stream]
    if all(image.time_of_day is not None for image in images):
        start = min(image.time_of_day or 0 for image in images)
        yield "AcquisitionTime", lambda image: since(start, image.time_of_day or 0)
    if all(image.elapsed is not None for image in images):
        # In a gated scan it is the delay after a heartbeat, which merely jitters.
        steps = np.diff(np.unique([image.elapsed or 0.0 for image in max(streams, key=len)]))
        least = max(_SHORTEST_FRAME, 0.9 * images[0].acquisition.protocol.get("RepetitionTime", 0))
        if steps.min(initial=np.inf) >= least:
            yield "TriggerTime", lambda image: image.elapsed or 0


def _tells_apart(label: Callable[[Image], object], streams: Streams) -> bool:
    return all(len(set(map(label, stream))) == len(stream) for stream in streams)


def _by_count(
    streams: Streams, clock: Clock | None, is_last_resort: bool
) -> dict[int, list[Image]] | None:
    """None if the count is of something else, such as slices, or runs against the clock."""
    frames: dict[int, list[Image]] = defaultdict(list)
    for stream in streams:
        for image in stream:
            if image.repetition is None:
                return None
            frames[image.repetition].append(image)
    # Where every slice has lost some frame, pairing the rest in order would mix up their times.
    fullest = max(map(len, frames.values()))
    has_losses = fullest == len(streams) or (2 * fullest > len(streams) and not is_last_resort)
    ordered = dict(sorted(frames.items()))
    starts = [min(map(clock, frame)) for frame in ordered.values()] if clock else []
    # A volume's parts are made at once, so one whole part at a time of its own is another frame.
    part_size = len(streams) // len({stream[0].meaning.part for stream in streams})
    is_one_part = all(len({i.meaning.part for i in frame}) == 1 for frame in frames.values())
    has_losses |= is_one_part and fullest == part_size and len(set(starts)) == len(frames)
    if len(frames) > max(map(len, streams)) and not has_losses:
        return None
    if not _tells_apart(lambda image: image.repetition, streams):
        return None
    return ordered if starts == sorted(starts) else None


def _by_clock(streams: Streams, clock: Clock) -> list[list[Image]]:
    """Less each slice's delay within its frame, the times fall into clusters.

    Merely counting each slice's images would shift them all by a frame after a lost one.
    """
    timed = [sorted(map(clock, stream)) for stream in streams]
    interval = min(later - earlier for times in timed for earlier, later in pairwise(times))
    leader = min(timed, key=lambda times: (times[0], -len(times)))
    shifted = []
    for stream, times in zip(streams, timed, strict=True):
        delay = times[0] - leader[bisect_right(leader, times[0]) - 1]
        shifted += [(clock(image) - delay, image) for image in stream]
    frames: list[list[Image]] = []
    start = -np.inf
    for time, image in sorted(shifted, key=lambda pair: pair[0]):
        if time - start > interval / 2:
            start = time
            frames.append([])
        frames[-1].append(image)
    return frames


def _begins_a_frame(frames: list[list[Image]], clock: Clock) -> bool:
    """Whether the first image is a frame's first: by the pause between frames, else its number."""
    times = np.unique([clock(image) for image in frames[0]])
    pause, inner = min(map(clock, frames[1])) - times[-1], np.diff(times).max(initial=0)
    if not inner / 1.5 <= pause <= 1.5 * inner:
        return bool(pause > inner)
    return any(clock(image) == times[0] and image.instance in (0, 1) for image in frames[0])


def _by_instance(streams: Streams, clock: Clock | None, allowed: bool) -> list[list[Image]]:
    def order(image: Image) -> tuple[float, int]:
        return clock(image) if clock else 0, image.instance or 0

    if allowed and len(set(map(len, streams))) == 1 and _tells_apart(order, streams):
        ordered = [sorted(stream, key=order) for stream in streams]
        return [list(frame) for frame in zip(*ordered, strict=True)]
    stream = max(streams, key=lambda stream: len(stream) - len({i.moment for i in stream}))
    seen: dict[object, Image] = {}
    twin = next((i for i in stream if seen.setdefault(i.moment, i) is not i), stream[1])
    first = seen[twin.moment] if seen[twin.moment] is not twin else stream[0]
    raise InputError(
        f"{first.file} and {twin.file} are different images of one slice, and no header tells "
        "them apart. If such images are time points, give --frame-interval; if echoes, give all "
        "their times with --te-ms; if spectral bins, give --protocol (Python: bins=); "
        "otherwise remove the stray file."
    )


def _frame_times(frames: list[list[Image]], clocks: dict[str, Clock]) -> tuple[Reals | None, str]:
    best: tuple[Reals | None, str] = None, ""
    for name, clock in clocks.items():
        starts = np.array([min(map(clock, frame)) for frame in frames])
        times, earlier = np.round(starts - starts[0], 6), best[0]
        if len(times) < 2 or (np.diff(times) <= 0).any():
            continue
        # A clock of whole seconds gives way to a finer one that agrees with it.
        if earlier is None or (not (earlier % 1).any() and np.abs(times - earlier).max() <= 1):
            best = times, name
    return best
