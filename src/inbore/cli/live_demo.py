"""`inbore demo --live`."""

from pathlib import Path

import typer

import inbore
from inbore.cli.monitor import ThermometryJob, announced
from inbore.cli.reading import Stated
from inbore.cli.shared import require_live
from inbore.cli.thermometry_options import ThermometryOptions

_BASELINE_FRAMES = 20


def monitor_an_ablation(output: Path, overwrite: bool, speed: float, opens_page: bool) -> None:
    require_live()
    import webbrowser

    from inbore.io.folder import check_destination
    from inbore.io.inputs import is_run
    from inbore.live.monitor import Settings
    from inbore.live.replay.player import Destination, play
    from inbore.live.store import record_folders
    from inbore.output import THERMOMETRY_FILES

    typer.echo("Simulated: an ablation in a liver that moves with the breath, sent as DICOM.")
    check_destination(output, THERMOMETRY_FILES, overwrite)
    # Another patient each time: the same images again would be duplicates, and show nothing.
    seed = len(record_folders(output)) + is_run(output)
    scan = inbore.simulate.liver(coils=1, baseline_frames=_BASELINE_FRAMES, seed=seed).series
    job = ThermometryJob(Stated(), ThermometryOptions(baseline_frames=_BASELINE_FRAMES))
    with announced(Settings(output=output, overwrite=overwrite, dicom_port=0), job) as (
        monitor,
        is_stopped,
    ):
        if opens_page:
            webbrowser.open(monitor.page)
        for _ in play([scan], Destination(dicom_port=monitor.ports["DICOM"]), speed):
            if is_stopped():
                break
