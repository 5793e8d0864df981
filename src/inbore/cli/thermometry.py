"""`inbore thermometry`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import inbore
from inbore.cli.progress import progress
from inbore.cli.reading import Reading, read_for, reads_scans
from inbore.cli.shared import MM, VOXELS, Dicom, Output, Overwrite, region
from inbore.thermometry.options import CoilRule, Method, Options


# fmt: off
@reads_scans
def thermometry(
    reading: Reading,
    output: Output,
    overwrite: Overwrite = False,
    dicom: Dicom = False,
    method: Annotated[Method, Option(
        help="auto is the most accurate, and checks its own maps. The rest are the paper's."
    )] = Options.method,
    order: Annotated[int | None, Option(
        help="Total degree of the background. [default: auto chooses; otherwise 5]")] = None,
    baseline_frames: Annotated[int, Option(
        help="Unheated frames that begin the series. With 0, auto maps each frame alone."
    )] = Options.baseline_frames,
    echo: Annotated[int | None, Option(
        help="Echo to use, from 0. [default: the greatest echo time x signal]")] = None,
    alpha: Annotated[float, Option(help="PRF coefficient, ppm per degree C.")] = Options.alpha,
    min_snr: Annotated[float, Option(
        help="Signal-to-noise ratio below which a voxel is NaN.")] = Options.min_snr,
    region_file: Annotated[Path | None, Option(
        "--region", metavar="NIFTI", help="Where to fit and map. [default: all signal]")] = None,
    region_voxels: Annotated[str | None, Option(
        metavar=VOXELS, help="The region as a disc or ball, in voxels from 0.")] = None,
    region_mm: Annotated[str | None, Option(
        metavar=MM, help="The region as a ball, in RAS mm.")] = None,
    hot_spot: Annotated[Path | None, Option(
        metavar="NIFTI", help="Mapped, but left out of the fit. masked-l2 needs one.")] = None,
    hot_spot_voxels: Annotated[str | None, Option(
        metavar=VOXELS, help="The hot-spot mask, in voxels.")] = None,
    hot_spot_mm: Annotated[str | None, Option(
        metavar=MM, help="The hot-spot mask, in RAS mm.")] = None,
    frame_width_voxels: Annotated[float | None, Option(
        help="Fit only a frame this wide round the hot-spot mask. [default: all the region]"
    )] = None,
    fat_mask: Annotated[Path | None, Option(
        metavar="NIFTI", help="Fat: fitted with a phase offset of its own, and NaN in the map."
    )] = None,
    fat_mask_voxels: Annotated[str | None, Option(
        metavar=VOXELS, help="The fat mask, in voxels.")] = None,
    fat_mask_mm: Annotated[str | None, Option(
        metavar=MM, help="The fat mask, in RAS mm.")] = None,
    basis: Annotated[list[Path] | None, Option(
        metavar="NIFTI", help="Further background functions, one a volume. May be repeated."
    )] = None,
    fit_3d: Annotated[bool, Option(
        "--fit-3d", help="One polynomial for the volume. [default: one a slice]")] = False,
    reweights: Annotated[int, Option(
        help="For reweighted-l1 and finite-difference; 0 is plain L1.")] = Options.reweights,
    epsilon: Annotated[float | None, Option(
        help="Softens the reweighting, rad. [default: 0.01]")] = None,
    tolerance: Annotated[float, Option(
        help="Stop once a reweight changes the residual by less than this share."
    )] = Options.tolerance,
    carry_over: Annotated[bool, Option(
        "--carry-over", help="Start each frame's reweighting from the last frame's fit.")] = False,
    change_penalty: Annotated[float, Option(
        help="With --carry-over: weight of the last frame's fit, where this frame's is 1."
    )] = Options.change_penalty,
    tune_target: Annotated[Path | None, Option(
        metavar="NIFTI",
        help="Choose order and epsilon for the least error here in the unheated first frame."
    )] = None,
    tune_target_voxels: Annotated[str | None, Option(
        metavar=VOXELS, help="The tuning target, in voxels.")] = None,
    tune_target_mm: Annotated[str | None, Option(
        metavar=MM, help="The tuning target, in RAS mm.")] = None,
    coils: Annotated[CoilRule, Option(
        help="Reweight each coil alone, or jointly by their mean residual.")] = Options.coils,
    unwrap: Annotated[bool, Option(
        help="Whether the paper's methods unwrap the phase.")] = Options.unwrap,
) -> None:
    # fmt: on
    """Map the temperature change in a gradient-echo scan, and write a report."""
    from inbore.io.folder import check_destination
    from inbore.output import THERMOMETRY_FILES

    masks = region_file, hot_spot, fat_mask, tune_target, *(basis or ())
    check_destination(output, THERMOMETRY_FILES, overwrite, [path for path in masks if path])
    series = read_for("thermometry", reading, dicom)
    volumes = [inbore.io.read_volume(path, series) for path in basis or ()]
    map_and_write(
        series,
        output,
        overwrite,
        dicom,
        method=method,
        order=order,
        baseline_frames=baseline_frames,
        region=region(series, "--region", region_file, region_voxels, region_mm),
        hot_spot=region(series, "--hot-spot", hot_spot, hot_spot_voxels, hot_spot_mm),
        frame_width=frame_width_voxels,
        fat_mask=region(series, "--fat-mask", fat_mask, fat_mask_voxels, fat_mask_mm),
        basis=[one.T for stack in volumes for one in stack.reshape(*series.grid_shape, -1).T],
        fit_3d=fit_3d,
        reweights=reweights,
        epsilon=epsilon,
        tolerance=tolerance,
        carry_over=carry_over,
        change_penalty=change_penalty,
        coils=coils,
        tune_target=region(
            series, "--tune-target", tune_target, tune_target_voxels, tune_target_mm
        ),
        unwrap=unwrap,
        echo=echo,
        alpha=alpha,
        min_snr=min_snr,
    )


def map_and_write(
    series: "inbore.Series", output: Path, overwrite: bool, dicom: bool = False, **options: Any
) -> None:
    with progress("Mapping frames", series.frame_count) as advance:
        heat = inbore.thermometry.estimate(series, progress=advance, **options)
    with progress("Writing the maps and the report", 1):
        report = inbore.write(heat, output, overwrite=overwrite, dicom=dicom)
    spot = heat.hot_spot
    typer.echo(f"Greatest change: {spot.peak:+.1f} °C at voxel {spot.voxel} in frame {spot.frame}")
    if blanked := heat.blanked:
        typer.echo(
            f"Blanked: {blanked.voxels} voxels that would read as much as "
            f"{blanked.extreme:+.1f} °C. Their phase does not look like heat, but may be."
        )
    statuses = [status for frame in heat.frames for status in frame.statuses]
    for doubt in ("screened", "unusable"):
        if count := sum(status == doubt for status in statuses):
            typer.echo(f"{count} of {len(statuses)} slice images are {doubt}; the report says why.")
    typer.echo(f"Report: {report}")
