"""The scans among a run's stored images."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from inbore.errors import InputError
from inbore.io.assembly.image import Image
from inbore.io.assembly.pairing import group_images
from inbore.io.assembly.salvage import salvage
from inbore.io.assembly.scans import scan_of
from inbore.io.dicom.decoder import Decoder
from inbore.io.dicom.files import decoded, discreetly
from inbore.io.loading import OpenScan
from inbore.io.mrd.decoder import MrdDecoder
from inbore.io.mrd.files import MALFORMED, images_in_stream
from inbore.io.overrides import Overrides
from inbore.io.run.folder import IMAGES, Manifest, StoredFile, file_of, mark_of, stored_files
from inbore.io.scan import Scan


class RunDecoder:
    """For the files of one run. Their pixels stay on disk."""

    def __init__(self) -> None:
        self._dicom = Decoder()
        self._streams: dict[str, MrdDecoder] = {}

    def images(self, file: StoredFile) -> list[Image]:
        """All of them whole."""
        try:
            if file.is_mrd:
                images = list(images_in_stream(file, partial(self._stream, file.series)))
            else:
                images = decoded(file, self._dicom)
        except MALFORMED as error:
            raise InputError(f"Cannot read the stored image {file.name}: {error}") from None
        if not (images and all(image.is_whole for image in images)):
            raise InputError(f"The stored image {file.name} is truncated.")
        return images

    def _stream(self, series: str, xml: bytes) -> MrdDecoder:
        if series not in self._streams:
            self._streams[series] = MrdDecoder(xml, series)
        return self._streams[series]


@dataclass(frozen=True, eq=False)
class StoredScan:
    scan: Scan
    images: list[Image]

    @property
    def numbers(self) -> range:
        """From its first file's to its last's."""
        numbers = [file_of(image).number for image in self.images]
        return range(min(numbers), max(numbers) + 1)

    @property
    def series(self) -> set[str]:
        return {file_of(image).series for image in self.images}


def stored_scans(folder: Path) -> list[StoredScan]:
    """In order of arrival. Those of earlier records are in folders of their own."""
    marks, decoder, images, damaged = Manifest.of(folder).baselines, RunDecoder(), [], 0
    with discreetly():
        for file in stored_files(folder / IMAGES):
            try:
                images += decoder.images(file)
            except InputError:
                damaged += 1
    scans: list[StoredScan] = []
    for group in in_order_of_arrival(images):
        # An MRD stream's series have arbitrary numbers.
        scan = scan_of(group, f"stream{len(scans) + 1}" if file_of(group[0]).is_mrd else None)
        opener = partial(_opened, group, marks, damaged)
        scans.append(StoredScan(replace(scan, open=opener), group))
    return scans


def _opened(
    images: list[Image], marks: list[list[Any]], damaged: int, overrides: Overrides
) -> OpenScan:
    opened = salvage(images, lambda image: mark_of(image) in marks, overrides)
    note = f"Passed over {damaged} stored images that have since been damaged."
    return replace(opened, last_notes=(note,) * bool(damaged))


def in_order_of_arrival(images: list[Image]) -> list[list[Image]]:
    """The images of each scan."""
    groups = group_images(images) if images else []
    return sorted(groups, key=lambda group: min(file_of(image).number for image in group))
