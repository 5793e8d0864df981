"""An MRD image's header and attributes, into images."""

from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

import numpy as np

from inbore.io.assembly.image import (
    Acquisition,
    Image,
    Meaning,
    Pixels,
    Plane,
    Vector,
    seconds,
)
from inbore.io.headers import vendor_of
from inbore.io.labels import PROCESSED, Part, derivation
from inbore.io.occasion import DAY, day_number
from inbore.io.text import identifying_words, masked

_PARTS: dict[int, Part] = {1: "mag", 2: "phase", 3: "real", 4: "imag", 5: "complex"}
_COLOUR = 6
_IDENTITY = {
    "PatientID": "patientID",
    "PatientName": "patientName",
    "StudyInstanceUID": "studyInstanceUID",
    "FrameOfReferenceUID": "frameOfReferenceUID",
}
SIEMENS_TICK = 0.0025
"""s. The format leaves the time stamp's unit to the vendor."""

Attributes = Mapping[str, list[str]]


class MrdDecoder:
    """For the images that follow one XML header."""

    def __init__(self, xml: bytes, context: object) -> None:
        self._header = _parsed(xml)
        self._context = context
        self._acquisitions: dict[int, Acquisition] = {}
        self._words = identifying_words(*self._texts("patientName"), *self._texts("patientID"))
        self._echo_times = [float(text) for text in self._texts("sequenceParameters/{*}TE")]
        self._vendor = " ".join(self._texts("systemVendor"))
        self._identity = {key: " ".join(self._texts(name)) for key, name in _IDENTITY.items()}
        self._day = day_number("".join(self._texts("seriesDate") or self._texts("studyDate")))

    def decode(
        self, header: Any, attributes: bytes, pixels: Pixels, is_complex: bool
    ) -> list[Image]:
        """`header` is a record of the format's fields. `pixels` runs over channels, then slices."""
        if header["image_type"] == _COLOUR:
            return []
        meta = _attributes(attributes)
        acquisition = self._acquisition(int(header["image_series_index"]), meta)
        part = "complex" if is_complex else _PARTS.get(int(header["image_type"]), "mag")
        description = " ".join(meta.get("SeriesDescription", []))
        derived = derivation(part, tuple(meta.get("ImageType", ())), description, "")
        if "Quantitative" in meta.get("DataRole", ()) and part == "mag":
            derived = PROCESSED
        slope, intercept = _number(meta, "RescaleSlope"), _number(meta, "RescaleIntercept")
        meaning = Meaning(part, slope or 1.0, intercept or 0.0, None, derived)

        contrast, milliseconds = int(header["contrast"]), _number(meta, "EchoTime")
        if not milliseconds and contrast < len(self._echo_times):
            milliseconds = self._echo_times[contrast]
        time = None
        if vendor_of(self._vendor) == "Siemens":
            time = int(header["acquisition_time_stamp"]) * SIEMENS_TICK % DAY
        plane, positions = _geometry(header, meta)
        channels = int(header["channels"])
        return [
            Image(
                acquisition,
                pixels,
                channel * len(positions) + z,
                meaning,
                plane,
                position,
                echo_time=seconds(milliseconds),
                echo_number=contrast + 1,
                coil=str(channel + 1) if channels > 1 else "",
                repetition=int(header["repetition"]) + 1,
                time_of_day=time,
                instance=int(header["image_index"]),
                day=self._day,
            )
            for channel in range(channels)
            for z, position in enumerate(positions)
        ]

    def _texts(self, path: str) -> list[str]:
        return [element.text or "" for element in self._header.iterfind(f".//{{*}}{path}")]

    def _acquisition(self, number: int, meta: Attributes) -> Acquisition:
        if number not in self._acquisitions:
            description = " ".join(meta.get("SeriesDescription") or self._texts("protocolName"))
            protocol: dict[str, Any] = {
                "Manufacturer": self._vendor,
                "SeriesDescription": masked(description, self._words),
            }
            for key, name, factor in (
                ("MagneticFieldStrength", "systemFieldStrength_T", 1),
                ("ImagingFrequency", "H1resonanceFrequency_Hz", 1e-6),
                ("RepetitionTime", "TR", 1e-3),
            ):
                if texts := self._texts(name):
                    protocol[key] = float(texts[0]) * factor
            protocol = {key: value for key, value in protocol.items() if value}
            self._acquisitions[number] = Acquisition(
                "MRD",
                number,
                self._context,
                protocol,
                patient_words=self._words,
                identity=self._identity,
            )
        return self._acquisitions[number]


def _parsed(xml: bytes) -> ElementTree.Element:
    # The usual client ends its texts with a NUL.
    return ElementTree.fromstring(xml.rstrip(b"\0") or b"<empty/>")


def _attributes(xml: bytes) -> Attributes:
    return {
        meta.findtext("name", ""): [value.text or "" for value in meta.iterfind("value")]
        for meta in _parsed(xml).iterfind("meta")
    }


def _number(meta: Attributes, name: str) -> float | None:
    return float(meta[name][0]) if meta.get(name) else None


def _geometry(header: Any, meta: Attributes) -> tuple[Plane, list[Vector]]:
    """The header's position is the middle of the volume."""
    width, height, depth = map(int, header["matrix_size"])
    steps = header["field_of_view"].astype(float) / (width, height, depth)
    names = (("ImageRowDir", "read_dir"), ("ImageColumnDir", "phase_dir"))
    row, column = (np.array(meta.get(own) or header[field], float) for own, field in names)
    normal = np.cross(row, column)
    if not np.isclose(np.linalg.norm(normal), 1, atol=0.01) or not (steps[:2] > 0).all():
        first = int(header["slice"]) * depth
        unplaced: list[Vector] = [(0.0, 0.0, float(first + z)) for z in range(depth)]
        return Plane(width, height, None, (1.0, 1.0)), unplaced
    if normal @ np.array(meta.get("ImageSliceDir") or header["slice_dir"], float) < 0:
        normal = -normal
    axes = np.array([row, column, normal]) * steps[:, None]
    corner = header["position"] - (np.array([width, height, depth]) - 1) / 2 @ axes
    plane = Plane(
        width, height, (*row.tolist(), *column.tolist()), tuple(steps[:2].tolist()), float(steps[2])
    )
    return plane, [tuple((corner + z * axes[2]).tolist()) for z in range(depth)]
