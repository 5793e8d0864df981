"""The scans of a place, each with the files that it takes and the folder for its result."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from inbore.errors import InputError
from inbore.io.discovery import NoScanError, find_scans
from inbore.io.jobs import Job, images_lack
from inbore.io.overrides import Overrides
from inbore.io.scan import UNREADABLE, Scan, source_files


@dataclass(frozen=True)
class Case:
    name: str
    """Its result's folder, within the output: where the scan lies, and then its own name."""
    files: tuple[str, ...] = ()
    series: str | None = None
    """Its name among the scans in `files`, if they hold others."""
    description: str = ""
    protocol: str = ""
    """What its headers or sidecars say, as text."""
    tag: str = ""
    """A digest of whose it is, which tells namesakes apart whatever is added beside them."""
    unsuited: str = ""
    """Why the job does not take it."""
    problem: str = ""
    """Why it cannot be read."""


def cases_in(root: Path, job: Job | None, overrides: Overrides, place: list[str]) -> list[Case]:
    """With no `job`, every scan suits."""
    try:
        scans = [(scan, scan.outline()) for scan in find_scans(place, None, None)]
    except NoScanError:
        return []
    proper = [(scan, outline) for scan, outline in scans if not outline.aside]
    # A stray file beside a scan is nothing. By itself, or in a scan's format, it is a lost scan.
    formats = {scan.format for scan, _ in proper}
    proper += [(s, o) for s, o in scans if o.aside == UNREADABLE and formats <= {s.format}]
    cases = []
    for scan, outline in proper:
        case = _opened(root, scan, overrides, place)
        lacking = images_lack(job, outline) if job and not case.problem else []
        cases.append(replace(case, unsuited=f"It lacks {' and '.join(lacking)}." * bool(lacking)))
    users = Counter(file for case in cases for file in case.files)
    is_alone = len(scans) == 1 or len(place) > 1
    return [
        replace(case, series=None)
        if is_alone and len(case.files) < len(place) and all(users[f] == 1 for f in case.files)
        else replace(case, files=tuple(place))
        for case in cases
    ]


def named_apart(cases: Sequence[Case]) -> Iterator[Case]:
    """Even where the file system ignores case."""
    totals, seen = Counter(case.name.casefold() for case in cases), Counter[str]()
    for case in cases:
        if totals[case.name.casefold()] > 1:
            case = replace(case, name=f"{case.name}-{case.tag}")
        seen[key := case.name.casefold()] += 1
        yield case if seen[key] == 1 else replace(case, name=f"{case.name}~{seen[key]}")


def folder_of(root: Path, files: Iterable[str]) -> PurePosixPath:
    """The deepest that holds them all, from the root. A zip counts as one."""
    paths = [Path(file) for file in files]
    folders = (p.with_suffix("") if p.suffix.lower() == ".zip" else p.parent for p in paths)
    return PurePosixPath(Path(os.path.commonpath(folders)).relative_to(root).as_posix())


def _opened(root: Path, scan: Scan, overrides: Overrides, place: list[str]) -> Case:
    files, protocol, whose, problem, is_damaged = tuple(place), "", "", "", False
    try:
        opened = scan.open(overrides)
        files, is_damaged = source_files(opened.header.source), bool(opened.last_notes)
        protocol = str(dict(opened.header.protocol))
        whose = f"{dict(opened.occasion.identity)} {opened.occasion.start} {opened.header.affine}"
    except InputError as error:
        problem = str(error)
    label = scan.name if scan.number is None else f"series{scan.number}"
    label = re.sub(r"[^\w-]+", "_", label).strip("_")[:80] or "scan"
    name = str(folder_of(root, set(files) & set(place) or place) / label)
    # Read with the rest of its place, its result tells of the damaged files too.
    files = () if problem else tuple(place) if is_damaged else files
    tag = hashlib.sha256(f"{whose} {protocol}".encode()).hexdigest()[:6]
    return Case(name, files, scan.name, scan.description, protocol, tag, problem=problem)
