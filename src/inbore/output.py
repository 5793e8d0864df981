"""`write`: a result's maps, summary and report, as one step."""

import json
import re
from pathlib import Path

from inbore.errors import InputError
from inbore.io import source_files, write_nifti
from inbore.io.folder import staged
from inbore.io.inputs import PathLike
from inbore.report import thermometry as figures
from inbore.report.overlay import Overlay
from inbore.report.page import png, thermometry_page
from inbore.report.tables import curves_csv, summary
from inbore.thermometry import Thermometry

THERMOMETRY_FILES = (
    "temperature_change.nii.gz",
    "anatomy.nii.gz",
    re.compile(r"dicom/temperature_change_\d{6}\.dcm"),
    "curves.csv",
    "overview.png",
    "report.html",
    "summary.json",
)


def write(
    result: Thermometry, folder: PathLike, *, overwrite: bool = False, dicom: bool = False
) -> Path:
    """Write the files that the command writes, all or none, and return the report's path.

    An earlier result is replaced only with `overwrite`. Other files in the folder are left alone.
    With `dicom`, the maps of a scan read from DICOM are also written as DICOM, in its study.
    """
    if not isinstance(result, Thermometry):
        raise InputError(f"write takes a result and then a folder, not {type(result).__name__}.")
    with staged(folder, THERMOMETRY_FILES, overwrite, inputs=source_files(result.source)) as stage:
        if dicom:
            from inbore.io.dicom.maps import TEMPERATURE_CHANGE, write_map

            maps = result.temperature_change, result.affine, result.frame_times
            write_map(stage / "dicom", TEMPERATURE_CHANGE, *maps, result.source)
        write_nifti(stage / "temperature_change.nii.gz", result.temperature_change, result.affine)
        write_nifti(stage / "anatomy.nii.gz", result.magnitude, result.affine)
        content, overlay = summary(result), Overlay.of(result)
        overview = png(figures.overview(overlay))
        (stage / "overview.png").write_bytes(overview)
        for name, text in (
            ("curves.csv", curves_csv(result)),
            ("report.html", thermometry_page(content, overlay, overview)),
            ("summary.json", json.dumps(content, indent=2, allow_nan=False) + "\n"),
        ):
            (stage / name).write_bytes(text.encode())
    return Path(folder) / "report.html"
