"""`inbore monitor`."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import inbore
from inbore.cli.groups import with_groups
from inbore.cli.reading import Reading, Stated, read_treatment_for
from inbore.cli.shared import Dicom, Output, require_live
from inbore.cli.thermometry import map_and_write
from inbore.cli.thermometry_options import ThermometryOptions
from inbore.errors import InputError

if TYPE_CHECKING:
    from inbore.io.overrides import Overrides
    from inbore.live.monitor import Monitor, Settings

_POLL = 0.05
"""s."""
_DELIBERATE = 1.0
"""s. A launcher may pass one Ctrl-C on as two."""
_STOPS = "SIGINT", "SIGTERM", "SIGBREAK", "SIGHUP"


@dataclass(frozen=True)
class ThermometryJob:
    """`inbore thermometry`, as a monitor needs it."""

    stated: Stated
    options: ThermometryOptions
    dicom: bool = False

    @property
    def overrides(self) -> Overrides:
        from inbore.io.overrides import Overrides

        return Overrides(**self.stated.keywords())

    def given(self) -> dict[str, Any]:
        return self.stated.given() | self.options.given()

    def with_given(self, given: dict[str, Any]) -> ThermometryJob:
        return ThermometryJob(Stated.among(given), ThermometryOptions.among(given), self.dicom)

    def keywords(self, first: inbore.Series | None) -> dict[str, Any]:
        return self.options.keywords(first)

    def write(self, run: Path, is_quiet: bool) -> None:
        from inbore.live.durable import private_folder

        reading = Reading(inputs=[run], **vars(self.stated))
        scans = read_treatment_for(reading, self.dicom)
        keywords = self.keywords(scans[0].frame(0))
        if self.dicom:  # The maps name the patient, as the images do.
            private_folder(run / "dicom")
        if is_quiet:
            heat = inbore.thermometry.estimate(scans, keep_maps=run, **keywords)
            inbore.write(heat, run, overwrite=True, dicom=self.dicom)
        else:
            map_and_write(scans, run, True, self.dicom, **keywords)


def _port(text: str) -> Any:
    return Option(metavar="N", min=0, max=65535, help=text)


# fmt: off
@with_groups
def monitor(
    output: Output,
    watch: Annotated[Path | None, Option(
        metavar="DIR", help="Take DICOM from the folder that the scanner exports to.")] = None,
    dicom_port: Annotated[int | None, _port("Take DICOM by C-STORE. 0 is a free port.")] = None,
    mrd_port: Annotated[int | None, _port("Take an MRD image stream, and return maps.")] = None,
    igtl_port: Annotated[int | None, _port("Serve 3D Slicer, whose usual port is 18944.")] = None,
    page_port: Annotated[int, _port("The page's port. 0 is a free one.")] = 0,
    host: Annotated[str, Option(
        metavar="ADDRESS", help="Listen here. Any but loopback needs --allow.")] = "127.0.0.1",
    allow: Annotated[list[str] | None, Option(
        metavar="[AE@]ADDRESS[/BITS]", help="A sender or OpenIGTLink viewer. May be repeated."
    )] = None,
    stop_after_idle: Annotated[float | None, Option(
        metavar="SECONDS",
        help="Stop this long after the last image, once there has been one. [default: Ctrl-C]"
    )] = None,
    frame_wait: Annotated[float, Option(
        metavar="SECONDS", help="How long an incomplete frame may hold up the next.")] = 1.0,
    overwrite: Annotated[bool, Option(
        "--overwrite", help="Go on with changed options, or replace another command's result."
    )] = False,
    dicom: Dicom = False,
    *,
    stated: Stated,
    options: ThermometryOptions,
) -> None:
    # fmt: on
    """Map temperature and dose as the scanner runs, in a browser. On exit, write the results.

    The same command on the same folder resumes.
    """
    require_live()
    from inbore.live.monitor import Settings

    for option, seconds in (("--stop-after-idle", stop_after_idle), ("--frame-wait", frame_wait)):
        if seconds is not None and not 0 < seconds < float("inf"):
            raise InputError(f"{option} is {seconds:g}. Give a positive number of seconds.")
    if dicom and mrd_port is not None:
        raise InputError("--dicom needs a scan that came as DICOM. Leave out it or --mrd-port.")
    settings = Settings(
        output=output,
        overwrite=overwrite,
        watch=watch,
        dicom_port=dicom_port,
        mrd_port=mrd_port,
        igtl_port=igtl_port,
        page_port=page_port,
        host=host,
        allow=allow or (),
        frame_wait=frame_wait,
    )
    with announced(settings, ThermometryJob(stated, options, dicom)) as (running, is_stopped):
        while not is_stopped() and running.idle < (stop_after_idle or float("inf")):
            time.sleep(_POLL)


@contextmanager
def announced(
    settings: Settings, job: ThermometryJob
) -> Iterator[tuple[Monitor, Callable[[], bool]]]:
    """A running monitor, and a function that tells whether the user has asked it to stop."""
    from inbore.live.monitor import monitoring

    with ExitStack() as throughout, monitoring(settings, job) as running:
        is_stopped = throughout.enter_context(_stop_signals())
        if running.resumed:
            typer.echo(f"Resuming from {running.resumed} stored images.")
        if settings.watch:
            typer.echo(f"Watching: {settings.watch}")
        for name, port in running.ports.items():
            typer.echo(f"{name}: {running.access.where(port)}")
        typer.echo(f"Page: {running.page}")
        typer.echo("Ready. Ctrl-C stops the monitor and writes the results.")
        yield running, is_stopped
        with suppress(OSError):  # The terminal may have been closed.
            typer.echo("Stopping. If this is cut short, the same command will finish it.")


@contextmanager
def _stop_signals() -> Iterator[Callable[[], bool]]:
    """Only a deliberate second Ctrl-C cuts the writing of the results short."""
    caught: list[float] = []

    def catch(number: int, _: object) -> None:
        caught.append(time.monotonic())
        if number == signal.SIGINT and caught[-1] - caught[0] > _DELIBERATE:
            raise KeyboardInterrupt

    numbers = [getattr(signal, name) for name in _STOPS if hasattr(signal, name)]
    earlier = {
        number: signal.signal(number, catch)
        for number in numbers
        # Under nohup the hang-up stays ignored.
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield lambda: bool(caught)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
