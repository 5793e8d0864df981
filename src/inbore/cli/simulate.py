"""`inbore simulate`."""

from typing import Annotated, Literal

import typer
from typer import Option

import inbore
from inbore.cli.shared import Output, Overwrite

app = typer.Typer(no_args_is_help=True, help="Write a simulated scan, with its truth.")

_TRUTH = "true_temperature_change.nii.gz"
_HIFU_FILES = (
    _TRUTH,
    *(f"hifu_part-{part}.{kind}" for part in ("mag", "phase") for kind in ("json", "nii.gz")),
)


@app.command()
def hifu(
    output: Output,
    overwrite: Overwrite = False,
    file_format: Annotated[Literal["nifti"], Option("--format", help="File format.")] = "nifti",
    size: Annotated[int, Option(help="Voxels across the 160 mm field of view.")] = 128,
    slices: Annotated[int, Option(help="Slices, 3 mm apart.")] = 1,
    frames: Annotated[int, Option(help="Time points.")] = 30,
    frame_interval: Annotated[float, Option(help="Time between frames, s.")] = 2.0,
    peak: Annotated[float, Option(help="Greatest rise, degrees C.")] = 25.0,
    drift_ppm: Annotated[float, Option(help="Field drift by the last frame, ppm.")] = 0.03,
    snr: Annotated[float, Option(help="Magnitude over the noise of one real channel.")] = 40.0,
    te_ms: Annotated[float, Option(help="Echo time, ms.")] = 16.0,
    field_strength: Annotated[float, Option(help="Main field, T.")] = 3.0,
    phase_sign: Annotated[int, Option(help="+1 if heating lowers the phase, else -1.")] = 1,
    seed: Annotated[int, Option(help="Of the background phase and the noise.")] = 0,
) -> None:
    """A gel that focused ultrasound heats, and that then cools, while the field drifts."""
    from inbore.io.folder import staged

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
            phase_sign=phase_sign,
            seed=seed,
        )
        inbore.io.write_series(scan.series, stage, "hifu")
        inbore.io.write_nifti(stage / _TRUTH, scan.temperature_change, scan.series.affine)
    typer.echo(f"Wrote {frames} frames, and their truth, to {output}")
