"""`inbore thermometry`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import inbore
from inbore.cli.progress import progress
from inbore.cli.reading import Reading, read_treatment_for, reads_scans
from inbore.cli.shared import MM, VOXELS, Dicom, Output, Overwrite, region
from inbore.errors import InputError
from inbore.thermometry.options import CoilRule, Method, Options

if TYPE_CHECKING:
    from inbore.series import Recording

_Forms = tuple[Path | None, str | None, str | None]


# fmt: off
@reads_scans
def thermometry(
    reading: Reading,
    output: Output,
    overwrite: Overwrite = False,
    dicom: Dicom = False,
    method: Annotated[Method, Option(
        help="auto is the most accurate, and checks its own maps. The rest are the papers'."
    )] = Options.method,
    order: Annotated[int | None, Option(
        help="Total degree of the background. [default: auto chooses; otherwise 5]")] = None,
    baseline_frames: Annotated[int, Option(
        help="Unheated frames that begin each scan: for a breathing patient, a few breaths' worth. "
        "With 0, auto maps each frame alone.")] = Options.baseline_frames,
    body_temperature: Annotated[float, Option(
        help="Of unheated tissue, degrees C.")] = Options.body_temperature,
    curve: Annotated[list[str] | None, Option(
        metavar="[NAME=]NIFTI", help="A region whose curve is wanted. May be repeated.")] = None,
    curve_voxels: Annotated[list[str] | None, Option(
        metavar=f"[NAME=]{VOXELS}", help="Such a region, in voxels. May be repeated.")] = None,
    curve_mm: Annotated[list[str] | None, Option(
        metavar=f"[NAME=]{MM}", help="Such a region, in RAS mm. May be repeated.")] = None,
    lesion_dose: Annotated[float, Option(
        help="CEM43 from which tissue counts as lesion, minutes.")] = Options.lesion_dose,
    r_above: Annotated[float, Option(help="CEM43's R from 43 degrees C up.")] = Options.r_above,
    r_below: Annotated[float, Option(help="CEM43's R below 43 degrees C.")] = Options.r_below,
    frequency_factor: Annotated[float, Option(
        help="Arrhenius' A, 1/s.")] = Options.frequency_factor,
    activation_energy: Annotated[float, Option(
        help="Arrhenius' Ea, J/mol.")] = Options.activation_energy,
    lesion_damage: Annotated[float, Option(
        help="Arrhenius damage from which tissue counts as lesion.")] = Options.lesion_damage,
    trust_sign: Annotated[bool, Option(
        "--trust-sign", help="Keep the phase sign even if the fat's spectrum contradicts it."
    )] = False,
    echo: Annotated[int | None, Option(
        help="Use this echo alone, from 0. [default: all, or else the best]")] = None,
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
    """Map temperature and dose in a gradient-echo scan, or in the scans of one treatment."""
    from inbore.io.folder import check_destination
    from inbore.output import THERMOMETRY_FILES

    curves = _named(curve, curve_voxels, curve_mm)
    masks = region_file, hot_spot, fat_mask, tune_target, *(basis or ())
    masks += tuple(file for file, _, _ in curves.values())
    check_destination(output, THERMOMETRY_FILES, overwrite, [path for path in masks if path])
    with progress("Reading", 1):
        scans = read_treatment_for(reading, dicom)
    series = scans[0].frame(0)
    volumes = [inbore.io.read_volume(path, series) for path in basis or ()]
    map_and_write(
        scans,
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
        trust_sign=trust_sign,
        body_temperature=body_temperature,
        curves={name: region(series, "--curve", *forms) for name, forms in curves.items()} or None,
        lesion_dose=lesion_dose,
        r_above=r_above,
        r_below=r_below,
        frequency_factor=frequency_factor,
        activation_energy=activation_energy,
        lesion_damage=lesion_damage,
    )


def _named(
    files: list[str] | None, voxels: list[str] | None, mm: list[str] | None
) -> dict[str, _Forms]:
    """Each region as `region` takes it. One with no name is numbered, since a file's name may
    hold the patient's."""
    regions: dict[str, _Forms] = {}
    for form, texts in enumerate((files, voxels, mm)):
        for text in texts or ():
            has_name = "=" in text and not Path(text).is_file()
            name, place = text.split("=", 1) if has_name else (f"region {len(regions) + 1}", text)
            if name in regions:
                raise InputError(f"Two curves are named {name!r}. Give each its own name.")
            regions[name] = (
                Path(place) if form == 0 else None,
                place if form == 1 else None,
                place if form == 2 else None,
            )
    return regions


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
