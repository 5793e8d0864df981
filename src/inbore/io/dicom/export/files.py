"""`write_dicom`."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from inbore.errors import InputError
from inbore.io.dicom.export import ge, philips, siemens
from inbore.io.dicom.export.exposures import NOON, Appointment, Frames, Stored, exposures
from inbore.io.dicom.writing import Elements, save, unique_id
from inbore.io.headers import VENDOR_SIGNS, vendor_of
from inbore.io.inputs import PathLike
from inbore.io.vendors import VENDORS, Vendor
from inbore.series import Series

_LAYOUTS: dict[Vendor, Callable[[Frames, Sequence[int]], Iterator[Stored]]] = {
    "siemens": siemens.classic,
    "siemens-mosaic": siemens.mosaic,
    "siemens-xa": siemens.xa,
    "siemens-xa-split": siemens.xa_split,
    "ge": ge.classic,
    "philips": philips.classic,
    "philips-enhanced": philips.one_file,
}


def write_dicom(
    series: Series,
    folder: PathLike,
    vendor: Vendor = "siemens",
    name: str = "scan",
    *,
    study: str | None = None,
    series_number: int = 5,
    start_time: float = NOON,
) -> list[Path]:
    """As files whose names sort in scan order. The phase is turned to the vendor's sign.

    The patient and the study are made up. Magnitudes are scaled to fit the vendor's integers.

    Scans with one `study`, which is any text, share their study and frame of reference. Each needs
    its own `name` or folder, and its own `series_number`: Siemens' phase takes the next, and
    Philips shows 5 as 501. `start_time` is in s from midnight, and may run into later days.
    """
    series.require("echo_times", "field_strength", *["phase_sign"] * series.has_phase, phase=False)
    if vendor not in VENDORS:
        raise InputError(f"There is no vendor {vendor!r}. Give one of {', '.join(VENDORS)}.")
    if series.data.shape[5] > 1 and not vendor.startswith("siemens"):
        raise InputError("Only Siemens labels uncombined coils. Choose one of its layouts.")
    if series_number < 1 or not 0 <= start_time < math.inf:
        raise InputError("Give a series number from 1, and a start time in seconds from midnight.")
    place = study, name, series_number, start_time
    series_id = unique_id(series.data, series.affine, series.frame_times, vendor, *place)
    scan = Appointment(series_id if study is None else study, name, series_number, start_time)
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = []
    frames = exposures(series, series, VENDOR_SIGNS[vendor_of(vendor) or ""], scan)
    for number, (elements, pixels) in enumerate(_LAYOUTS[vendor](frames, series.data.shape), 1):
        paths.append(Path(folder) / f"{name}_{number:07}.dcm")
        ids = identifiers(series_id, elements, number)
        save(paths[-1], elements | ids, pixels, 16 if vendor == "ge" else 12)
    return paths


def identifiers(scan_id: str, elements: Elements, number: int) -> Elements:
    """For a scan's file of that number."""
    return {
        "SeriesInstanceUID": unique_id(scan_id, elements["SeriesNumber"]),
        "SOPInstanceUID": unique_id(scan_id, "image", number),
    }
