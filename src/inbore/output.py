"""`write`: a result's maps, summary and report, as one step."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from inbore.errors import InputError
from inbore.fatwater import FatWater
from inbore.fatwater.result import UNITS as FATWATER_MAPS
from inbore.io import source_files, write_nifti
from inbore.io.folder import Name, staged
from inbore.io.inputs import PathLike
from inbore.io.quantities import QUANTITIES
from inbore.marker import Location
from inbore.marker.result import UNITS as MARKER_MAPS
from inbore.numerics.threads import parallel_map
from inbore.report.page import Files, fatwater_files, marker_files, thermometry_files
from inbore.thermometry import Thermometry
from inbore.thermometry.result import MAPS as THERMOMETRY_MAPS


def _names(maps: Iterable[str], *others: str) -> tuple[Name, ...]:
    return (
        *(f"{name}.nii.gz" for name in maps),
        *(re.compile(rf"dicom/{name}_\d{{6}}\.dcm") for name in maps if name in QUANTITIES),
        *others,
        "overview.png",
        "report.html",
        "summary.json",
    )


THERMOMETRY_FILES = _names(THERMOMETRY_MAPS, "curves.csv")
FATWATER_FILES = _names(FATWATER_MAPS)
MARKER_FILES = _names(MARKER_MAPS, "markers.mrk.json", "hiding_places.mrk.json")
_JOBS: dict[type, tuple[tuple[Name, ...], Callable[[Any], Files]]] = {
    Thermometry: (THERMOMETRY_FILES, thermometry_files),
    FatWater: (FATWATER_FILES, fatwater_files),
    Location: (MARKER_FILES, marker_files),
}


def write(
    result: Thermometry | FatWater | Location,
    folder: PathLike,
    *,
    overwrite: bool = False,
    dicom: bool = False,
) -> Path:
    """Write the files that the command writes, all or none, and return the report's path.

    An earlier result is replaced only with `overwrite`. Other files in the folder are left alone.
    With `dicom`, the maps of a scan read from DICOM are also written as DICOM, in its study.
    """
    if type(result) not in _JOBS:
        raise InputError(f"write takes a result and then a folder, not {type(result).__name__}.")
    if dicom and isinstance(result, Location):
        raise InputError("A marker's result has no DICOM form. Load markers.mrk.json in 3D Slicer.")
    (names, report), maps = _JOBS[type(result)], result.maps
    with staged(folder, names, overwrite, inputs=source_files(result.source)) as stage:
        summary, files = report(result)
        if dicom and not isinstance(result, Location):
            from inbore.io.dicom.maps import write_map

            for name in maps.keys() & QUANTITIES:
                place = result.affine, result.frame_times, result.source
                write_map(stage / "dicom", name, maps[name], *place)
        parallel_map(lambda n: write_nifti(stage / f"{n}.nii.gz", maps[n], result.affine), [*maps])
        files["summary.json"] = (json.dumps(summary, indent=2, allow_nan=False) + "\n").encode()
        for name, content in files.items():
            (stage / name).write_bytes(content)
    return Path(folder) / "report.html"
