"""`inbore fatwater`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import inbore
from inbore.cli.groups import OptionGroup
from inbore.cli.progress import progress
from inbore.cli.reading import Reading, read_for, reads_scans
from inbore.cli.shared import MM, VOXELS, Dicom, Output, Overwrite, region
from inbore.fatwater.options import Method, Options, Readout, Training


@dataclass(frozen=True)
class FatWaterOptions(OptionGroup):
    # fmt: off
    method: Annotated[Method, Option(
        help="auto is the most accurate, and takes any 3 or more echoes. kmeans is the paper's."
    )] = Options.method
    region_file: Annotated[Path | None, Option(
        "--region", metavar="NIFTI", help="Where to separate. [default: everywhere]")] = None
    region_voxels: Annotated[str | None, Option(
        metavar=VOXELS, help="The region as a disc or ball, in voxels from 0.")] = None
    region_mm: Annotated[str | None, Option(
        metavar=MM, help="The region as a ball, in RAS mm.")] = None
    readout: Annotated[Readout, Option(
        help="For auto: whether every other echo was read backwards.")] = Options.readout
    trust_sign: Annotated[bool, Option(
        "--trust-sign", help="For auto: keep the phase sign even if the fat contradicts it."
    )] = False
    training: Annotated[Training, Option(
        help="For kmeans: train on square blocks, or on the whole region.")] = Options.training
    block_size: Annotated[int, Option(
        help="For kmeans: the side of a block, voxels.")] = Options.block_size
    expansion_ppm: Annotated[float | None, Option(
        help="For kmeans: widens each species' range, ppm. [default: half the gap between them]"
    )] = None
    threshold: Annotated[float | None, Option(
        help="For kmeans: the spread that shows two species. [default: 10; 5 for a region]"
    )] = None
    # fmt: on

    @property
    def files(self) -> list[Path]:
        return [Path(self.region_file)] if self.region_file else []

    def keywords(self, series: inbore.Series | None) -> dict[str, Any]:
        """For `separate`. With no `series`, no file is read."""
        forms = self.region_file, self.region_voxels, self.region_mm
        own = {"region": region(series, "--region", *forms), "expansion": self.expansion_ppm}
        return self.named_in(Options) | own


@reads_scans
def fatwater(
    reading: Reading,
    output: Output,
    overwrite: Overwrite = False,
    dicom: Dicom = False,
    *,
    options: FatWaterOptions,
) -> None:
    """Separate fat from water in a multi-echo scan, and write a report."""
    from inbore.io.folder import check_destination
    from inbore.output import FATWATER_FILES

    check_destination(output, FATWATER_FILES, overwrite, options.files)
    series = read_for("fatwater", reading, dicom)
    separate_and_write(series, output, overwrite, dicom, **options.keywords(series))


def separate_and_write(
    series: inbore.Series, output: Path, overwrite: bool, dicom: bool = False, **options: Any
) -> None:
    with progress("Separating frames", series.frame_count) as advance:
        tissue = inbore.fatwater.separate(series, progress=advance, **options)
    with progress("Writing the maps and the report", 1):
        report = inbore.write(tissue, output, overwrite=overwrite, dicom=dicom)
    typer.echo("Voxels: {water} of water, {fat} of fat and {both} of both".format(**tissue.counts))
    sign, readout = (tissue.parameters.get(name) for name in ("phase_sign", "readout"))
    if sign and sign.value:
        typer.echo(f"Phase sign: {sign.value:+d} ({sign.origin})")
    if readout and readout.value == "bipolar":
        typer.echo("The readout is bipolar, and was corrected.")
    typer.echo(f"Report: {report}")
