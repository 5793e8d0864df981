"""A folder into which the scanner exports DICOM. Its files are only ever read."""

import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from math import inf
from pathlib import Path
from stat import S_ISREG
from threading import Event, Thread

from watchfiles import watch

from inbore.errors import InputError, OutputError
from inbore.io.dicom.parsing import PREAMBLE, is_dicom
from inbore.io.inputs import LITTER, is_run
from inbore.io.run.folder import ASIDE, IMAGES, RECORDS
from inbore.live import limits
from inbore.live.intake import Intake

_STEP_MS, _IDLE_MS = 2, 50
_SWEEP = 0.25
"""A share reports no changes made from elsewhere, so the folders are also looked over, s apart."""
_REST, _REST_WHILE_TOLD = 20, 500
"""Or so many times as long as that took: longer while changes are reported, lest a frame wait."""
_COARSEST_CLOCK = 2.0
"""Of a file system, s. Within it, a further change may leave a folder's time the same."""
_SETTLE = 1.0
"""How long a doubtful file must stay unchanged, s."""
_LAST_LOOK = 5.0
"""How long a monitor that is stopping may go on taking files, s."""
_BLANKER = 0.01
"""Of a file, beyond the usual zeros at its end."""
_REMEMBERED = 256
"""The last files, which show what is usual."""

Stamp = tuple[int, int]
"""A file's time of change, ns, and its size."""


@dataclass
class _Listed:
    """A folder, which is listed again only while it may have changed."""

    changed: int
    since: float
    subfolders: list[str]
    is_final: bool = False


@contextmanager
def watching(intake: Intake, folder: Path) -> Iterator[None]:
    stopping = Event()
    watcher = _Watcher(intake, folder.resolve(), stopping)
    thread = Thread(target=watcher.run, name="inbore watcher", daemon=True)
    thread.start()
    try:
        yield
    finally:
        watcher.deadline = time.monotonic() + _LAST_LOOK
        stopping.set()
        thread.join()


def check_watchable(folder: Path, output: Path) -> None:
    folder, output = folder.resolve(), output.resolve()
    if folder == output or any(folder.is_relative_to(output / n) for n in (IMAGES, ASIDE, RECORDS)):
        raise InputError("--watch names the monitor's own folder. Choose another output folder.")
    if not folder.is_dir():
        raise InputError(f"--watch names no folder: {folder}. Create it, or check the path.")


