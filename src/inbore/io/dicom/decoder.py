"""The one decoder: a dataset, from a file or a network, into images."""

import struct
from functools import lru_cache
from itertools import chain
from typing import Any

from pydicom import Dataset, uid
from pydicom.errors import BytesLengthException

from inbore.errors import InputError
from inbore.io.assembly.image import Acquisition, Image, Meaning, Plan, Plane, seconds
from inbore.io.dicom.ge import Ge
from inbore.io.dicom.philips import Philips
from inbore.io.dicom.pixels import DicomPixels
from inbore.io.dicom.siemens import Siemens
from inbore.io.dicom.standard import Standard
from inbore.io.dicom.tags import STUDY_KEYWORDS, Tags
from inbore.io.headers import vendor_of
from inbore.io.inputs import File
from inbore.io.labels import Part
from inbore.io.occasion import IDENTITY, day_number, time_of_day
from inbore.io.text import identifying_words, masked

MALFORMED = (
    ValueError,
    TypeError,
    KeyError,
    IndexError,
    OSError,
    EOFError,
    OverflowError,
    NotImplementedError,
    RecursionError,
    struct.error,
    BytesLengthException,
)
"""What pydicom raises on a damaged dataset."""
_MR_IMAGES = (
    uid.MRImageStorage,
    uid.EnhancedMRImageStorage,
    uid.LegacyConvertedEnhancedMRImageStorage,
)
_FILTERS = frozenset({"ND", "DIS2D", "DIS3D"})
_MOST_ECHOES = 32
# An export may hold one series twice, as classic and as enhanced files.
_STUDY_KEY = ("PatientID", "StudyInstanceUID", "SOPClassUID")
_SERIES_KEY = (*_STUDY_KEY, "SeriesInstanceUID", "SeriesNumber")


class DamagedFileError(InputError):
    """A file that should be an MR image, and is not a whole one."""

    def __init__(self, name: str, cause: object, words: tuple[str, ...] = ()) -> None:
        self.name = masked(name, words)
        super().__init__(f"{self.name} is truncated or damaged: {cause}. Export it, or remove it.")


class Decoder:
    """It remembers each series that it has met, so use one for all the datasets of a study."""

    def __init__(self) -> None:
        self._acquisitions: dict[object, tuple[Acquisition, Standard]] = {}
        self._dialects = {"Siemens": Siemens(), "GE": Ge(), "Philips": Philips(), None: Standard()}

    def decode(self, dataset: Dataset, file: File | str, part: Part | None = None) -> list[Image]:
        """Empty for an object that is no MR image. `part` overrides what the header says.

        Given a `File`, the pixels are left in it. A name alone is for messages.
        """
        name = file if isinstance(file, str) else file.name
        words: tuple[str, ...] = ()
        try:
            tags = Tags.of(dataset)
            words = _patient_words(tags)
            meta = getattr(dataset, "file_meta", Dataset())
            kind = tags.text("SOPClassUID") or meta.get("MediaStorageSOPClassUID", "")
            if "PixelData" not in tags.elements:
                # A cut can fall anywhere, even within the class's own UID.
                if any(known.startswith(kind) for known in _MR_IMAGES):
                    raise ValueError("it ends before its pixels")
                return []
            if tags.integer("SamplesPerPixel") not in (1, None) or not (
                kind in _MR_IMAGES
                or (tags.text("Modality") == "MR" and tags.values("ImagePositionPatient"))
            ):
                return []
            syntax = meta.get("TransferSyntaxUID") or uid.ImplicitVRLittleEndian
            return self._images(tags, syntax, file, part)
        except InputError as error:
            raise InputError(f"Cannot read {masked(name, words)}: {error}") from None
        except MALFORMED as error:
            raise DamagedFileError(name, error, words) from None

    def _images(
        self, tags: Tags, syntax: uid.UID, file: File | str, part: Part | None
    ) -> list[Image]:
        frames = tags.frames()
        first = next(frames, tags)
        acquisition, dialect = self._acquisition(first)
        tiles = dialect.tiles(tags)
        pixels = DicomPixels.of(tags, syntax, file, tiles, acquisition.patient_words)
        count, rows, columns = pixels.encoding.shape
        images: list[Image] = []
        for frame in chain([first], frames):
            plane, positions = dialect.slices(frame, *_geometry(frame, columns, rows))
            labels = (
                seconds(frame.number("EffectiveEchoTime") or frame.number("EchoTime")),
                frame.integer("EchoNumbers"),
                dialect.coil(frame),
                dialect.repetition(frame),
                _time_of_day(frame),
                dialect.elapsed(frame),
                frame.integer("InstanceNumber") if count == 1 else len(images),
                _day(frame),
            )
            meaning = _meaning(dialect, frame, pixels, part)
            for position in positions:
                images.append(
                    Image(acquisition, pixels, len(images), meaning, plane, position, *labels)
                )
        if len(images) != count * (tiles or 1):
            raise ValueError(f"it claims {count} frames, and describes {len(images)}")
        return images

    def _acquisition(self, tags: Tags) -> tuple[Acquisition, Standard]:
        key = tuple(map(tags.values, _SERIES_KEY))
        if key not in self._acquisitions:
            dialect = self._dialects[vendor_of(tags.text("Manufacturer"))]
            protocol = _protocol(tags, dialect)
            context = (
                *key[: len(_STUDY_KEY)],
                tags.values("FrameOfReferenceUID"),
                protocol.get("SequenceName"),
                protocol.get("RepetitionTime"),
            )
            acquisition = Acquisition(
                "DICOM",
                tags.integer("SeriesNumber"),
                context,
                protocol,
                dialect.is_localiser(tags),
                _plan(tags, dialect),
                frozenset(tags.values("ImageType")[3:]) & _FILTERS,
                _patient_words(tags),
                {name: values for name in STUDY_KEYWORDS if (values := tags.values(name))},
                {name: tags.text(name) for name in IDENTITY},
                key,
            )
            self._acquisitions[key] = acquisition, dialect
        return self._acquisitions[key]


