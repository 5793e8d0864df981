"""`inbore simulate`."""

import re
from typing import Annotated, Literal

import typer
from typer import Option

import inbore
from inbore.cli.shared import Output, Overwrite
from inbore.errors import InputError
from inbore.io.vendors import Vendor

app = typer.Typer(no_args_is_help=True, help="Write a simulated scan, with its truth.")

_TRUTH = "true_temperature_change.nii.gz"
_HIFU_FILES: tuple[str | re.Pattern[str], ...] = (
    _TRUTH,
    re.compile(r"hifu_\d{7}\.dcm"),
    *(f"hifu_part-{part}.{kind}" for part in ("mag", "phase") for kind in ("json", "nii.gz")),
)


@app.command()
def hifu(
    output: Output,
    overwrite: Overwrite = False,
    file_format: Annotated[
        Literal["nifti", "dicom"] | None,
        Option("--format", help="File format. [default: dicom with --vendor, else nifti]"),
    ] = None,
    vendor: Annotated[
        Vendor | None, Option(help="Whose layout of DICOM. [default: siemens]")
    ] = None,
    size: Annotated[int, Option(help="Voxels across the 160 mm field of view.")] = 128,
    slices: Annotated[int, Option(help="Slices, 3 mm apart.")] = 1,
    frames: Annotated[int, Option(help="Time points.")] = 30,
    frame_interval: Annotated[float, Option(help="Time between frames, s.")] = 2.0,
    peak: Annotated[float, Option(help="Greatest rise, degrees C.")] = 25.0,
    drift_ppm: Annotated[float, Option(help="Field drift by the last frame, ppm.")] = 0.03,
    snr: Annotated[float, Option(help="Magnitude over the noise of one real channel.")] = 40.0,
    te_ms: Annotated[float, Option(help="Echo time, ms.")] = 16.0,
    field_strength: Annotated[float, Option(help="Main field, T.")] = 3.0,
    phase_sign: Annotated[
        int | None,
        Option(help="+1 if heating lowers the phase, else -1. [default: the vendor's, else +1]"),
    ] = None,
    seed: Annotated[int, Option(help="Of the background phase and the noise.")] = 0,
) -> None:
    """A gel that focused ultrasound heats, and that then cools, while the field drifts."""
    from inbore.io.folder import staged
    from inbore.io.headers import VENDOR_SIGNS, vendor_of

    if vendor and file_format == "nifti":
        raise InputError("--vendor chooses a layout of DICOM. Drop it, or give --format dicom.")
    layout = vendor or ("siemens" if file_format == "dicom" else None)
    own_sign = VENDOR_SIGNS.get(vendor_of(layout) or "", 1)
    if layout and phase_sign not in (None, own_sign):
        raise InputError(f"DICOM cannot state a phase sign, and {layout}'s is {own_sign:+d}.")
    with staged(output, _HIFU_FILES, overwrite) as stage:
        scan = inbore.simulate.hifu(
            size=size,
            slices=slices,
            frames=frames,
            frame_interval=frame_interval,
            peak=peak,
            drift=drift_ppm,
            snr=snr,
            echo_time=te_ms / 1000,
            field_strength=field_strength,
            phase_sign=own_sign if phase_sign is None else phase_sign,
            seed=seed,
        )
        if layout:
            inbore.io.write_dicom(scan.series, stage, layout, "hifu")
        else:
            inbore.io.write_series(scan.series, stage, "hifu")
        inbore.io.write_nifti(stage / _TRUTH, scan.temperature_change, scan.series.affine)
    typer.echo(f"Wrote {frames} frames, and their truth, to {output}")
