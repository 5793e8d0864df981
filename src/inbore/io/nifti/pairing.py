"""Which NIfTI files make up a scan: by their names, and failing that by their sidecars."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any

from inbore.errors import InputError
from inbore.io.labels import Part, part_of
from inbore.io.names import NamedFile, named, part_named_in
from inbore.io.nifti.files import NiftiFile
from inbore.io.occasion import since, time_of_day
from inbore.io.parts import is_signed
from inbore.io.sidecar import load_sidecars
from inbore.io.volumes import image_type


@dataclass(frozen=True)
class ScanFile(NamedFile):
    part: Part
    is_given: bool = False
    """Whether the user said which part it is."""

    @cached_property
    def hints(self) -> dict[str, Any]:
        """Its sidecar, if that can be read. A fault matters only once the scan is chosen."""
        with suppress(InputError):
            return load_sidecars(self.sidecars)
        return {}


def _scan_file(path: Path, scans_with_parts: Container[tuple[Path, str]]) -> ScanFile:
    name, bare = named(path), named(path, names_a_part=False)
    file = ScanFile(path, name.scan, name.part or "mag", name.echo, name.coil)
    # A protocol may be called MRT_Phase. Then its magnitude's sidecar or its partner's name tells.
    if name.part and (
        (path.parent, bare.scan) in scans_with_parts
        or (name.stem[-1].isdigit() and name.part != "mag" == part_of(image_type(file.hints)))
    ):
        return ScanFile(path, bare.scan, "mag", bare.echo, bare.coil)
    if name.part:
        return file
    with suppress(InputError):
        image = NiftiFile(path)
        if image.is_complex:
            return replace(file, part="complex")
        if (labelled := part_of(image_type(file.hints)[2:])) not in (None, "mag"):
            return replace(file, part=labelled)
        # A description is free text, so the values must bear it out.
        described = part_named_in(str(file.hints.get("SeriesDescription", "")))
        if described not in (None, "mag") and is_signed(image.beginning()):
            return replace(file, part=described)
    return file


def group_files(paths: Iterable[str]) -> list[list[ScanFile]]:
    by_name: dict[object, list[ScanFile]] = defaultdict(list)
    names = [named(Path(path)) for path in paths]
    with_parts = {(name.path.parent, name.scan) for name in names if name.part}
    for file in (_scan_file(name.path, with_parts) for name in names):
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
        file = scan[0]
        series, echo = divmod(_series_number(file) or 0, 1000)
        split = series and "MFSPLIT" in image_type(file.hints)
        own = file.path.parent, file.part, series, str(file.hints.get("ProtocolName"))
        key = own if split else id(scan)
        numbered = [replace(each, echo=echo) for each in scan] if split else scan
        joined.setdefault(key, []).extend(numbered)
    return list(joined.values())


def _partner(file: ScanFile, candidates: list[list[ScanFile]]) -> list[ScanFile] | None:
    """The nearest series of the same acquisition; else the only one that its name follows."""
    distances = [(_distance(file, scan[0]), scan) for scan in candidates]
    related = [(distance, scan) for distance, scan in distances if distance is not None]
    if related:
        return min(related, key=lambda pair: pair[0])[1]
    alike = [scan for scan in candidates if _follows_by_name(file, scan[0])]
    return alike[0] if len(alike) == 1 else None


def _follows_by_name(file: ScanFile, other: ScanFile) -> bool:
    """As dcm2niix names series N and N + 1, if the sidecars have nothing to say."""
    if not file.stem.endswith("_ph") or file.path.parent != other.path.parent:
        return False
    if any("AcquisitionTime" in each.hints or _series_number(each) for each in (file, other)):
        return False
    words, others = (re.split(r"((?<=_)\d+|^\d+)", each.scan) for each in (file, other))
    differing = [(a, b) for a, b in zip_longest(words, others, fillvalue="") if a != b]
    return (
        len(differing) == 1
        and "".join(differing[0]).isdigit()
        and (int(differing[0][0] or 0) == int(differing[0][1] or 0) + 1)
    )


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
