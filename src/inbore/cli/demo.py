"""`inbore demo`."""

import io
import logging
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import inbore
from inbore.cli.fatwater import separate_and_write
from inbore.cli.live_demo import monitor_an_ablation
from inbore.cli.marker import locate_and_write
from inbore.cli.progress import progress
from inbore.cli.replay import Speed
from inbore.cli.shared import Output, Overwrite
from inbore.cli.thermometry import map_and_write

_PEAK = 25.0
"""°C."""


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
    from inbore.study.workers import Workers

    jobs = {"thermometry": THERMOMETRY_FILES, "fatwater": FATWATER_FILES, "marker": MARKER_FILES}
    for job, files in jobs.items():
        check_destination(output / job, files, overwrite)
    said = {}
    # Side by side, since a first run spends its time compiling, which takes one core.
    with Workers(None, None) as workers, progress("Simulating and mapping", len(jobs)) as advance:
        for index, outcome in workers.each(partial(_shown, output, overwrite), [*jobs]):
            if isinstance(outcome, BaseException):
                raise outcome
            said[index] = outcome
            advance(None)
    typer.echo("\n".join(said[index] for index in sorted(said)), nl=False)


def _shown(output: Path, overwrite: bool, job: str) -> str:
    """Runs a job, and gives what it would have printed."""
    if job == "thermometry":  # It tells of any compiling, for all three.
        logging.getLogger("inbore").addHandler(logging.StreamHandler(sys.stderr))
    folder, simulate = output / job, inbore.simulate
    with redirect_stdout(io.StringIO()) as said, redirect_stderr(io.StringIO()):
        if job == "thermometry":
            print(f"Simulated: ultrasound heats a gel by {_PEAK:g} °C while the field drifts.")
            map_and_write([simulate.hifu(slices=3, peak=_PEAK).series], folder, overwrite)
        elif job == "fatwater":
            print("Simulated: discs of fat, and of fat with water, in an uneven field.")
            separate_and_write(simulate.csi().series, folder, overwrite)
        else:
            print("Simulated: a breast after a biopsy, with a titanium marker beside the cavity.")
            locate_and_write(simulate.biopsy(size=128, slices=8).series, folder, overwrite)
    return said.getvalue()
