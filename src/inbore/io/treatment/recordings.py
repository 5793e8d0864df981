"""The one treatment among some scans, as recordings on one clock."""

from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import numpy as np

from inbore.errors import InputError
from inbore.io.choice import choose, listed
from inbore.io.loading import StreamedScan
from inbore.io.overrides import Overrides
from inbore.io.scan import UNREADABLE, Scan, Source, source_files
from inbore.io.treatment.copies import without_copies
from inbore.io.treatment.grouping import differences, grouped, is_placed, overlapping
from inbore.io.treatment.members import (
    Member,
    blaming,
    cited,
    members_of,
    on_the_clock,
    refuse_lookalikes,
    suits,
)

_NEEDED = ("echo_times", "field_strength", "phase_sign")


def recordings_of(scans: list[Scan], overrides: Overrides, are_named: bool) -> list[StreamedScan]:
    """`are_named` if the user chose them, which stands in for what their files cannot show."""
    members, notes = _members(scans, overrides, are_named)
    if not members:
        scan, notes = choose(scans, "thermometry")
        return [noted(scan.open(overrides).streamed(), notes)]
    group, *others = groups = grouped(members)
    if others:
        raise InputError(_several(groups))
    _check(group, are_named)
    first, *rest = _on_one_clock(group, [_streamed(member) for member in group])
    return [noted(first, [*_evidence(group), *notes]), *rest]


def treatments_among(scans: list[Scan], overrides: Overrides) -> list[list[str]]:
    """The names, in order, of each set of several scans that `recordings_of` would take."""
    found = []
    with suppress(InputError):
        for group in grouped(_members(scans, overrides, False)[0]):
            with suppress(InputError):
                _check(group, False)
                found.append([member.scan.name for member in group])
    return [names for names in found if len(names) > 1]


def are_one_treatment(members: list[Member]) -> bool:
    """Whether `recordings_of` would take them together, unasked."""
    try:
        group, *others = grouped(without_copies(on_the_clock(members))[0])
        _check(group, False)
    except InputError:
        return False
    return not others


def _members(
    scans: list[Scan], overrides: Overrides, are_named: bool
) -> tuple[list[Member], list[str]]:
    """No members, where the choice is the same as `read` has."""
    if len(scans) == 1:
        return [], []
    outlines = [(scan, scan.outline()) for scan in scans]
    if are_named or overrides.variable:
        # An outline knows nothing of --variable, and what was asked for must not go unread.
        outlines = [
            (scan, replace(outline, has_phase=True, aside=None))
            if outline.aside == UNREADABLE and (are_named or _opens(scan, overrides))
            else (scan, outline)
            for scan, outline in outlines
        ]
    refuse_lookalikes(outlines, overrides)
    if sum(suits(outline) for _, outline in outlines) == 1 and not overrides.variable:
        return [], []
    members, notes = members_of(outlines, overrides)
    members, copies = without_copies(members)
    if copies:
        notes.append(f"Passed over {cited(m.scan for m in copies)}, as a second copy of a scan.")
    return members, notes


def _opens(scan: Scan, overrides: Overrides) -> bool:
    with suppress(InputError):
        return scan.open(overrides).header.has_phase
    return False


def _several(groups: list[list[Member]]) -> str:
    firsts = combinations((group[0] for group in groups), 2)
    ways = sorted({way for pair in firsts for way in differences(*pair) or {"day"}})
    lists = (
        f"\n--series {','.join(member.scan.name for member in group)}"
        + listed([member.scan for member in group])
        for group in groups
    )
    return (
        f"Found {sum(map(len, groups))} scans that suit thermometry, but they are not one "
        f"treatment: they differ in {' and '.join(ways)}. Choose one of these {len(groups)} groups "
        f"with --series (Python: series=), or give its files alone.{''.join(lists)}"
    )


def _check(group: list[Member], are_named: bool) -> None:
    scans, headers = [m.scan for m in group], [m.opened.header for m in group]
    if pair := overlapping(group):
        spaced = pair[0].opened.header.origins.get("frame_times") == "option"
        raise InputError(
            f"Scans {pair[0].scan.name} and {pair[1].scan.name} overlap in time, so they are not "
            f"one sequence. {'Check the frame times given, or choose' if spaced else 'Choose'} "
            f"scans that follow each other with --series (Python: series=).{listed(scans)}"
        )
    has_reference = "FrameOfReferenceUID" in group[0].opened.occasion.identity
    if len(group) > 1 and not (are_named or has_reference or all(map(is_placed, headers))):
        raise InputError(
            f"Found {len(group)} scans that suit thermometry, and nothing shows that they are of "
            "one place in one patient. Choose one with --series (Python: series=), or name them "
            f"all there, with commas between, if they are one treatment.{listed(scans)}"
        )
    # What all lack is the job's to refuse, at once. What one lacks it would meet only late.
    known = [name for name in _NEEDED if any(getattr(h, name) is not None for h in headers)]
    for scan, header in zip(scans, headers, strict=True):
        with blaming(scan):
            header.require(*known)


def _streamed(member: Member) -> StreamedScan:
    with blaming(member.scan):
        recording = member.opened.streamed()
        recording.header.require()
    return recording


def _on_one_clock(group: list[Member], recordings: list[StreamedScan]) -> list[StreamedScan]:
    """And with one source, which has all their files and the start of that clock."""
    if len(group) == 1:
        return recordings
    first = next((member for member in group if member.start is not None), group[0])
    files = dict.fromkeys(file for each in recordings for file in source_files(each.header.source))
    assert isinstance(first.opened.header.source, Source)
    source = replace(first.opened.header.source, files=tuple(files))
    placed = []
    for member, recording in zip(group, recordings, strict=True):
        times = recording.header.frame_times
        if times is not None and member.start is not None and first.start is not None:
            times = np.round(times - times[0] + (member.start - first.start), 6)
        header = replace(recording.header, frame_times=times, source=source)
        placed.append(replace(recording, header=header))
    return placed


def _evidence(group: list[Member]) -> list[str]:
    scans = [member.scan for member in group]
    if len(group) == 1:
        return [f"Took {cited(scans)}, the only time series that suits."]
    notes = [f"Took {cited(scans)} as one treatment."]
    if "FrameOfReferenceUID" not in group[0].opened.occasion.identity:
        why = "share a grid and its place" if is_placed(group[0].opened.header) else "were named"
        notes.append(
            "The files give no frame of reference. The scans were assumed to show one patient, "
            f"who was not moved, because they {why} and nothing says otherwise."
        )
    if unplaced := [member.scan for member in group if member.start is None]:
        notes.append(
            f"No clock places {cited(unplaced)}, so each keeps its own frame times, and the "
            "order is by series number or name."
        )
    return notes


def noted(recording: StreamedScan, notes: list[str]) -> StreamedScan:
    header = recording.header
    return replace(recording, header=replace(header, notes=(*notes, *header.notes)))
