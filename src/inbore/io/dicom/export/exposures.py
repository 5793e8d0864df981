"""The complex images of a series, with the tags that all vendors give them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inbore.io.assembly.geometry import RAS_FROM_LPS
from inbore.io.dicom.writing import Elements, clock, placement, unique_id
from inbore.io.labels import Part
from inbore.physics import HERTZ_PER_TESLA
from inbore.series import Series

_DATE, START = "20000101", 12 * 3600.0
_BRIGHTEST = 4000
"""Within the 12 bits that Siemens and Philips store."""
SERIES = 5


@dataclass(frozen=True)
class Exposure:
    values: NDArray[Any]
    elements: Elements
    frame: int
    z: int
    echo: int
    coil: int
    elapsed: float
    parts: tuple[Part, ...]
    """Magnitude, and phase if there is one."""


Frames = Iterator[list[Exposure]]
Stored = tuple[Elements, NDArray[Any]]
"""What goes in one file."""


def exposures(series: Series, sign: int, series_id: str, name: str) -> Frames:
    assert series.echo_times is not None
    assert series.field_strength is not None
    _, _, depth, frames, echoes, coils = series.data.shape
    affine = RAS_FROM_LPS if series.affine is None else series.affine
    times = np.arange(frames) if series.frame_times is None else series.frame_times
    slice_time = float(np.diff(times).min(initial=1.0)) / (depth + 1)
    peak = max(np.abs(np.nan_to_num(frame.data)).max() for frame in series.frames())
    study = {
        "PatientName": "Simulated^Gel",
        "PatientID": "SIM0001",
        "PatientPosition": "HFS",
        "StudyInstanceUID": unique_id(series_id, "study"),
        "FrameOfReferenceUID": unique_id(series_id, "frame of reference"),
        "StudyDate": _DATE,
        "StudyTime": clock(START),
        "SeriesNumber": SERIES,
        "SeriesDescription": name,
        "ProtocolName": name,
        "ScanningSequence": "GR",
        "SequenceVariant": "SP",
        "MRAcquisitionType": "2D",
        "RepetitionTime": round(series.echo_times.max() * 1000 + 5),
        "FlipAngle": 20,
        "MagneticFieldStrength": series.field_strength,
        "ImagingFrequency": series.field_strength * HERTZ_PER_TESLA / 1e6,
        "AcquisitionDate": _DATE,
        "NumberOfTemporalPositions": frames,
    }
    parts: tuple[Part, ...] = ("mag", "phase") if series.has_phase else ("mag",)
    places = [placement(affine, z) for z in range(depth)]
    for frame in range(frames):
        data = np.nan_to_num(series.data[:, :, :, frame]).T * (_BRIGHTEST / (peak or 1))
        data = data if sign == series.phase_sign else data.conj()
        images = []
        for z, echo, coil in product(range(depth), range(echoes), range(coils)):
            elapsed = float(times[frame] - times[0]) + z * slice_time
            own = {
                "EchoTime": series.echo_times[echo] * 1000,
                "EchoNumbers": echo + 1,
                "AcquisitionTime": clock(START + elapsed),
            }
            elements = study | places[z] | own
            images.append(
                Exposure(data[coil, echo, z], elements, frame, z, echo, coil, elapsed, parts)
            )
        yield images


def twelve_bits(image: Exposure, part: Part, levels: int) -> NDArray[Any]:
    """Siemens' 4096 levels of phase leave out +π, and Philips' 4095 steps end on it."""
    if part == "mag":
        return np.asarray(np.rint(np.abs(image.values)), np.uint16)
    return np.asarray(np.rint((np.angle(image.values) / np.pi + 1) * levels / 2) % 4096, np.uint16)
