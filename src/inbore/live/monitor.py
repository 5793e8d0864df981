"""Starts the parts of a monitor, and stops them in the opposite order."""

import gc
import logging
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

from inbore.errors import InputError, OutputError
from inbore.io.dicom.files import discreetly
from inbore.io.folder import explained
from inbore.live.access import Access
from inbore.live.archive import archive, finish_moves
from inbore.live.board import Board
from inbore.live.intake import Intake
from inbore.live.job import Job
from inbore.live.mapper import Mapper
from inbore.live.publishers.igtl import serving_igtl
from inbore.live.publishers.page import serving_page
from inbore.live.sources.dicom import receiving_dicom
from inbore.live.sources.folder import check_watchable, watching
from inbore.live.sources.mrd import receiving_mrd
from inbore.live.store import Store
from inbore.live.warm_up import warm_up
from inbore.live.worker import Worker
from inbore.thermometry.options import Options

_log = logging.getLogger("inbore")
_SWITCH_INTERVAL = 0.0005
"""s. At Python's 5 ms, a frame would wait that long at each hand-over between threads."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`inbore monitor --help` describes each. A port of 0 is a free one, and None is none."""

    output: Path
    overwrite: bool = False
    watch: Path | None = None
    dicom_port: int | None = None
    mrd_port: int | None = None
    igtl_port: int | None = None
    page_port: int | None = 0
    host: str = "127.0.0.1"
    allow: Sequence[str] = ()
    frame_wait: float = 1.0


@dataclass
class Monitor:
    """While it runs."""

    intake: Intake
    worker: Worker
    access: Access
    resumed: int
    """The stored files that it began with."""
    page: str = ""
    ports: dict[str, int] = field(default_factory=dict)

    @property
    def idle(self) -> float:
        """Since the last image, s; 0 before the first that this process receives."""
        heard = self.intake.last_heard
        return 0.0 if heard is None else time.monotonic() - heard


@contextmanager
def monitoring(settings: Settings, job: Job) -> Iterator[Monitor]:
    """On leaving it without an error, the results are written from the stored images."""
    ports = settings.dicom_port, settings.mrd_port, settings.igtl_port
    if settings.watch is None and ports[:2] == (None, None):
        raise InputError("Name an input: --watch DIR, --dicom-port N or --mrd-port N.")
    access = Access(settings.host, settings.allow, any(port is not None for port in ports))
    if settings.watch:
        check_watchable(settings.watch, settings.output)
    keywords = job.keywords(None)
    Options.of(**keywords)
    job.overrides.check()
    with discreetly(), closing(Store(settings.output, settings.overwrite)) as store:
        _check_options(store, job, settings.overwrite)
        with explained(store.folder):
            finish_moves(store)
        warm_up(keywords)
        with _responsive(), ThreadPoolExecutor(1, "inbore archive") as archivist, ExitStack() as on:
            board, stored = Board(), store.files()
            mapper = Mapper(store, board, job, settings.frame_wait)
            mapper.on_new_record = lambda: archivist.submit(archive, store, job).add_done_callback(
                _report_failure
            )
            worker = Worker(mapper, board, stored)
            monitor = Monitor(Intake(store, board, worker.forward), worker, access, len(stored))
            _note_options(store, job)
            _open(monitor, settings, on)
            # Last in, so first out: the other parts may be waiting for it.
            on.enter_context(worker)
            yield monitor
        _finish(store, job)


def _open(monitor: Monitor, settings: Settings, on: ExitStack) -> None:
    intake, worker, access, ports = monitor.intake, monitor.worker, monitor.access, monitor.ports
    if (port := settings.page_port) is not None:
        monitor.page = on.enter_context(serving_page(intake.board, worker, access, port))
    if settings.igtl_port is not None:
        ports["OpenIGTLink"] = on.enter_context(
            serving_igtl(intake.board, access, settings.igtl_port)
        )
    if settings.dicom_port is not None:
        ports["DICOM"] = on.enter_context(receiving_dicom(intake, access, settings.dicom_port))
    if settings.mrd_port is not None:
        ports["MRD"] = on.enter_context(receiving_mrd(intake, worker, access, settings.mrd_port))
    if settings.watch:
        on.enter_context(watching(intake, settings.watch))


def _check_options(store: Store, job: Job, overwrite: bool) -> None:
    """A restart that forgets an option must not quietly map the same patient another way."""
    earlier, given = store.manifest.options_at(inf), job.given()
    has_results = store.manifest.finished and (store.folder / "summary.json").exists()
    names = earlier.keys() | (given.keys() if has_results else set())
    changed = sorted(name for name in names if earlier.get(name) != given.get(name))
    if changed and store.last_number and not overwrite:
        flags = ", ".join(
            f"{name.replace('_', '-')} was {earlier.get(name, 'not given')}" for name in changed
        )
        raise OutputError(
            f"The run in {store.folder} was made with other options: {flags}. Give the same to "
            "resume it, add --overwrite to go on with these, or choose another folder."
        )


def _note_options(store: Store, job: Job) -> None:
    if store.manifest.options_at(inf) != job.given():
        session = {"after": store.last_number, "options": job.given()}
        store.amend(sessions=[*store.manifest.sessions, session])


@contextmanager
def _responsive() -> Iterator[None]:
    """A full collection of all that has been imported would take several frames' time."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL)
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        sys.setswitchinterval(interval)


def _report_failure(outcome: Future[None]) -> None:
    if error := outcome.exception():
        _log.warning("The earlier record could not be moved yet. %s", error)


def _finish(store: Store, job: Job) -> None:
    if not store.files():
        _log.warning("No MR image was received, so there are no results.")
        return
    archive(store, job)
    # First, so that whatever results lie in the folder are known to be this record's.
    store.amend(finished=max(store.manifest.finished, 1))
    job.write(store.folder, is_quiet=False)
    store.amend(finished=store.last_number)
