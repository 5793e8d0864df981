"""`inbore demo`."""

from pathlib import Path

import typer

import inbore
from inbore.cli.fatwater import separate_and_write
from inbore.cli.shared import Output, Overwrite
from inbore.cli.thermometry import map_and_write


def demo(output: Output = Path("inbore-demo"), overwrite: Overwrite = False) -> None:
    """Run each job on a simulated scan, and write its report."""
    from inbore.io.folder import check_destination
    from inbore.output import FATWATER_FILES, THERMOMETRY_FILES

    heat, tissue, peak = output / "thermometry", output / "fatwater", 25.0
    check_destination(heat, THERMOMETRY_FILES, overwrite)
    check_destination(tissue, FATWATER_FILES, overwrite)
    typer.echo(f"Simulated: focused ultrasound heats a gel by {peak:g} °C while the field drifts.")
    map_and_write(inbore.simulate.hifu(slices=3, peak=peak).series, heat, overwrite)
    typer.echo("\nSimulated: discs of fat, and of fat with water, in an uneven field.")
    separate_and_write(inbore.simulate.csi().series, tissue, overwrite)
