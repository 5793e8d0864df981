"""Cuts a folder into places, each of which can be searched for scans by itself.

A place is one zip, one folder's own files, or all the folders of one DICOM study, since scanners
often export magnitude and phase apart.
"""

from collections import Counter, defaultdict
from pathlib import Path

import pydicom
from pydicom.errors import InvalidDicomError

from inbore.io.dicom.decoder import MALFORMED
from inbore.io.dicom.files import discreetly
from inbore.io.inputs import list_files

_IDENTITY = "PatientID", "StudyInstanceUID", "SOPInstanceUID"
_FILES_TRIED = 16


def places_under(root: Path, left_out: Path) -> list[list[str]]:
    """The files of each."""
    folders: dict[Path, list[str]] = defaultdict(list)
    for file in list_files([root]):
        path = Path(file)
        folders[path if path.suffix.lower() == ".zip" else path.parent].append(file)
    places: dict[object, list[str]] = defaultdict(list)
    copies = Counter[tuple[str, ...]]()
    for folder, files in folders.items():
        if folder.resolve().is_relative_to(left_out.resolve()):
            continue
        for identity, own in _by_study(files):
            # A second copy of a folder is a scan of its own.
            copies[identity] += 1
            places[(*identity[:2], copies[identity]) if identity else folder] += own
    return list(places.values())


def _by_study(files: list[str]) -> list[tuple[tuple[str, ...], list[str]]]:
    """With the identity of each one's first image. Files of no study go with the first."""
    sample = list(
        filter(None, map(_identity, files[:: len(files) // _FILES_TRIED + 1] + files[-1:]))
    )
    if len({identity[:2] for identity in sample}) < 2:
        return [(sample[0] if sample else (), files)]
    studies: dict[tuple[str, ...], tuple[tuple[str, ...], list[str]]] = {}
    for file in files:
        identity = _identity(file) or sample[0]
        studies.setdefault(identity[:2], (identity, []))[1].append(file)
    return list(studies.values())


def _identity(file: str) -> tuple[str, ...] | None:
    try:
        with discreetly():
            header = pydicom.dcmread(file, stop_before_pixels=True, specific_tags=[*_IDENTITY])
            identity = tuple(str(header.get(keyword, "")) for keyword in _IDENTITY)
    except (InvalidDicomError, OSError, *MALFORMED):
        return None
    return identity if identity[1] else None
