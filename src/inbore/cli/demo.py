"""`inbore demo`."""

from pathlib import Path

import typer

import inbore
from inbore.cli.shared import Output, Overwrite
from inbore.cli.thermometry import map_and_write


def demo(output: Output = Path("inbore-demo"), overwrite: Overwrite = False) -> None:
    """Map a simulated sonication, and write its report."""
    from inbore.io.folder import check_destination
    from inbore.output import THERMOMETRY_FILES

    folder, peak = output / "thermometry", 25.0
    check_destination(folder, THERMOMETRY_FILES, overwrite)
    typer.echo(f"Simulated: focused ultrasound heats a gel by {peak:g} °C while the field drifts.")
    map_and_write(inbore.simulate.hifu(slices=3, peak=peak).series, folder, overwrite)