def _meaning(dialect: Standard, tags: Tags, pixels: DicomPixels, given: Part | None) -> Meaning:
    labelled = dialect.part(tags)
    if given and labelled not in (None, given, "mag"):
        raise InputError(f"it is labelled {labelled!r}. Check that the parts are not swapped.")
    meaning = dialect.meaning(tags, pixels, given or labelled or "mag")
    if given == "phase" and labelled == "mag":
        # It follows no vendor's convention, so its range must bear it out.
        return Meaning(given, *dialect.rescale(tags), None, meaning.derived)
    return meaning


def _plan(tags: Tags, dialect: Standard) -> Plan:
    # With any other sequence, the train is of lines and not of echoes.
    train = tags.integer("EchoTrainLength") if tags.values("ScanningSequence") == ("GR",) else None
    echoes = train if train and train <= _MOST_ECHOES else None
    return Plan(dialect.slice_count(tags), echoes, tags.integer("NumberOfTemporalPositions"))


def _patient_words(tags: Tags) -> tuple[str, ...]:
    return _words(tags.text("PatientName"), tags.text("PatientID"), tags.text("PatientBirthDate"))


_words = lru_cache(maxsize=16)(identifying_words)


def _protocol(tags: Tags, dialect: Standard) -> dict[str, Any]:
    protocol = {
        "Manufacturer": tags.text("Manufacturer"),
        "ManufacturersModelName": tags.text("ManufacturerModelName"),
        "SeriesNumber": tags.integer("SeriesNumber"),
        "SeriesDescription": masked(tags.text("SeriesDescription"), _patient_words(tags)),
        "SequenceName": dialect.sequence(tags),
        "ScanningSequence": "_".join(map(str, tags.values("ScanningSequence"))),
        "MRAcquisitionType": tags.text("MRAcquisitionType"),
        "MagneticFieldStrength": tags.number("MagneticFieldStrength"),
        "ImagingFrequency": tags.number("ImagingFrequency") or tags.number("TransmitterFrequency"),
        "RepetitionTime": seconds(tags.number("RepetitionTime")),
        "FlipAngle": tags.number("FlipAngle"),
        "PixelBandwidth": tags.number("PixelBandwidth"),
        "SliceThickness": tags.number("SliceThickness"),
    }
    return {key: value for key, value in protocol.items() if value}


def _geometry(tags: Tags, columns: int, rows: int) -> tuple[Plane, tuple[float, ...]]:
    position = tags.vector("ImagePositionPatient", 3)
    spacing = tags.vector("PixelSpacing", 2)
    plane = _plane(
        columns,
        rows,
        tags.vector("ImageOrientationPatient", 6) if position and spacing else None,
        spacing or (1.0, 1.0),
        tags.number("SliceThickness"),
        abs(tags.number("SpacingBetweenSlices") or 0),
    )
    if plane.orientation and position:
        return plane, position
    return plane, (0.0, 0.0, tags.number("SliceLocation") or 0.0)


@lru_cache(maxsize=256)
def _plane(
    width: int,
    height: int,
    orientation: tuple[float, ...] | None,
    spacing: tuple[float, ...],
    thickness: float | None,
    slice_spacing: float,
) -> Plane:
    row, column = (orientation[:3], orientation[3:]) if orientation else ((1.0, 0.0), (0.0, 1.0))
    products = [
        sum(a * b for a, b in zip(one, other, strict=True))
        for one, other in ((row, row), (column, column), (row, column))
    ]
    if (
        min(spacing) <= 0
        or max(abs(products[0] - 1), abs(products[1] - 1), abs(products[2])) > 0.01
    ):
        raise ValueError("its pixel spacing or orientation is impossible")
    # PixelSpacing gives the step down a column first.
    return Plane(width, height, orientation, spacing[::-1], thickness, slice_spacing or None)


def _day(tags: Tags) -> int | None:
    text = (
        tags.text("FrameAcquisitionDateTime")
        or tags.text("AcquisitionDate")
        or tags.text("AcquisitionDateTime")
        or tags.text("SeriesDate")
    )
    return day_number(text[:8])


def _time_of_day(tags: Tags) -> float | None:
    return time_of_day(
        tags.text("FrameAcquisitionDateTime")[8:]
        or tags.text("AcquisitionTime")
        or tags.text("AcquisitionDateTime")[8:]
    )
