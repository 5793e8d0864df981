"""The DICOM scans among a set of files and zips, whatever their names."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePath

from pydicom import config

from inbore.errors import InputError
from inbore.io.assembly.batch import assemble
from inbore.io.assembly.image import Image
from inbore.io.assembly.pairing import group_images
from inbore.io.assembly.scans import scan_of
from inbore.io.dicom.decoder import MALFORMED, DamagedFileError, Decoder
from inbore.io.dicom.parsing import PREAMBLE, is_dicom, parsed
from inbore.io.inputs import ZIP_ERRORS, File, ZippedFile, zipped_files
from inbore.io.labels import MARKED_DERIVED, Part
from inbore.io.limits import MOST_FILE_BYTES
from inbore.io.loading import OpenScan
from inbore.io.overrides import Overrides
from inbore.io.scan import Scan, unreadable
from inbore.io.text import masked

_IDENTITY = ("PatientID", "StudyInstanceUID")
_SUFFIXES = (".dcm", ".ima")


@dataclass
class _Contents:
    images: list[Image] = field(default_factory=list)
    damage: dict[str, InputError] = field(default_factory=dict)
    """By the file's name."""


def dicom_scans(paths: Iterable[str]) -> list[Scan]:
    contents = _read(dict.fromkeys(paths))
    scans = [_scan(images, contents.damage) for images in group_images(contents.images)]
    if contents.damage and not scans:
        first = next(iter(contents.damage.values()))
        return [unreadable("damaged", "DICOM", first, is_stray=True)]
    return scans


def dicom_pair(parts: Mapping[str, Part | None]) -> Scan:
    """The files as one scan, each the part that the user says it is."""
    contents = _read(parts)
    for error in contents.damage.values():
        raise error
    if {image.meaning.part for image in contents.images} != set(parts.values()):
        raise InputError(
            "--magnitude and --phase take two NIfTI files, two arrays or two DICOM series."
        )
    studies = {image.acquisition: image for image in contents.images}.values()
    if len({(*map(image.acquisition.study.get, _IDENTITY),) for image in studies}) > 1:
        raise InputError("--magnitude and --phase are of different patients or studies.")
    for image in contents.images:
        # Research reconstructions mark everything so; a more telling label still stands.
        if image.meaning.derived == MARKED_DERIVED:
            image.meaning = image.meaning._replace(derived=None)
    return scan_of(contents.images)


@contextmanager
def discreetly() -> Iterator[None]:
    """pydicom quotes the values that it finds fault with, and they may be the patient's."""
    with warnings.catch_warnings(action="ignore"), config.disable_value_validation():
        yield


def _read(parts: Mapping[str, Part | None]) -> _Contents:
    contents, decoder = _Contents(), Decoder()
    with discreetly():
        for path, part in parts.items():
            for file in _unzipped(path, contents):
                try:
                    contents.images += decoded(file, decoder, part)
                except InputError as error:
                    contents.damage[file.name] = error.with_traceback(None)
    return contents


def _unzipped(path: str, contents: _Contents) -> Iterator[File]:
    if not path.lower().endswith(".zip"):
        yield File(path)
        return
    try:
        yield from zipped_files(path)
    except ZIP_ERRORS as error:
        contents.damage[path] = DamagedFileError(path, error)


def decoded(file: File, decoder: Decoder, part: Part | None = None) -> list[Image]:
    try:
        with file.open() as stream:
            if not is_dicom(stream.read(PREAMBLE)):
                if file.name.lower().endswith(_SUFFIXES):
                    raise ValueError("it does not begin as DICOM does")
                return []
            if (size := file.size(stream)) > MOST_FILE_BYTES:
                raise ValueError(f"it claims {size:,} bytes, and the limit is {MOST_FILE_BYTES:,}")
            stream.seek(0)
            dataset = parsed(stream, size, not isinstance(file, ZippedFile))
    except (*MALFORMED, *ZIP_ERRORS) as error:
        raise DamagedFileError(file.name, getattr(error, "strerror", None) or error) from None
    return decoder.decode(dataset, file, part)


def _scan(images: list[Image], damage: Mapping[str, InputError]) -> Scan:
    scan = scan_of(images)
    return replace(scan, open=partial(_open, images, damage)) if damage else scan


def _open(images: list[Image], damage: Mapping[str, InputError], overrides: Overrides) -> OpenScan:
    """If a damaged file was the scan's own, its partner shows the gap. A magnitude has none."""
    words = images[0].acquisition.patient_words
    folders = {PurePath(image.pixels.name).parent for image in images}
    beside = [name for name in damage if PurePath(name).parent in folders]
    suspect = (beside or list(damage))[0]
    cause = str(damage[suspect]).replace(suspect, masked(suspect, words))
    try:
        scan = assemble(images, overrides)
    except InputError as error:
        raise InputError(f"{error}\n{cause}") from None
    if beside and not scan.header.has_phase and scan.header.frame_count == 1:
        raise InputError(cause)
    shown = getattr(damage[suspect], "name", suspect)
    note = (
        f"Passed over {len(damage)} truncated or damaged files, such as "
        f"{masked(PurePath(shown).name, words)}."
    )
    return replace(scan, last_notes=(note,))
