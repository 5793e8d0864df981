"""The DICOM scans among a set of files and zips, whatever their names."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePath

from pydicom import config

from inbore.errors import InputError
from inbore.io.assembly.assembler import INTERRUPTED
from inbore.io.assembly.image import Image
from inbore.io.assembly.pairing import assemble, group_images, scan_of
from inbore.io.dicom.decoder import MALFORMED, DamagedFileError, Decoder
from inbore.io.dicom.parsing import PREAMBLE, is_dicom, parsed
from inbore.io.inputs import ZIP_ERRORS, File, zipped_files
from inbore.io.labels import MARKED_DERIVED, Part
from inbore.io.limits import MOST_FILE_BYTES
from inbore.io.overrides import Overrides
from inbore.io.scan import Scan, unreadable
from inbore.io.text import masked
from inbore.series import Series

_SUFFIXES = (".dcm", ".ima")


@dataclass
class _Damage:
    file: str
    error: InputError
    series: int | None = None
    """Its number, if the file got that far."""


@dataclass
class _Contents:
    images: list[Image] = field(default_factory=list)
    damage: list[_Damage] = field(default_factory=list)


def dicom_scans(paths: Iterable[str]) -> list[Scan]:
    contents = _read(dict.fromkeys(paths))
    if contents.damage and not contents.images:
        first = contents.damage[0]
        return [unreadable(PurePath(first.file).name, "DICOM", first.error, is_stray=True)]
    return [_scan(images, contents.damage) for images in group_images(contents.images)]


def dicom_pair(parts: Mapping[str, Part | None]) -> Scan:
    """The files as one scan, each the part that the user says it is."""
    contents = _read(parts)
    if contents.damage:
        raise contents.damage[0].error
    if {image.meaning.part for image in contents.images} != set(parts.values()):
        raise InputError(
            "--magnitude and --phase take two NIfTI files, two arrays or two DICOM series."
        )
    for image in contents.images:
        # Research reconstructions mark everything so; a more telling label still stands.
        if image.meaning.derived == MARKED_DERIVED:
            image.meaning = image.meaning._replace(derived=None)
    return scan_of(contents.images)


def _read(parts: Mapping[str, Part | None]) -> _Contents:
    contents, decoder = _Contents(), Decoder()
    # pydicom quotes the values that it finds fault with, and they may be the patient's.
    with warnings.catch_warnings(action="ignore"), config.disable_value_validation():
        for path, part in parts.items():
            for file in _unzipped(path, contents):
                try:
                    contents.images += _decoded(file, decoder, part)
                except InputError as error:
                    series = error.series if isinstance(error, DamagedFileError) else None
                    contents.damage.append(_Damage(file.name, error.with_traceback(None), series))
    return contents


def _unzipped(path: str, contents: _Contents) -> Iterator[File]:
    if not path.lower().endswith(".zip"):
        yield File(path)
        return
    try:
        yield from zipped_files(path)
    except ZIP_ERRORS as error:
        contents.damage.append(_Damage(path, DamagedFileError(path, error)))


def _decoded(file: File, decoder: Decoder, part: Part | None) -> list[Image]:
    try:
        with file.open() as stream:
            if not is_dicom(stream.read(PREAMBLE)):
                if file.name.lower().endswith(_SUFFIXES):
                    raise ValueError("it does not begin as DICOM does")
                return []
            if (size := file.size(stream)) > MOST_FILE_BYTES:
                raise ValueError(f"it claims {size:,} bytes, and the limit is {MOST_FILE_BYTES:,}")
            stream.seek(0)
            dataset = parsed(stream.read(size))
    except (*MALFORMED, *ZIP_ERRORS) as error:
        raise DamagedFileError(file.name, getattr(error, "strerror", None) or error) from None
    return decoder.decode(dataset, file, part)


def _scan(images: list[Image], damage: list[_Damage]) -> Scan:
    scan = scan_of(images)
    return replace(scan, load=partial(_load, images, damage)) if damage else scan


def _load(images: list[Image], damage: list[_Damage], overrides: Overrides) -> Series:
    """A damaged file is fatal if it may be the scan's own, unless the scan broke off there."""
    words = images[0].acquisition.patient_words
    numbers = {image.acquisition.number for image in images}
    folders = {PurePath(image.pixels.name).parent for image in images}
    own = [
        each
        for each in damage
        if (each.series in numbers if each.series else PurePath(each.file).parent in folders)
    ]
    try:
        series = assemble(images, overrides)
    except InputError as error:
        suspect = (own or damage)[0]
        raise InputError(f"{error}\n{_told(suspect, words)}") from None
    if own and not any(note.startswith(INTERRUPTED) for note in series.notes):
        raise InputError(_told(own[0], words))
    name = masked(PurePath((own or damage)[0].file).name, words)
    note = f"Passed over {len(damage)} truncated or damaged files, such as {name}."
    return replace(series, notes=(*series.notes, note))


def _told(damage: _Damage, words: tuple[str, ...]) -> str:
    return str(damage.error).replace(damage.file, masked(damage.file, words))
