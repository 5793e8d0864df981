"""Which of a run's scans make up each record: a treatment, and the images that came with it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from inbore.errors import InputError
from inbore.io.assembly.image import Image
from inbore.io.assembly.selection import select
from inbore.io.discovery import uniquely_named
from inbore.io.loading import StreamedScan
from inbore.io.occasion import IDENTITY
from inbore.io.overrides import Overrides
from inbore.io.run.scans import StoredScan, stored_scans
from inbore.io.treatment.members import Member, cited, suits
from inbore.io.treatment.recordings import are_one_treatment, noted, recordings_of

_PATIENT = [key for key, what in IDENTITY.items() if what == "patient"]


@dataclass(eq=False)
class Record:
    scans: list[StoredScan] = field(default_factory=list)
    """Those that its results rest on: the time series, or else one scan."""
    members: list[Member] = field(default_factory=list)
    """The time series, opened."""
    others: list[StoredScan] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """Notes on those of the others that should have been time series."""

    @property
    def image(self) -> Image:
        return self.scans[0].images[0]


def patient_of(image: Image) -> tuple[str, ...]:
    return tuple(image.acquisition.identity.get(key, "") for key in _PATIENT)


def records_in(folder: Path, overrides: Overrides) -> list[Record]:
    """The latest is last. Only a time series with phase can end a treatment that goes on."""
    found = stored_scans(folder)
    names = uniquely_named([stored.scan for stored in found])
    records: list[Record] = []
    rest: dict[StoredScan, str | None] = {}
    for stored in (replace(each, scan=scan) for each, scan in zip(found, names, strict=True)):
        member, fault = _member(stored, overrides)
        if member is None:
            rest[stored] = fault
            continue
        own = (
            next((r for r in records if are_one_treatment([*r.members, member])), None) or Record()
        )
        is_aside = (
            bool(records) and own is not records[-1] and _runs_beside(stored, records[-1], own)
        )
        records = [record for record in records if record is not own]
        records.insert(len(records) - is_aside, own)
        own.members.append(member)
        own.scans.append(stored)
    # The results at hand must be the last patient's, even if that one's scan is short or faulty.
    for stored in [each for each in rest if _has_phase(each)][-1:]:
        if not records or (
            patient_of(stored.images[0]) != patient_of(records[-1].image)
            and stored.numbers.start >= max(each.numbers.stop for each in records[-1].scans)
        ):
            records.append(Record([stored]))
            del rest[stored]
    for stored, fault in rest.items():
        alike = [each for each in records if patient_of(each.image) == patient_of(stored.images[0])]
        begun = [each for each in alike if each.scans[0].numbers.start < stored.numbers.start]
        for record in begun[-1:] or alike[:1]:
            record.others.append(stored)
            record.faults += [fault] if fault else []
    return records


def is_overtaken(last_number: int, running_last: int, images_a_frame: int) -> bool:
    """Whether a running scan went on, by more than stragglers, after another's last image."""
    return running_last - last_number >= 2 * images_a_frame


def _runs_beside(stored: StoredScan, latest: Record, own: Record) -> bool:
    """If so, it does not displace the `latest` record. Of two planes, the older record stays."""
    running = latest.scans[-1]
    images_a_frame = len(running.images) // latest.members[-1].opened.header.frame_count
    if is_overtaken(stored.numbers[-1], running.numbers[-1], images_a_frame):
        return True
    is_older = bool(own.scans) and own.scans[0].numbers.start < latest.scans[0].numbers.start
    overlaps = stored.numbers.start < running.numbers[-1]
    return overlaps and not is_older and patient_of(stored.images[0]) == patient_of(latest.image)


def latest_recordings(folder: Path, overrides: Overrides) -> list[StreamedScan]:
    if not (records := records_in(folder, overrides)):
        if not (scans := [stored.scan for stored in stored_scans(folder)]):
            raise InputError(f"The run in {folder} holds no MR images.")
        return recordings_of(scans[-1:], overrides, False)  # Which says what it lacks.
    record = records[-1]
    first, *rest = recordings_of([stored.scan for stored in record.scans], overrides, False)
    notes = [*record.faults]
    if record.others:
        others = cited(stored.scan for stored in record.others)
        notes.append(f"Passed over {others}, as no whole time series with phase.")
    if records[1:]:
        notes.append(f"The run holds {len(records)} records, and this is the latest.")
    return [noted(first, notes), *rest]


def _member(stored: StoredScan, overrides: Overrides) -> tuple[Member | None, str | None]:
    """Or a note on its fault, if it is a time series that cannot be opened."""
    outline = stored.scan.outline()
    if not suits(outline) or outline.is_one_frame:
        return None, None
    try:
        opened = stored.scan.open(overrides)
    except InputError as error:
        return None, f"The dose lacks {cited([stored.scan])}, which cannot be used. {error}"
    return Member(stored.scan, opened) if opened.header.frame_count > 1 else None, None


def _has_phase(stored: StoredScan) -> bool:
    try:
        return suits(stored.scan.outline()) and select(stored.images).why_no_phase is None
    except InputError:
        return False
