"""`inbore thermometry`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

import inbore
from inbore.cli.progress import progress
from inbore.cli.reading import Reading, read_treatment_for, reads_scans
from inbore.cli.shared import Dicom, Output, Overwrite
from inbore.cli.thermometry_options import ThermometryOptions

if TYPE_CHECKING:
    from inbore.series import Recording


@reads_scans
def thermometry(
    reading: Reading,
    output: Output,
    overwrite: Overwrite = False,
    dicom: Dicom = False,
    *,
    options: ThermometryOptions,
) -> None:
    """Map temperature and dose in a gradient-echo scan, or in the scans of one treatment."""
    from inbore.io.folder import check_destination
    from inbore.output import THERMOMETRY_FILES

    check_destination(output, THERMOMETRY_FILES, overwrite, options.files)
    with progress("Reading", 1):
        scans = read_treatment_for(reading, dicom)
    map_and_write(scans, output, overwrite, dicom, **options.keywords(scans[0].frame(0)))


def map_and_write(
    scans: Sequence[Recording], output: Path, overwrite: bool, dicom: bool = False, **options: Any
) -> None:
    from inbore.io.folder import nearest_existing

    # The maps wait on the output's own disk, since a long series' may not fit in memory.
    spool = nearest_existing(output)
    with progress("Mapping frames", sum(scan.frame_count for scan in scans)) as advance:
        heat = inbore.thermometry.estimate(scans, progress=advance, keep_maps=spool, **options)
    with progress("Writing the maps and the report", 1):
        report = inbore.write(heat, output, overwrite=overwrite, dicom=dicom)
    tell(heat)
    typer.echo(f"Report: {report}")


def tell(heat: inbore.thermometry.Thermometry) -> None:
    spot, dose = heat.hot_spot, heat.dose
    typer.echo(f"Greatest change: {spot.peak:+.1f} °C at voxel {spot.voxel} in frame {spot.frame}")
    if dose:
        volume = f", {dose.lesion_volume:.0f} mm3" if dose.lesion_volume else ""
        typer.echo(f"Lesion: {dose.lesion.sum()} voxels{volume}")
    elif len(heat.frames) > 1:
        typer.echo(heat.why_no_dose)
    if hot := sum(scan.ended_hot for scan in heat.scans) * (len(heat.frames) > 1):
        typer.echo(f"{hot} of {len(heat.scans)} scans ended hot, so some dose went unmeasured.")
    if ambiguous := max(frame.ambiguous_voxels for frame in heat.frames):
        typer.echo(f"Up to {ambiguous} voxels may be a turn of phase astray; see the report.")
    for note in heat.doubts:
        typer.echo(note)
    if blanked := heat.blanked:
        typer.echo(
            f"Blanked: {blanked.voxels} voxels that would read as much as "
            f"{blanked.extreme:+.1f} °C. Their phase does not look like heat, but may be."
        )
    statuses = [status for frame in heat.frames for status in frame.statuses]
    for doubt in ("screened", "unusable"):
        if count := sum(status == doubt for status in statuses):
            typer.echo(f"{count} of {len(statuses)} slice images are {doubt}; the report says why.")
    if "baseline" in statuses and (count := sum(s == "referenceless" for s in statuses)):
        typer.echo(f"{count} slice images moved beyond the baseline. Could it span more frames?")
