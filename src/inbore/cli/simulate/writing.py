"""The options and the files that every scene has."""

import json
import re
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

import inbore
from inbore.errors import InputError
from inbore.io.vendors import Vendor

if TYPE_CHECKING:
    from inbore.simulate import BiopsyScan, HeatedScan, Phantom

Format = Annotated[
    Literal["nifti", "dicom"] | None,
    Option("--format", help="File format. [default: dicom with --vendor, else nifti]"),
]
Layout = Annotated[Vendor | None, Option(help="Whose layout of DICOM. [default: siemens]")]
Seed = Annotated[int, Option(help="Of all that is random.")]


def layout_of(
    file_format: str | None, vendor: Vendor | None, phase_sign: int | None
) -> Vendor | None:
    """None for NIfTI."""
    from inbore.io.headers import VENDOR_SIGNS, vendor_of

    if vendor and file_format == "nifti":
        raise InputError("--vendor chooses a layout of DICOM. Drop it, or give --format dicom.")
    layout = vendor or ("siemens" if file_format == "dicom" else None)
    if layout and phase_sign not in (None, own := VENDOR_SIGNS[vendor_of(layout) or ""]):
        raise InputError(f"DICOM cannot state a phase sign, and {layout}'s is {own:+d}.")
    return layout


def write_scene[Scan: HeatedScan | Phantom | BiopsyScan](
    name: str,
    simulated: Callable[[], Scan],
    truths: list[str],
    output: Path,
    overwrite: bool,
    layout: Vendor | None,
    texts: dict[str, str] | None = None,
) -> Scan:
    """`truths` and the values of `texts` name attributes of the simulated scan."""
    import numpy as np

    from inbore.io.folder import Name, staged
    from inbore.io.nifti.bids import series_files

    files = {truth: f"true_{truth}.nii.gz" for truth in truths}
    names: list[Name] = [
        *files.values(),
        *(texts or {}),
        re.compile(rf"{name}_\d{{7}}\.dcm"),
        series_files(name, ""),
    ]
    with staged(output, names, overwrite) as stage:
        scan = simulated()
        if layout:
            inbore.io.write_dicom(scan.series, stage, layout, name)
        else:
            inbore.io.write_series(scan.series, stage, name)
        for truth, file in files.items():
            inbore.io.write_nifti(stage / file, getattr(scan, truth), scan.series.affine)
        for file, attribute in (texts or {}).items():
            text = json.dumps(attrgetter(attribute)(scan), indent=2, default=np.ndarray.tolist)
            (stage / file).write_text(text + "\n")
    return scan
