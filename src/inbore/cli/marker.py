"""`inbore marker`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import inbore
from inbore.cli.groups import OptionGroup
from inbore.cli.progress import progress
from inbore.cli.reading import Reading, read_for, reads_scans
from inbore.cli.shared import Output, Overwrite, numbers, protocol_keys
from inbore.marker.options import PRESET, Method, Options, Shape


@dataclass(frozen=True)
class MarkerOptions(OptionGroup):
    # fmt: off
    method: Annotated[Method, Option(
        help="auto is the most accurate. dimms is the paper's, and field-map its comparator."
    )] = Options.method
    protocol: Annotated[str | None, Option(
        metavar=f"FILE|{PRESET}",
        help=f"The multispectral keys as JSON, or {PRESET} for the paper's scan. "
        "[default: the sidecar's]")] = None
    near: Annotated[str | None, Option(
        metavar="R,A,S", help="The biopsy site, RAS mm. [default: the whole scan]")] = None
    radius_mm: Annotated[float, Option(help="How far from --near to look, mm.")] = Options.radius
    shape: Annotated[Shape, Option(help="The implant's shape.")] = Options.shape
    length_mm: Annotated[float, Option(help="Its length, mm.")] = Options.length
    diameter_mm: Annotated[float, Option(help="Its greatest diameter, mm.")] = Options.diameter
    susceptibility_ppm: Annotated[float, Option(
        help="Its susceptibility, SI, relative to tissue, ppm.")] = Options.susceptibility
    axis: Annotated[str | None, Option(
        metavar="R,A,S", help="For dimms: its direction. [default: the best of 13]")] = None
    window: Annotated[int, Option(
        help="For dimms: the side of the cost's window, voxels.")] = Options.window
    threshold: Annotated[float, Option(
        help="For dimms: the normalised cost below which a marker is present."
    )] = Options.threshold
    threshold_hz: Annotated[float, Option(
        help="For field-map: the field above which a marker is present, Hz."
    )] = Options.threshold_hz
    # fmt: on

    @property
    def files(self) -> list[Path]:
        return [] if self.protocol is None or self.protocol == PRESET else [Path(self.protocol)]

    def keywords(self) -> dict[str, Any]:
        """For `locate`."""
        return self.named_in(Options) | {
            "protocol": protocol_keys(self.protocol) if self.files else self.protocol,
            "near": None if self.near is None else numbers(self.near, "--near"),
            "axis": None if self.axis is None else numbers(self.axis, "--axis"),
            "radius": self.radius_mm,
            "length": self.length_mm,
            "diameter": self.diameter_mm,
            "susceptibility": self.susceptibility_ppm,
        }

    def bins(self) -> int:
        """How many the given protocol lists."""
        from inbore.io.volumes import listed

        keys = self.keywords()["protocol"]
        stated = inbore.marker.PAPER_PROTOCOL if isinstance(keys, str) else keys or {}
        return listed(stated.get("SpectralBinOffsets", ()))


@reads_scans
def marker(
    reading: Reading, output: Output, overwrite: Overwrite = False, *, options: MarkerOptions
) -> None:
    """Find a metal marker in a multispectral scan, and write a report."""
    from inbore.io.folder import check_destination
    from inbore.output import MARKER_FILES

    check_destination(output, MARKER_FILES, overwrite, options.files)
    series = read_for("marker", reading, dicom=False, bins=options.bins())
    locate_and_write(series, output, overwrite, **options.keywords())


def locate_and_write(series: inbore.Series, output: Path, overwrite: bool, **options: Any) -> None:
    with progress("Searching", 1):
        found = inbore.marker.locate(series, **options)
    with progress("Writing the report", 1):
        report = inbore.write(found, output, overwrite=overwrite)
    for line in (found.statement, *found.notes[len(series.notes) :], f"Report: {report}"):
        typer.echo(line)
