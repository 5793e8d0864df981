"""Which of the scanner's series make up one scan."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from inbore.io.assembly.geometry import MOST_STACKS, alike, by_plane
from inbore.io.assembly.image import Acquisition, Image, Vector
from inbore.io.assembly.layout import has_separate_coils
from inbore.io.labels import MARKED_DERIVED
from inbore.io.occasion import since

_LOOK_BACK = 200
"""A series' partner is among this many before it, which keeps the search linear."""

_MOST_SERIES_A_FRAME = 8

Channel = tuple[str, str | None, float | None, int | None, str]
"""Part, derivation, echo time, echo number and coil."""


@dataclass
class _Group:
    images: list[Image]
    channels: set[Channel]
    positions: set[Vector]
    repetitions: set[int]
    span: tuple[float, float] | None
    """The time of day at its start, and its length, s."""

    @classmethod
    def of(cls, images: list[Image]) -> _Group:
        times = [image.time_of_day for image in images if image.time_of_day is not None]
        offsets = [since(times[0], time) for time in times]
        return cls(
            images,
            set(map(_channel, images)),
            {image.position for image in images},
            {image.repetition for image in images if image.repetition is not None},
            (times[0] + min(offsets), max(offsets) - min(offsets)) if times else None,
        )

    @property
    def last(self) -> Acquisition:
        return self.images[-1].acquisition

    @property
    def is_map(self) -> bool:
        return all(c[0] == "mag" and c[1] not in (None, MARKED_DERIVED) for c in self.channels)

    def absorb(self, other: _Group) -> None:
        self.images += other.images
        self.channels |= other.channels
        self.positions |= other.positions
        self.repetitions |= other.repetitions
        if self.span and other.span:
            delay = since(self.span[0], other.span[0])
            start, end = min(0, delay), max(self.span[1], delay + other.span[1])
            self.span = self.span[0] + start, end - start


def group_images(images: Iterable[Image]) -> list[list[Image]]:
    """The images of each scan."""
    series: dict[Acquisition, list[Image]] = defaultdict(list)
    for image in images:
        series[image.acquisition].append(image)
    ordered = sorted(series.items(), key=lambda item: item[0].number or 0)
    groups = [_Group.of(some) for _, all_ in ordered for some in _by_combination(all_)]
    # An anonymiser may set every clock to one time, which then says nothing.
    if len({group.span for group in groups}) == 1 and groups[0].span and not groups[0].span[1]:
        for group in groups:
            group.span = None
    return [stack for scan in _paired(_chained(groups)) for stack in _stacks(scan.images)]


def _channel(image: Image) -> Channel:
    meaning = image.meaning
    return meaning.part, meaning.derived, image.echo_time, image.echo_number, image.coil


def _by_combination(images: list[Image]) -> list[list[Image]]:
    """A series of uncombined coils may hold the combined images as well."""
    combined = [image for image in images if not image.coil]
    if 0 < len(combined) < len(images) and has_separate_coils(images):
        return [combined, [image for image in images if image.coil]]
    return [images]


def _chained(groups: list[_Group]) -> list[_Group]:
    """Siemens can save each time point as a series of its own, and counts on through them."""
    chains: dict[Hashable, tuple[_Group, int]] = {}
    heads = []
    for group in groups:
        own = group.last
        protocol = re.sub(r"\d", "", own.description), own.protocol.get("FlipAngle")
        key = own.context, protocol, frozenset(group.channels), frozenset(group.positions)
        chain, end = chains.get(key, (None, 0))
        if (
            chain
            and own.vendor == "Siemens"
            and min(group.repetitions, default=0) > end > 0
            and (own.number or 0) - (chain.last.number or 0) <= _MOST_SERIES_A_FRAME
        ):
            chain.absorb(group)
        else:
            heads.append(chain := group)
        chains[key] = chain, max(group.repetitions, default=0)
    return heads


def _paired(groups: Iterable[_Group]) -> list[_Group]:
    scans: list[_Group] = []
    for group in groups:
        partners = [scan for scan in reversed(scans[-_LOOK_BACK:]) if _complement(scan, group)]
        # A magnitude may be saved with and without distortion correction, and so may its phase.
        matching = [scan for scan in partners if scan.last.processing == group.last.processing]
        if partners:
            (matching or partners)[0].absorb(group)
        else:
            scans.append(group)
    return scans


def _complement(scan: _Group, group: _Group) -> bool:
    """Whether `group` has more parts, echoes or coils of the acquisition that made `scan`."""
    if scan.last.context != group.last.context or scan.is_map or group.is_map:
        return False
    combined = [any(not channel[-1] for channel in each.channels) for each in (scan, group)]
    if not scan.channels.isdisjoint(group.channels) or combined[0] != combined[1]:
        return False
    if scan.positions.isdisjoint(group.positions) and not _nearly_coincide(scan, group):
        return False
    # Separate scans at different echo times are each echo 1, and are not one scan.
    numbered = [{(*c[:2], *c[3:]) for c in each.channels if c[3]} for each in (scan, group)]
    if numbered[0] & numbered[1]:
        return False
    if scan.span and group.span:
        delay = since(scan.span[0], group.span[0])
        # Each echo of a scan may be stamped up to one repetition time after the last.
        slack = 0.1 + 1.1 * float(group.last.protocol.get("RepetitionTime", 0))
        return -group.span[1] - slack <= delay <= scan.span[1] + slack
    return _numbered_as_one(scan, group)


def _numbered_as_one(scan: _Group, group: _Group) -> bool:
    """With no times, phase is series N + 1. Split by echo, N becomes N001, N002 and so on."""
    before, number = scan.last.number or 0, group.last.number or 0
    contents = [{(*channel[:2], channel[4]) for channel in each.channels} for each in (scan, group)]
    if contents[0] & contents[1]:
        return number // 1000 == before // 1000 > 0
    if group.last.format == "MRD":  # Its file is one measurement, and its numbers are arbitrary.
        return True
    parts = [{channel[0] for channel in each.channels} for each in (scan, group)]
    if parts == [{"phase"}, {"mag"}] and number != before:
        return False
    return number <= before + 2 or number // 1000 == before // 1000 + 1 > 1


def _nearly_coincide(scan: _Group, group: _Group) -> bool:
    corners = zip(min(scan.positions), min(group.positions), strict=True)
    close = all(abs(a - b) < 0.01 for a, b in corners)
    return close and alike(scan.images[0].plane, group.images[0].plane)


def _stacks(images: list[Image]) -> list[list[Image]]:
    """Each orientation is a scan of its own if all are equally whole. If not, a file is astray."""
    stacks = by_plane(images)
    contents = {frozenset(map(_channel, stack)) for stack in stacks}
    repeats = [len(stack) / len({image.position for image in stack}) for stack in stacks]
    # One frame more or less, for a scan that was stopped; but a lone image is no stack.
    even = max(repeats) - min(repeats) <= len(min(contents, key=len)) * (min(repeats) > 2)
    if len(stacks) > MOST_STACKS or len(contents) > 1 or not even:
        return [images]
    return sorted(stacks, key=lambda stack: (-len(stack), repr(stack[0].plane)))
