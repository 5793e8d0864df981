"""The scans that may be part of a treatment: time series with phase."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from inbore.errors import InputError, MissingParameterError
from inbore.io.choice import note_on_unreadable
from inbore.io.loading import OpenScan
from inbore.io.occasion import on_one_clock
from inbore.io.overrides import Overrides
from inbore.io.scan import UNREADABLE, Outline, Scan


@dataclass(frozen=True, eq=False)
class Member:
    scan: Scan
    opened: OpenScan
    start: float | None = None
    """On a clock that all share, s."""
    lasted: float = 0.0
    """For a running scan, which has gone on beyond the frames that were opened, s."""

    @property
    def duration(self) -> float:
        """From its first frame to its last, s, or 0 if that is unknown."""
        times = self.opened.header.frame_times
        return max(self.lasted, 0.0 if times is None else float(times[-1] - times[0]))


def suits(outline: Outline) -> bool:
    return outline.has_phase and not outline.aside


def members_of(
    outlines: list[tuple[Scan, Outline]], overrides: Overrides
) -> tuple[list[Member], list[str]]:
    """With notes on the rest. A faulty one is refused, since its dose would be lost."""
    members: list[Member] = []
    passed_over: dict[str, list[Scan]] = defaultdict(list)
    for scan, outline in outlines:
        if not suits(outline):
            passed_over[outline.aside or "lacking raw phase"].append(scan)
        elif not outline.is_one_frame and (opened := _time_series(scan, overrides)):
            members.append(Member(scan, opened))
        else:
            passed_over["a single frame"].append(scan)
    passed_over.pop(UNREADABLE, None)
    notes = [f"Passed over {cited(scans)}, as {why}." for why, scans in passed_over.items()]
    return on_the_clock(members), notes + note_on_unreadable(outlines)


def refuse_lookalikes(outlines: list[tuple[Scan, Outline]], overrides: Overrides) -> None:
    """A file too damaged to show that it has phase is known by its fellows' names."""
    patterns = {_pattern(scan) for scan, outline in outlines if suits(outline)}
    for scan, outline in outlines:
        if not suits(outline) and scan.number is None and _pattern(scan) in patterns:
            _time_series(scan, overrides)


def on_the_clock(members: list[Member]) -> list[Member]:
    starts = on_one_clock([member.opened.occasion for member in members])
    return [replace(member, start=start) for member, start in zip(members, starts, strict=True)]


def cited(scans: Iterable[Scan]) -> str:
    """For a note, which is saved with the results and so holds no file's name."""
    scans = list(scans)
    numbered = ", ".join(scan.name for scan in scans if scan.number is not None)
    counts = Counter(scan.format for scan in scans if scan.number is None)
    others = [f"{count} {kind} scan{'s' * (count > 1)}" for kind, count in counts.items()]
    return " and ".join([f"series {numbered}"] * bool(numbered) + others)


@contextmanager
def blaming(scan: Scan) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        kind = MissingParameterError if isinstance(error, MissingParameterError) else InputError
        raise kind(
            f"Scan {scan.name} of the treatment cannot be used. {error}\n"
            "To go on without it and its dose, name the others with --series (Python: series=)."
        ) from None


def _time_series(scan: Scan, overrides: Overrides) -> OpenScan | None:
    with blaming(scan):
        try:
            opened = scan.open(overrides)
        except InputError as error:
            # Times that were given for the treatment need not fit a field map beside it.
            bare = Overrides(axes=overrides.axes, variable=overrides.variable)
            try:
                is_one_frame = scan.open(bare).header.frame_count == 1
            except InputError:
                is_one_frame = False
            if is_one_frame:
                return None
            raise error
    return opened if opened.header.frame_count > 1 else None


def _pattern(scan: Scan) -> tuple[str, str]:
    return scan.format, re.sub(r"\d+", "0", scan.name)
