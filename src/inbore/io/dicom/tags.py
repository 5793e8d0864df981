"""The tags that inbore reads, by name.

A scan's files mostly repeat each other, so each distinct value is converted only once.
"""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from pydicom import Dataset
from pydicom.charset import convert_encodings
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag
from pydicom.values import convert_value

Element = DataElement | RawDataElement

STUDY_KEYWORDS = """
    PatientName PatientID IssuerOfPatientID PatientBirthDate PatientSex PatientPosition
    StudyInstanceUID StudyDate StudyTime StudyID StudyDescription AccessionNumber
    ReferringPhysicianName FrameOfReferenceUID PositionReferenceIndicator BodyPartExamined
    Laterality SeriesNumber
""".split()
_FUNCTIONAL_GROUPS = """
    MRImageFrameTypeSequence MREchoSequence FrameContentSequence PlanePositionSequence
    PlaneOrientationSequence PixelMeasuresSequence PixelValueTransformationSequence
    MRImagingModifierSequence MRTimingAndRelatedParametersSequence MRReceiveCoilSequence
    SiemensFrameSequence
""".split()
_KEYWORDS = """
    SpecificCharacterSet SOPClassUID Modality Manufacturer ManufacturerModelName SeriesInstanceUID
    SeriesDescription InstanceNumber ImageType FrameType ComplexImageComponent ScanningSequence
    SequenceName PulseSequenceName MRAcquisitionType PhaseContrast RepetitionTime FlipAngle
    PixelBandwidth MagneticFieldStrength ImagingFrequency TransmitterFrequency EchoTime
    EffectiveEchoTime EchoNumbers ReceiveCoilName AcquisitionNumber TemporalPositionIdentifier
    TemporalPositionIndex AcquisitionTime AcquisitionDateTime FrameAcquisitionDateTime TriggerTime
    ImagePositionPatient ImageOrientationPatient SliceLocation PixelSpacing SliceThickness
    SpacingBetweenSlices RescaleSlope RescaleIntercept RescaleType RealWorldValueMappingSequence
    RealWorldValueSlope RealWorldValueIntercept MeasurementUnitsCodeSequence CodeValue
    LossyImageCompression SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence
    NumberOfFrames Rows Columns SamplesPerPixel BitsAllocated BitsStored PixelRepresentation
    PixelData EchoTrainLength NumberOfTemporalPositions AcquisitionDate SeriesDate
""".split()
# Implicit VR and anonymisers leave these as bare bytes, so each has its type here.
PRIVATE = {
    "SiemensMosaicCount": (0x0019100A, "US"),
    "SiemensFrameSequence": (0x002111FE, "SQ"),
    "SiemensIceDims": (0x00211106, "LO"),
    "SiemensXaCoils": (0x0021114F, "LO"),
    "SiemensCsaHeader": (0x00291010, "OB"),
    "SiemensCoils": (0x0051100F, "LO"),
    "GeSeriesPlane": (0x00191017, "SS"),
    "GeSequence": (0x0019109C, "LO"),
    "GeSliceCount": (0x0021104F, "SS"),
    "GePart": (0x0043102F, "SS"),
    "PhilipsSliceCount": (0x20011018, "SL"),
    "PhilipsDynamicTime": (0x200510A0, "FL"),
}
_KNOWN = {
    name: (tag, dictionary_VR(tag))
    for name in (*STUDY_KEYWORDS, *_FUNCTIONAL_GROUPS, *_KEYWORDS)
    if (tag := tag_for_keyword(name))
} | PRIVATE
_NAMES = {tag: name for name, (tag, _) in _KNOWN.items()}
WANTED = frozenset(_NAMES)


class Tags:
    """An empty tag reads as an absent one."""

    __slots__ = ("_characters", "elements")

    def __init__(self, elements: dict[str, Element], characters: tuple[str, ...] = ()) -> None:
        self.elements, self._characters = elements, characters

    @classmethod
    def of(cls, dataset: Dataset) -> Tags:
        tags = cls(_named(dataset))
        tags._characters = tags.values("SpecificCharacterSet")
        return tags

    def values(self, name: str) -> tuple[Any, ...]:
        element = self.elements.get(name)
        if element is None:
            return ()
        if isinstance(element, RawDataElement):
            little, implicit = element.is_little_endian, element.is_implicit_VR
            return _converted(name, element.VR, element.value, implicit, little, self._characters)
        if isinstance(element.value, bytes):
            return _converted(name, None, element.value, True, True, self._characters)
        return _plain(element.value)

    def text(self, name: str) -> str:
        values = self.values(name)
        return values[0] if values and isinstance(values[0], str) else ""

    def number(self, name: str) -> float | None:
        values = self.values(name)
        return values[0] if values and isinstance(values[0], float) else None

    def integer(self, name: str) -> int | None:
        number = self.number(name)
        return None if number is None else int(number)

    def vector(self, name: str, size: int) -> tuple[float, ...] | None:
        values = self.values(name)
        if values and (len(values) != size or not all(isinstance(v, float) for v in values)):
            raise ValueError(f"its {name} is not {size} numbers")
        return values or None

    def blob(self, name: str) -> bytes:
        """Unconverted and uncached, for large values."""
        value = self.elements[name].value if name in self.elements else None
        return value if isinstance(value, bytes) else b""

    def first(self, name: str) -> Tags:
        """Of a sequence's items."""
        items = self.values(name)
        return Tags(items[0] if items and isinstance(items[0], dict) else {}, self._characters)

    def frames(self) -> Iterator[Tags]:
        """Each frame's tags, as a classic file would have them."""
        element = self.elements.get("PerFrameFunctionalGroupsSequence")
        if element is None:
            return iter([self])
        shared = self._with_groups(self.first("SharedFunctionalGroupsSequence").elements)
        # Not through the cache: no two files have the same, and it is large.
        items: Any = element.value
        if isinstance(element, RawDataElement):
            implicit = element.is_implicit_VR or element.VR == "UN"
            items = convert_value("SQ", element._replace(is_implicit_VR=implicit))
        return (shared._with_groups(_named(item)) for item in items)

    def _with_groups(self, groups: dict[str, Element]) -> Tags:
        merged, source = self.elements | groups, Tags(groups, self._characters)
        for name in _FUNCTIONAL_GROUPS:
            if name in groups:
                merged |= source.first(name).elements
        return Tags(merged, self._characters)


def _named(dataset: Dataset) -> dict[str, Element]:
    elements: Iterable[Element] = dataset.values()
    return {name: element for element in elements if (name := _NAMES.get(int(element.tag)))}


@lru_cache(maxsize=512)
def _converted(
    name: str,
    vr: str | None,
    content: bytes | None,
    implicit: bool,
    little: bool,
    characters: tuple[str, ...],
) -> tuple[Any, ...]:
    if not content:
        return ()
    tag, usual = _KNOWN[name]
    if vr in (None, "UN", "OB"):
        vr, implicit = usual, True
    raw = RawDataElement(BaseTag(tag), vr, len(content), content, 0, implicit, little)
    return _plain(convert_value(str(vr), raw, convert_encodings(list(characters))))


def _plain(value: Any) -> tuple[Any, ...]:
    """Numbers as finite floats, a sequence's items as dicts, and the rest as text."""
    if value is None or value == "":
        return ()
    items = value if isinstance(value, MultiValue | list) or hasattr(value, "extend") else [value]
    return tuple(
        _named(item)
        if isinstance(item, Dataset)
        else float(item)
        if isinstance(item, int | float) and math.isfinite(item)
        else str(item).strip()
        for item in items
    )
