"""Which NIfTI files make up a scan: by their names, and failing that by their sidecars."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from inbore.errors import InputError
from inbore.io.assembly.image import since, time_of_day
from inbore.io.labels import Part, part_of
from inbore.io.names import NamedFile, named, part_named_in
from inbore.io.nifti.files import NiftiFile
from inbore.io.parts import is_signed
from inbore.io.sidecar import load_sidecars
from inbore.io.volumes import image_type

# Digits that follow a BIDS key tell scans apart. Others may be a series' number.
_LOOSE_NUMBER = re.compile(r"((?:sub|ses|run|acq|task|rec)-[a-z0-9]+)|\d+", re.IGNORECASE)


@dataclass(frozen=True)
class ScanFile(NamedFile):
    part: Part

    @cached_property
    def hints(self) -> dict[str, Any]:
        """Its sidecar, if that can be read. A fault matters only once the scan is chosen."""
        with suppress(InputError):
            return load_sidecars(self.sidecars)
        return {}


def scan_file(path: Path, part: Part | None = None) -> ScanFile:
    """`part` is the user's word for it."""
    name = named(path)
    file = ScanFile(path, name.scan, part or name.part or "mag", name.echo, name.coil)
    if part or name.part:
        return file
    with suppress(InputError):
        image = NiftiFile(path)
        if image.is_complex:
            return replace(file, part="complex")
        if (labelled := part_of(image_type(file.hints)[2:])) not in (None, "mag"):
            return replace(file, part=labelled)
        # A description is free text, so the values must bear it out.
        described = part_named_in(str(file.hints.get("SeriesDescription", "")))
        if described not in (None, "mag") and is_signed(image[...]):
            return replace(file, part=described)
    return file


def group_files(paths: Iterable[str]) -> list[list[ScanFile]]:
    by_name: dict[object, list[ScanFile]] = defaultdict(list)
    for file in (scan_file(Path(path)) for path in paths):
        by_name[file.path.parent, file.scan, file.part == "complex"].append(file)
    scans = _with_split_echoes_joined(by_name.values())
    for lone, partner in (("phase", "mag"), ("imag", "real")):
        free = [scan for scan in scans if _parts(scan) == {partner}]
        for scan in [scan for scan in scans if _parts(scan) == {lone}]:
            if (match := _partner(scan[0], free)) is not None:
                free = [other for other in free if other is not match]
                match += scan
                scan.clear()
    return [scan for scan in scans if scan]


def _parts(scan: list[ScanFile]) -> set[Part]:
    return {file.part for file in scan}


def _with_split_echoes_joined(scans: Iterable[list[ScanFile]]) -> list[list[ScanFile]]:
    """Siemens' interoperability export numbers the echoes of series N as N001, N002 and so on."""
    joined: dict[object, list[ScanFile]] = {}
    for scan in scans:
        file, number = scan[0], _series_number(scan[0])
        split = number is not None and "MFSPLIT" in image_type(file.hints)
        key = (file.path.parent, file.part, (number or 0) // 1000) if split else id(scan)
        numbered = [replace(each, echo=(number or 0) % 1000) for each in scan] if split else scan
        joined.setdefault(key, []).extend(numbered)
    return list(joined.values())


def _partner(file: ScanFile, candidates: list[list[ScanFile]]) -> list[ScanFile] | None:
    """The nearest series of the same acquisition; else the only one named alike."""
    distances = [(_distance(file, scan[0]), scan) for scan in candidates]
    related = [(distance, scan) for distance, scan in distances if distance is not None]
    if related:
        return min(related, key=lambda pair: pair[0])[1]
    pattern = _LOOSE_NUMBER.sub(r"\1", file.scan)
    alike = [
        scan
        for scan in candidates
        if scan[0].path.parent == file.path.parent
        and _LOOSE_NUMBER.sub(r"\1", scan[0].scan) == pattern
        and None in (_series_number(file), _series_number(scan[0]))
    ]
    return alike[0] if len(alike) == 1 else None


def _distance(file: ScanFile, other: ScanFile) -> float | None:
    """In series numbers. None unless the sidecars and the grids show one acquisition."""
    number, other_number = _series_number(file), _series_number(other)
    protocols = {str(each.hints.get("ProtocolName")) for each in (file, other)}
    if number is None or other_number is None or len(protocols) > 1:
        return None
    times = [time_of_day(str(each.hints.get("AcquisitionTime"))) for each in (file, other)]
    if times[0] is not None and times[1] is not None:
        simultaneous = abs(since(times[0], times[1])) <= 1
    else:
        simultaneous = 0 <= number - other_number <= 1 and file.path.parent == other.path.parent
    with suppress(InputError):
        if simultaneous and NiftiFile(file.path).shares_grid(NiftiFile(other.path)):
            # The magnitude comes first, so the one before wins a tie.
            return abs(number - other_number - 0.25)
    return None


def _series_number(file: ScanFile) -> int | None:
    number = file.hints.get("SeriesNumber")
    return number if isinstance(number, int) else None
