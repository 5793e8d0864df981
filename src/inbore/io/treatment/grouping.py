"""Sorts scans into treatments, each in order of acquisition."""

import math
from collections.abc import Iterator
from itertools import pairwise

from inbore.io.names import natural_order
from inbore.io.nifti.files import same_grid
from inbore.io.occasion import DAY, IDENTITY, LONGEST_PAUSE
from inbore.io.scan import source_files
from inbore.io.treatment.members import Member, on_the_clock
from inbore.series import Series


def grouped(members: list[Member]) -> list[list[Member]]:
    """Those of a group share patient, study, frame of reference, grid and day."""
    groups: list[list[Member]] = []
    for member in members:
        fellows = next((group for group in groups if not differences(group[0], member)), None)
        if fellows is None:
            groups.append(fellows := [])
        fellows.append(member)
    return [day for group in groups for day in _by_day(_ordered(on_the_clock(group)))]


def differences(one: Member, other: Member) -> set[str]:
    """What is unknown of one and known of the other differs too."""
    identities = one.opened.occasion.identity, other.opened.occasion.identity
    found = {what for key, what in IDENTITY.items() if len({i.get(key) for i in identities}) > 1}
    first, second = one.opened.header, other.opened.header
    fields = first.field_strength, second.field_strength
    if fields[0] and fields[1] and not math.isclose(fields[0], fields[1], rel_tol=0.1):
        found.add("field strength")
    return found if _share_grid(first, second) else found | {"grid"}


def overlapping(group: list[Member]) -> tuple[Member, Member] | None:
    timed = [(member.start, member) for member in group if member.start is not None]
    for (start, earlier), (next_start, later) in pairwise(timed):
        if next_start <= start + earlier.duration:
            return earlier, later
    return None


def is_placed(series: Series) -> bool:
    """Whether its affine is a place in the scanner, and not just the voxels' size."""
    return series.affine is not None and not series.origins["affine"].endswith("size only")


def _share_grid(one: Series, other: Series) -> bool:
    if one.grid_shape != other.grid_shape or (one.affine is None) != (other.affine is None):
        return False
    if one.affine is None or other.affine is None:
        return True
    return same_grid(one.grid_shape, one.affine, other.affine)


def _ordered(group: list[Member]) -> list[Member]:
    """By number, else name; and then those that a clock places change places to agree with it."""
    numbers = {member: _number(member) for member in group}
    by_name = sorted(group, key=_name)
    if None not in numbers.values():
        by_name.sort(key=lambda member: numbers[member] or 0)
    timed = iter(sorted((m for m in by_name if m.start is not None), key=lambda m: m.start or 0))
    return [member if member.start is None else next(timed) for member in by_name]


def _number(member: Member) -> int | None:
    number = member.opened.header.protocol.get("SeriesNumber", member.scan.number)
    return number if isinstance(number, int) else None


def _name(member: Member) -> list[list[tuple[int, str]]]:
    """Namesakes, as in a folder for each sonication, go by their paths."""
    names = member.scan.name.partition("/")[0], *source_files(member.opened.header.source)[:1]
    return list(map(natural_order, names))


def _by_day(group: list[Member]) -> Iterator[list[Member]]:
    day = group[:1]
    for member in group[1:]:
        if _is_later_day(member, day):
            yield day
            day = []
        day.append(member)
    yield day


def _is_later_day(member: Member, earlier: list[Member]) -> bool:
    timed = [(other.start, other.duration) for other in earlier if other.start is not None]
    if member.start is None or not timed:
        # With no clock, midnight cannot be told from a night.
        days = {other.opened.occasion.day for other in earlier} - {None}
        return bool(days) and member.opened.occasion.day not in (*days, None)
    start, duration = timed[-1]
    return member.start // DAY != start // DAY and member.start - start - duration > LONGEST_PAUSE