class _Watcher:
    def __init__(self, intake: Intake, top: Path, stopping: Event) -> None:
        self._intake, self._top, self._stopping = intake, str(top), stopping
        output = intake.store.folder.resolve()
        self._own = f"{output}{os.sep}" if output.is_relative_to(top) else None
        self._done: dict[str, int] = {}
        """The hash of each file's stamp."""
        self._doubtful: dict[str, tuple[Stamp, float]] = {}
        """Since when each has been as it is."""
        self._folders: dict[str, _Listed] = {}
        self._passed_over: set[str] = set()
        """They may yet be completed, which does not change their folder."""
        self._blanks = deque([0.0], maxlen=_REMEMBERED)
        self._sweep_took = 0.0
        self._swept = self._told = -inf
        self.deadline = inf

    def run(self) -> None:
        self._sweep(were_there=True)
        while not self._stopping.is_set():
            try:
                for changes in watch(
                    self._top,
                    watch_filter=None,
                    debounce=4 * _STEP_MS,
                    step=_STEP_MS,
                    stop_event=self._stopping,
                    rust_timeout=_IDLE_MS,
                    yield_on_timeout=True,
                    ignore_permission_denied=True,
                ):
                    self._attend({path for _, path in changes})
            except OSError, RuntimeError:  # The sweeps go on.
                self._stopping.wait(_SWEEP)
                self._attend(set())
        # What came just before the end counts too.
        self._sweep()
        if self._doubtful:
            time.sleep(_SETTLE)
            self._attend(set())

    def _attend(self, changed: set[str]) -> None:
        now = time.monotonic()
        settled = {path for path, (_, since) in self._doubtful.items() if now - since >= _SETTLE}
        self._look_at(self._stamps(changed | settled))
        reported = [path for path in changed if self._is_foreign(path)]
        self._told = now if reported else self._told
        rest = _REST_WHILE_TOLD if now - self._told < _SETTLE else _REST
        # Files may be in a new folder before it is watched.
        if now - self._swept >= max(_SWEEP, rest * self._sweep_took) or any(
            path not in self._folders and Path(path).is_dir() for path in reported
        ):
            self._sweep()

    def _sweep(self, were_there: bool = False) -> None:
        start, paths, folders = time.monotonic(), set(self._passed_over), [self._top]
        earlier, self._folders = self._folders, {}
        while folders:
            folder = folders.pop()
            try:
                changed = Path(folder).stat().st_mtime_ns
                listed = earlier.get(folder)
                if listed is None or listed.changed != changed:
                    listed = _Listed(changed, start, [])
                if not listed.is_final:
                    with os.scandir(folder) as listing:
                        entries = [entry for entry in listing if self._is_foreign(entry.path)]
                    inner = (e.path for e in entries if e.is_dir(follow_symlinks=False))
                    listed.subfolders = [path for path in inner if not is_run(path)]
                    listed.is_final = start - listed.since > _COARSEST_CLOCK
                    paths |= {entry.path for entry in entries if entry.path not in self._done}
                self._folders[folder] = listed
                folders += listed.subfolders
            except OSError as error:
                if folder == self._top:
                    self._intake.board.notice(f"Cannot list the watched folder: {error.strerror}.")
        stamps = self._stamps(paths)
        self._swept = time.monotonic()
        self._sweep_took = (self._swept - start) * (not were_there)
        self._look_at(stamps, were_there)

    def _is_foreign(self, path: str) -> bool:
        is_own = self._own and f"{path}{os.sep}".startswith(self._own)
        return not (is_own or path.rpartition(os.sep)[2].startswith(LITTER))

    def _stamps(self, paths: set[str]) -> dict[str, Stamp]:
        """Those that are no files any more are forgotten."""
        stamps: dict[str, Stamp] = {}
        for path in filter(self._is_foreign, paths):
            with suppress(OSError):
                if S_ISREG((status := Path(path).stat()).st_mode):
                    stamps[path] = status.st_mtime_ns, status.st_size
            if path not in stamps:
                self._done.pop(path, None)
                self._doubtful.pop(path, None)
                self._passed_over.discard(path)
        return stamps

    def _look_at(self, stamps: dict[str, Stamp], were_there: bool = False) -> None:
        now, wall = time.monotonic(), time.time()
        for path in sorted(stamps, key=lambda path: (stamps[path][0], path)):
            if self._done.get(path) != hash(stamps[path]) and time.monotonic() < self.deadline:
                age = max(0.0, wall - stamps[path][0] / 1e9) * were_there
                self._offer(path, stamps[path], now, now - age)

    def _offer(self, path: str, stamp: Stamp, now: float, arrived: float) -> None:
        """`now` is when it had that stamp."""
        earlier, since = self._doubtful.pop(path, (stamp, arrived))
        since = since if earlier == stamp else arrived
        is_settled = now - since >= _SETTLE
        self._passed_over.add(path)
        try:
            is_done = self._take(path, stamp[1], since, is_settled)
        except InputError as error:
            if is_done := is_settled:
                self._intake.board.notice(f"Passed over a watched file until it changes. {error}")
        except (OSError, OutputError) as error:  # It may be locked, or our disk full, for a time.
            if is_settled and isinstance(error, OSError):
                self._intake.board.notice(f"Cannot read a watched file: {error.strerror}.")
            is_done, since = False, now
        if is_done:
            self._done[path] = hash(stamp)
        else:
            self._doubtful[path] = stamp, since

    def _take(self, path: str, size: int, arrived: float, is_settled: bool) -> bool:
        """False if it may be half written."""
        with Path(path).open("rb") as stream:
            if not is_dicom(content := stream.read(PREAMBLE)):
                return is_settled
            if size > limits.MESSAGE_BYTES:
                raise InputError(f"It is over {limits.MESSAGE_BYTES:,} bytes.")
            content += stream.read(limits.MESSAGE_BYTES)
        # A file may be given its full size before its pixels are written.
        blank = 1 - len(content.rstrip(b"\0")) / len(content)
        if blank > max(self._blanks) + _BLANKER and not is_settled:
            return False
        is_image = self._intake.dicom(content, arrived)
        if is_image:
            self._blanks.append(blank)
            self._passed_over.discard(path)
        return is_image or is_settled
