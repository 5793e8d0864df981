"""`inbore demo`."""

from pathlib import Path
from typing import Annotated

import typer

import inbore
from inbore.cli.fatwater import separate_and_write
from inbore.cli.live_demo import monitor_an_ablation
from inbore.cli.marker import locate_and_write
from inbore.cli.replay import Speed
from inbore.cli.shared import Output, Overwrite
from inbore.cli.thermometry import map_and_write


def demo(
    output: Output = Path("inbore-demo"),
    overwrite: Overwrite = False,
    live: Annotated[
        bool, typer.Option("--live", help="Instead, monitor a simulated ablation in the browser.")
    ] = False,
    speed: Speed = 1.0,
    browser: Annotated[bool, typer.Option(help="With --live: open the page.")] = True,
) -> None:
    """Run each job on a simulated scan, and write its report."""
    if live:
        monitor_an_ablation(output / "live", overwrite, speed, browser)
        return
    from inbore.io.folder import check_destination
    from inbore.output import FATWATER_FILES, MARKER_FILES, THERMOMETRY_FILES

    heat, tissue, marker = (output / job for job in ("thermometry", "fatwater", "marker"))
    peak = 25.0
    check_destination(heat, THERMOMETRY_FILES, overwrite)
    check_destination(tissue, FATWATER_FILES, overwrite)
    check_destination(marker, MARKER_FILES, overwrite)
    typer.echo(f"Simulated: focused ultrasound heats a gel by {peak:g} °C while the field drifts.")
    map_and_write([inbore.simulate.hifu(slices=3, peak=peak).series], heat, overwrite)
    typer.echo("\nSimulated: discs of fat, and of fat with water, in an uneven field.")
    separate_and_write(inbore.simulate.csi().series, tissue, overwrite)
    typer.echo("\nSimulated: a breast after a biopsy, with a titanium marker beside the cavity.")
    locate_and_write(inbore.simulate.biopsy(size=128, slices=8).series, marker, overwrite)
