"""`inbore replay`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from inbore.cli.progress import progress
from inbore.cli.reading import Reading, Stated, read_treatment_for, reads_scans
from inbore.cli.shared import require_live
from inbore.errors import InputError


def _checked(speed: float) -> float:
    if not speed > 0:
        raise InputError(f"The speed is {speed:g}. Give more than 0: 1 is the scanner's pace.")
    return speed


Speed = Annotated[
    float, Option(callback=_checked, help="How many times the scanner's pace. inf does not wait.")
]


# fmt: off
@reads_scans
def replay(
    reading: Reading,
    watch: Annotated[Path | None, Option(
        metavar="DIR", help="Write DICOM into the folder that the monitor watches.")] = None,
    dicom_port: Annotated[int | None, Option(
        metavar="N", min=1, max=65535, help="Send DICOM by C-STORE.")] = None,
    mrd_port: Annotated[int | None, Option(
        metavar="N", min=1, max=65535, help="Send an MRD image stream.")] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="The monitor's.")] = "127.0.0.1",
    speed: Speed = 1.0,
) -> None:
    # fmt: on
    """Play a scan, or the scans of one treatment, into a monitor at the scanner's pace."""
    require_live()
    from inbore.io.dicom.files import discreetly
    from inbore.live.replay.player import Destination, play

    destination = Destination(watch=watch, dicom_port=dicom_port, mrd_port=mrd_port, host=host)
    scans = read_treatment_for(reading, dicom=False)
    is_amended = reading.magnitude or Stated.among(vars(reading)).given()
    frames = sum(scan.frame_count for scan in scans)
    with discreetly(), progress("Playing frames", frames) as advance:
        for frame in play(scans, destination, speed, may_copy=not is_amended):
            advance(frame)
    typer.echo(f"Played {frames} frames.")
