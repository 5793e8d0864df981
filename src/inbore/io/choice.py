"""Which of several scans is meant."""

from collections.abc import Iterable

from inbore.errors import InputError
from inbore.io.jobs import JOBS, Job, images_lack
from inbore.io.scan import UNREADABLE, Outline, Scan
from inbore.io.text import printable

_MOST_LISTED = 40

Wanted = str | int | Iterable[str | int]
"""What `series` takes."""


def matching(scans: list[Scan], wanted: Wanted | None) -> list[Scan]:
    """All of them, or those that a name, a list, or names with commas between stand for."""
    if wanted is None:
        return scans
    items = wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    names = set()
    for item in map(str, items):
        # A description may have a comma of its own.
        for text in [item] if _named(scans, item) else filter(str.strip, item.split(",")):
            if not (matches := _named(scans, text)):
                raise InputError(
                    f"There is no series {text.strip()!r}. These are here:{listed(scans)}"
                )
            names |= {scan.name for scan in matches}
    if not names:
        raise InputError(f"No series was named. These are here:{listed(scans)}")
    return [scan for scan in scans if scan.name in names]


def _named(scans: list[Scan], text: str) -> list[Scan]:
    """By its name, else the number of any of its series, else part of its description."""
    text = text.strip()
    text = str(int(text)) if text.isdecimal() and all(s.name != text for s in scans) else text
    return (
        [scan for scan in scans if scan.name == text]
        or [scan for scan in scans if text in scan.aliases]
        or [scan for scan in scans if text.lower() == scan.description.lower()]
        or [
            scan
            for scan in scans
            if not text.isdecimal() and text.lower() in f"{scan.name} {scan.description}".lower()
        ]
    )


class SeveralScansError(InputError):
    """More than one scan could be meant."""


def choose(scans: list[Scan], job: Job | None) -> tuple[Scan, list[str]]:
    """The only one that suits the job, and notes on the choice. With no job, any phase suits."""
    if job is not None and job not in JOBS:
        raise InputError(f"There is no job {job!r}. Give one of {', '.join(JOBS)}.")
    if len(scans) == 1:
        return scans[0], []
    outlines = [(scan, scan.outline()) for scan in scans]
    proper = [(scan, outline) for scan, outline in outlines if not outline.aside]
    suited = [scan for scan, outline in proper if _suits(outline, job)]
    candidates = suited or [scan for scan, _ in proper] or scans
    if len(candidates) == 1:
        return candidates[0], _notes(candidates[0], len(proper), outlines)
    fit = "" if job is None else f" that suit {job}" if suited else f", but none suits {job}"
    raise SeveralScansError(
        f"Found {len(candidates)} scans{fit}. Choose one with --series (Python: series=); "
        f"inbore info shows what each holds, and inbore batch takes them all.{listed(candidates)}"
    )


def _notes(taken: Scan, rivals: int, outlines: list[tuple[Scan, Outline]]) -> list[str]:
    """They are saved with the results, so they hold no file's name."""
    name = f"the {taken.format} one" if taken.number is None else f"series {taken.name}"
    name += f" ({taken.description})" if taken.description else ""
    notes = [f"Of {rivals} scans, took {name}, the only one that suits."] * (rivals > 1)
    return notes + note_on_unreadable(outlines)


def note_on_unreadable(outlines: Iterable[tuple[Scan, Outline]]) -> list[str]:
    formats = sorted({scan.format for scan, outline in outlines if outline.aside == UNREADABLE})
    note = f"Passed over {' and '.join(formats)} files that cannot be read as a scan."
    return [note] if formats else []


def _suits(outline: Outline, job: Job | None) -> bool:
    return outline.has_phase if job is None else not images_lack(job, outline)


def listed(scans: list[Scan]) -> str:
    width = max(len(scan.name) for scan in scans)
    lines = [
        f"\n  {scan.name:{width}}  {scan.format}  {printable(scan.description)}".rstrip()
        for scan in scans[:_MOST_LISTED]
    ]
    return "".join(lines) + "\n  ..." * (len(scans) > _MOST_LISTED)
