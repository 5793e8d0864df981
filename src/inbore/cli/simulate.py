"""`inbore simulate`."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

import inbore
from inbore.cli.shared import Output, Overwrite, protocol_keys
from inbore.errors import InputError
from inbore.io.vendors import Vendor

app = typer.Typer(no_args_is_help=True, help="Write a simulated scan, with its truth.")

Format = Annotated[
    Literal["nifti", "dicom"] | None,
    Option("--format", help="File format. [default: dicom with --vendor, else nifti]"),
]
Layout = Annotated[Vendor | None, Option(help="Whose layout of DICOM. [default: siemens]")]
Seed = Annotated[int, Option(help="Of all that is random.")]


@app.command()
def hifu(
    output: Output,
    overwrite: Overwrite = False,
    file_format: Format = None,
    vendor: Layout = None,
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
    seed: Seed = 0,
) -> None:
    """A gel that focused ultrasound heats, and that then cools, while the field drifts."""
    layout = _layout(file_format, vendor, phase_sign)

    def simulated() -> inbore.simulate.HeatedScan:
        return inbore.simulate.hifu(
            size=size,
            slices=slices,
            frames=frames,
            frame_interval=frame_interval,
            peak=peak,
            drift=drift_ppm,
            snr=snr,
            echo_time=te_ms / 1000,
            field_strength=field_strength,
            phase_sign=1 if phase_sign is None else phase_sign,
            seed=seed,
        )

    _write("hifu", simulated, ["temperature_change"], output, overwrite, layout)
    typer.echo(f"Wrote {frames} frames, and their truth, to {output}")


@app.command()
def csi(
    output: Output,
    overwrite: Overwrite = False,
    file_format: Format = None,
    vendor: Layout = None,
    snr: Annotated[
        float, Option(help="Pure water at an echo time of 0, over the noise of one real channel.")
    ] = 20.0,
    radial_shift_ppm: Annotated[float, Option(help="Shift at the image's corners, ppm.")] = 1.7,
    uniform_shift_ppm: Annotated[float, Option(help="Shift everywhere, ppm.")] = 0.0,
    water_fraction: Annotated[float, Option(help="Of the mixed discs' protons, 0 to 1.")] = 0.8,
    water_t1_ms: Annotated[float, Option(help="T1 of water, ms.")] = 500.0,
    phase_sign: Annotated[
        int | None,
        Option(help="+1 if fat's phase falls behind water's. [default: the vendor's, else -1]"),
    ] = None,
    seed: Seed = 0,
) -> None:
    """The fat-water paper's phantom: discs of fat, and of fat with water, in water. 16 echoes."""
    layout = _layout(file_format, vendor, phase_sign)

    def simulated() -> inbore.simulate.Phantom:
        return inbore.simulate.csi(
            snr=snr,
            radial_shift=radial_shift_ppm,
            uniform_shift=uniform_shift_ppm,
            water_fraction=water_fraction,
            water_t1=water_t1_ms / 1000,
            phase_sign=-1 if phase_sign is None else phase_sign,
            seed=seed,
        )

    _write("csi", simulated, ["labels", "fat_fraction", "field_map"], output, overwrite, layout)
    typer.echo(f"Wrote 16 echoes, and their truth, to {output}")


# fmt: off
@app.command()
def biopsy(
    output: Output,
    overwrite: Overwrite = False,
    file_format: Format = None,
    vendor: Layout = None,
    anatomy: Annotated[Literal["breast", "site", "gel"], Option(
        help="A whole breast, 48 voxels of one round the site, or plain gel.")] = "breast",
    air: Annotated[Literal["none", "adjacent", "surrounding", "floating"], Option(
        help="How a cavity lies to the first marker.")] = "adjacent",
    markers: Annotated[int, Option(help="Titanium rods and hourglasses; 0 for none.")] = 1,
    size: Annotated[int | None, Option(
        help="Voxels across, of 0.82 mm. [default: 256 for a breast, else 48]")] = None,
    slices: Annotated[int, Option(help="Slices, 2 mm apart.")] = 14,
    snr: Annotated[float, Option(help="Tissue at the site, over one real channel's noise.")] = 12.0,
    protocol: Annotated[Path | None, Option(
        metavar="FILE", help="Protocol keys to change, as JSON. [default: the paper's]")] = None,
    seed: Seed = 0,
) -> None:
    # fmt: on
    """A multispectral scan after a breast biopsy: markers, a cavity, bubbles and a needle track."""
    layout, keys = _layout(file_format, vendor, None), protocol_keys(protocol)

    def simulated() -> inbore.simulate.BiopsyScan:
        return inbore.simulate.biopsy(
            anatomy=anatomy, air=air, markers=markers, size=size, slices=slices, snr=snr,
            protocol=keys, seed=seed,
        )

    # DICOM has no tags for most of the protocol.
    texts = {"truth.json": "truth"} | ({"protocol.json": "series.protocol"} if layout else {})
    _write("biopsy", simulated, [], output, overwrite, layout, texts)
    typer.echo(f"Wrote the scan, and {' and '.join(texts)}, to {output}")


def _layout(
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


def _write(
    name: str,
    simulated: Callable[[], Any],
    truths: list[str],
    output: Path,
    overwrite: bool,
    layout: Vendor | None,
    texts: dict[str, str] | None = None,
) -> None:
    """`truths` and the values of `texts` name attributes of the simulated scan."""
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
            (stage / file).write_text(json.dumps(attrgetter(attribute)(scan), indent=2) + "\n")
