"""A job's maps as DICOM, in the study and frame of reference of the scan that they came from."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from inbore.arrays import Reals
from inbore.errors import InputError
from inbore.io.dicom.writing import clock, placement, save, unique_id, value_mapping
from inbore.io.quantities import QUANTITIES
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
    values: Reals,
    affine: Reals | None,
    frame_times: Reals | None,
    source: object,
) -> None:
    """One series of classic MR images. `values` is (x, y, z, time), with NaN for no measurement."""
    study, (_, _, depth, frames) = study_of(source), values.shape
    quantity = QUANTITIES[name]
    values = values * quantity.factor
    start = source.start if isinstance(source, Source) else None
    peak = float(np.abs(values).max(where=np.isfinite(values), initial=0))
    step = quantity.step * 10 ** max(
        0, int(np.ceil(np.log10(peak / quantity.step / _GREATEST or 1)))
    )
    series_id = unique_id(name, study, values, affine, frame_times)
    window = max(peak, 100 * step)
    lowest = -window if (values < 0).any() else 0
    series = {
        **study,
        **value_mapping(quantity.unit, step, 0.0, (-_GREATEST, _GREATEST)),
        "SeriesInstanceUID": series_id,
        "SeriesNumber": quantity.series + int(study.get("SeriesNumber", 0)) % 10_000,
        "SeriesDescription": f"inbore {quantity.description} (research only)",
        "ImageType": ["DERIVED", "SECONDARY", "OTHER"],
        "DerivationDescription": f"{quantity.description}, {quantity.unit[1]}",
        "ScanningSequence": "RM",
        "SequenceVariant": "NONE",
        "PixelPaddingValue": NO_MEASUREMENT,
        "WindowCenter": (window + lowest) / 2,
        "WindowWidth": window - lowest,
        "NumberOfTemporalPositions": frames,
    }
    folder.mkdir(exist_ok=True)
    for number, (frame, z) in enumerate(product(range(frames), range(depth)), 1):
        image = values[:, :, z, frame].T
        stored = np.where(np.isfinite(image), np.rint(image / step), NO_MEASUREMENT)
        own: dict[str, Any] = {
            "SOPInstanceUID": unique_id(series_id, number),
            "InstanceNumber": number,
            "AcquisitionNumber": frame + 1,
            "TemporalPositionIdentifier": frame + 1,
        }
        if frame_times is not None and start is not None:
            own["AcquisitionTime"] = clock(start + frame_times[frame] - frame_times[0])
        place = {} if affine is None else placement(affine, z)
        save(
            folder / f"{name}_{number:06}.dcm",
            series | place | own,
            stored.astype(np.int16),
        )
