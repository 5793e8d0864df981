"""The complex images of a series, with the tags that all vendors give them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inbore.io.assembly.geometry import RAS_FROM_LPS
from inbore.io.dicom.writing import Elements, clock, placement, unique_id
from inbore.io.labels import Part
from inbore.io.occasion import DAY
from inbore.physics import HERTZ_PER_TESLA
from inbore.series import Recording, Series

_FIRST_DAY = date(2000, 1, 1)
NOON = DAY / 2
_BRIGHTEST = 4000
"""Within the 12 bits that Siemens and Philips store."""


@dataclass(frozen=True)
class Appointment:
    """A scan's place in its study."""

    study_id: str
    name: str
    number: int
    start: float
    """s from the midnight that begins the study's day."""


@dataclass(frozen=True)
class Exposure:
    values: NDArray[Any]
    elements: Elements
    frame: int
    z: int
    echo: int
    coil: int
    start: float
    elapsed: float
    """s from `start`."""
    parts: tuple[Part, ...]
    """Magnitude, and phase if there is one."""


Frames = Iterator[list[Exposure]]
Stored = tuple[Elements, NDArray[Any]]
"""What goes in one file."""


def exposures(series: Series, pixels: Recording, sign: int, scan: Appointment) -> Frames:
    """`series` describes the frames of `pixels`, and need not hold them."""
    assert series.echo_times is not None
    assert series.field_strength is not None
    _, _, depth, frames, echoes, coils = series.data.shape
    affine = RAS_FROM_LPS if series.affine is None else series.affine
    times = np.arange(frames) if series.frame_times is None else series.frame_times
    slice_time = float(np.diff(times).min(initial=1.0)) / (depth + 1)
    peak = max(np.abs(np.nan_to_num(frame.data)).max() for frame in pixels.frames())
    study = {
        "PatientName": "Simulated^Gel",
        "PatientID": "SIM0001",
        "PatientPosition": "HFS",
        "StudyInstanceUID": unique_id(scan.study_id, "study"),
        "FrameOfReferenceUID": unique_id(scan.study_id, "frame of reference"),
        "StudyDate": timed(0)["AcquisitionDate"],
        "StudyTime": clock(NOON),
        "SeriesNumber": scan.number,
        "SeriesDescription": scan.name,
        "ProtocolName": scan.name,
        "ScanningSequence": "GR",
        "SequenceVariant": "SP",
        "MRAcquisitionType": "2D",
        "RepetitionTime": round(series.echo_times.max() * 1000 + 5),
        "FlipAngle": 20,
        "MagneticFieldStrength": series.field_strength,
        "ImagingFrequency": series.field_strength * HERTZ_PER_TESLA / 1e6,
        "NumberOfTemporalPositions": frames,
    }
    parts: tuple[Part, ...] = ("mag", "phase") if series.has_phase else ("mag",)
    places = [placement(affine, z) for z in range(depth)]
    for frame, loaded in enumerate(pixels.frames()):
        data = np.nan_to_num(loaded.data[:, :, :, 0]).T * (_BRIGHTEST / (peak or 1))
        data = data if sign == series.phase_sign else data.conj()
        images = []
        for z, echo, coil in product(range(depth), range(echoes), range(coils)):
            elapsed = float(times[frame] - times[0]) + z * slice_time
            own = {
                "EchoTime": series.echo_times[echo] * 1000,
                "EchoNumbers": echo + 1,
            }
            elements = study | places[z] | own | timed(scan.start + elapsed)
            where = frame, z, echo, coil
            images.append(
                Exposure(data[coil, echo, z], elements, *where, scan.start, elapsed, parts)
            )
        yield images


def timed(seconds: float) -> Elements:
    """From the midnight that begins the study's day."""
    day = _FIRST_DAY + timedelta(seconds=seconds)
    return {"AcquisitionDate": f"{day:%Y%m%d}", "AcquisitionTime": clock(seconds)}


def twelve_bits(image: Exposure, part: Part, levels: int) -> NDArray[Any]:
    """Siemens' 4096 levels of phase leave out +π, and Philips' 4095 steps end on it."""
    if part == "mag":
        return np.asarray(np.rint(np.abs(image.values)), np.uint16)
    return np.asarray(np.rint((np.angle(image.values) / np.pi + 1) * levels / 2) % 4096, np.uint16)
