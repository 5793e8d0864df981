"""A job's maps as DICOM, in the study and frame of reference of the scan that they came from."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from inbore.arrays import Reals
from inbore.errors import InputError
from inbore.io.dicom.writing import clock, placement, save, unique_id, value_mapping
from inbore.io.frame_stack import FrameStack, frames_of
from inbore.io.quantities import QUANTITIES, Quantity
from inbore.io.scan import Source

NO_MEASUREMENT = -32768
_GREATEST = 32767


def study_of(source: object) -> Mapping[str, Any]:
    """The tags that tie a map to its scan."""
    study = source.study if isinstance(source, Source) else None
    if not study or not {"StudyInstanceUID", "FrameOfReferenceUID"} <= set(study):
        raise InputError(
            "--dicom (Python: dicom=True) puts the maps in the scan's own study and frame of "
            "reference, so it needs a scan that was read from DICOM and has both."
        )
    return {name: values[0] for name, values in study.items()}


def write_map(
    folder: Path,
    name: str,
    values: FrameStack,
    affine: Reals | None,
    frame_times: Reals | None,
    source: object,
) -> None:
    """One series of classic MR images.

    `values` is (x, y, z) or (x, y, z, time), with NaN for no measurement. It is read twice, a frame
    at a time, since the step and the series' UID depend on all of it.
    """
    study, quantity = study_of(source), QUANTITIES[name]
    _, _, depth, frames = (*values.shape, 1)[:4]
    start = source.start if isinstance(source, Source) else None
    peak, is_signed, series_id = 0.0, False, unique_id(name, study, affine, frame_times)
    for volume in _volumes(values, quantity):
        peak = max(peak, float(np.abs(volume).max(where=np.isfinite(volume), initial=0)))
        is_signed |= bool((volume < 0).any())
        series_id = unique_id(series_id, volume)
    step = quantity.step * 10 ** max(
        0, int(np.ceil(np.log10(peak / quantity.step / _GREATEST or 1)))
    )
    window = max(peak, 100 * step)
    lowest = -window if is_signed else 0
    saturation = "" if quantity.cap is None else f", saturated at {quantity.cap:g}"
    series = {
        **study,
        **value_mapping(quantity.unit, step, 0.0, (-_GREATEST, _GREATEST)),
        "SeriesInstanceUID": series_id,
        "SeriesNumber": quantity.series + int(study.get("SeriesNumber", 0)) % 10_000,
        "SeriesDescription": f"inbore {quantity.description} (research only)",
        "ImageType": ["DERIVED", "SECONDARY", "OTHER"],
        "DerivationDescription": f"{quantity.description}, {quantity.unit[1]}{saturation}",
        "ScanningSequence": "RM",
        "SequenceVariant": "NONE",
        "PixelPaddingValue": NO_MEASUREMENT,
        "WindowCenter": (window + lowest) / 2,
        "WindowWidth": window - lowest,
        "NumberOfTemporalPositions": frames,
    }
    folder.mkdir(exist_ok=True)
    places = [{} if affine is None else placement(affine, z) for z in range(depth)]
    for frame, volume in enumerate(_volumes(values, quantity)):
        stored = np.where(np.isfinite(volume), np.rint(volume / step), NO_MEASUREMENT)
        moment: dict[str, Any] = {
            "AcquisitionNumber": frame + 1,
            "TemporalPositionIdentifier": frame + 1,
        }
        if frame_times is not None and start is not None:
            moment["AcquisitionTime"] = clock(start + frame_times[frame] - frame_times[0])
        for z, place in enumerate(places):
            number = frame * depth + z + 1
            own = {"SOPInstanceUID": unique_id(series_id, number), "InstanceNumber": number}
            pixels = stored[:, :, z].T.astype(np.int16)
            save(folder / f"{name}_{number:06}.dcm", series | place | moment | own, pixels)


def _volumes(values: FrameStack, quantity: Quantity) -> Iterator[Reals]:
    for frame in frames_of(values):
        volume = frame * quantity.factor
        yield volume if quantity.cap is None else np.minimum(volume, quantity.cap)
