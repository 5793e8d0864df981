"""Stored images into pictures on the board. One thread calls all of it.

It only ever reads what is on disk, so resuming is the same as receiving everything at once.
"""

import time
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from math import inf
from pathlib import Path

from inbore.errors import InboreError, InputError
from inbore.io.assembly.assembler import Assembled
from inbore.io.assembly.geometry import alike
from inbore.io.assembly.image import Acquisition, Image
from inbore.io.run.folder import StoredFile, file_of, mark_of
from inbore.io.run.records import patient_of
from inbore.io.run.scans import RunDecoder
from inbore.live.board import Board, Picture
from inbore.live.job import Job
from inbore.live.record import Kinship, LiveRecord
from inbore.live.scans import RunningScan, Unsorted
from inbore.live.store import Store
from inbore.live.watch import Watch
from inbore.thermometry.patch import Status

_YOUNG = 10
"""The frames of a scan within which a further slice or echo shows that its layout was mislearnt."""
_MOST_RESTING = 8
_INCOMPLETE = "Some of its images have not come. If they do, the final files will include it."


class Mapper:
    """`wait` is how long a frame waits for an incomplete one before it, s."""

    def __init__(self, store: Store, board: Board, job: Job, wait: float) -> None:
        self._store, self._board, self._job, self._wait = store, board, job, wait
        self.watch = Watch(store, board)
        self.on_new_record: Callable[[], object] = lambda: None
        self.is_stopping = False
        """Another thread may set it, to cut a long backlog short."""
        self._decoder = RunDecoder()
        self._misfits: set[Hashable] = set()
        self._newest = 0
        """The highest number taken."""
        self._clear()

    def resume(self, files: Iterable[StoredFile]) -> None:
        """With files stored earlier, whose pictures must show their true age."""
        delay = time.monotonic() - time.time()
        arrivals = []
        for file in files:
            with suppress(OSError):  # It has moved to an earlier record.
                arrivals.append((file, Path(file.path).stat().st_mtime + delay))
        self.take([(file, min(arrived, time.monotonic())) for file, arrived in arrivals])

    def take(self, arrivals: Iterable[tuple[StoredFile, float]]) -> None:
        for file, arrived in arrivals:
            if self.is_stopping:
                return
            self._newest, self._heard = max(self._newest, file.number), time.monotonic()
            self._was_quiet = False
            try:
                for image in self._decoder.images(file):
                    self._route(image, arrived)
            except InputError as error:
                self._board.notice(str(error))
        self.advance()

    def advance(self, overdue: float | None = None) -> None:
        """Maps all that is due: with an `overdue` of infinity, all that is complete."""
        now = time.monotonic()
        overdue = now - self._wait if overdue is None else overdue
        is_quiet = self._heard < overdue and not self._was_quiet
        self._was_quiet |= is_quiet
        current = self._record.scan if self._record else None
        for found in self._unsorted.sort(current, overdue, is_quiet):
            if isinstance(found, RunningScan):
                self._waiting.append(found)
            elif current:
                for image, arrived in found.items():
                    self._add(current, image, arrived)
        while self._waiting and (overdue == inf or not self._must_wait(self._waiting[0], now)):
            self._begin(self._waiting.pop(0))
            self._release(overdue, False)
        self._release(overdue, is_quiet)
        if self._record and (self._is_mislearnt or self._record.scan.assembler.was_preceded):
            self._start_over(self._record)
        elif is_quiet and not self._record:
            self._preview()
        self._report(now)
        if is_quiet and self._board.view.waiting:
            self._board.notice(self._board.view.waiting)

    def recover(self) -> None:
        """After an unexpected fault: map the record again, or else give up on its scan alone."""
        if record := self._record:
            try:
                self._start_over(record)
            except Exception:
                self._clear()
                self._past |= record.scan.acquisitions
                self._board.notice("The dose on this page starts again with the next scan.")
                raise

    def new_baseline(self) -> None:
        """From the next frame on. It is on disk before it takes effect."""
        if not (self._record and self._last):
            raise InputError("A new baseline can be taken once the scan has two frames.")
        mark = mark_of(self._last.images[0])
        if mark not in (marks := self._store.manifest.baselines):
            self._store.amend(baselines=[*marks, mark])
        self._record.new_baseline()
        self._board.notice(f"A new baseline follows frame {self._record.frames - 1}.")

    def _clear(self) -> None:
        self._unsorted = Unsorted(self._job.overrides)
        self._record: LiveRecord | None = None
        self._resting: list[LiveRecord] = []
        """The same patient's other records, to which a later scan may return."""
        self._waiting: list[RunningScan] = []
        self._last: Assembled | None = None
        self._past: set[Acquisition] = set()
        self._is_mislearnt = self._was_quiet = False
        self._heard = self._released = time.monotonic()
        self._late = self._unusable = self._scan_frames = 0

    def _route(self, image: Image, arrived: float) -> None:
        scans = [self._record.scan, *self._waiting] if self._record else []
        if scan := next((each for each in scans if image.acquisition in each.acquisitions), None):
            self._add(scan, image, arrived)
        elif image.acquisition in self._past:
            self._late += 1
        elif not image.acquisition.is_localiser:
            self._unsorted.add(image, arrived)

    def _add(self, scan: RunningScan, image: Image, arrived: float) -> None:
        scan.acquisitions.add(image.acquisition)
        scan.last_number = max(scan.last_number, file_of(image).number)
        try:
            scan.assembler.take(image, arrived)
        except InputError:
            is_new = image.label not in self._misfits and alike(image.plane, scan.example.plane)
            if is_new and self._scan_frames <= _YOUNG:
                self._misfits.add(image.label)
                self._is_mislearnt = True
            else:
                self._late += 1
                self._board.notice(
                    "Images that fit no slice, echo or coil of the running scan are stored, but "
                    "not shown. After moving the slices, start a new scan."
                )

    def _must_wait(self, scan: RunningScan, now: float) -> bool:
        """A late export must not take the page from a scan that is still running."""
        record = self._record
        if not (record and record.is_running(now) and record.kinship(scan) is Kinship.NONE):
            return False
        self._board.notice("Images of another treatment have come. They wait for this scan to end.")
        return True

    def _begin(self, scan: RunningScan) -> None:
        self._release(inf, True)
        record = self._record
        kinship = record.kinship(scan) if record else Kinship.NONE
        resumed = None
        if record and kinship is not Kinship.NEXT:
            resumed = next((r for r in self._resting if r.kinship(scan) is Kinship.NEXT), None)
            if resumed and kinship is Kinship.PAST and resumed.first_number > record.first_number:
                resumed = None
        if kinship is Kinship.PAST and not resumed:
            self._past |= scan.acquisitions
            self._late += len(scan.assembler.sample)
            self._board.notice(
                "A scan does not follow the running one: it is a copy, came late, or runs "
                "beside it. It is stored for the final files, but not shown."
            )
            return
        if record:
            self._past |= record.scan.acquisitions
            self._late += record.scan.assembler.late
            self._unsorted.forget(record.scan.first_number)
        self._scan_frames, self._last = 0, None
        grid = " × ".join(map(str, scan.member.opened.header.grid_shape))
        self._board.notice(f"Mapping series {scan.example.acquisition.number}, of {grid} voxels.")
        if record and kinship is Kinship.NEXT:
            record.go_on_with(scan)
            return
        self._record, self._late, self._unusable = resumed or LiveRecord(scan, self._job), 0, 0
        self._board.update(picture=None, last_unusable=None, watch=self.watch.clear())
        if resumed:
            self._resting.remove(resumed)
            resumed.go_on_with(scan)
            self._board.notice("This scan goes on with an earlier treatment, and keeps its dose.")
        elif record:
            self._board.notice("This scan is not of the same treatment, so a new record begins.")
        if record and patient_of(record.scan.example) == patient_of(scan.example):
            self._resting = [*self._resting, record][-_MOST_RESTING:]
        elif record:
            self._resting = []
            self.on_new_record()

    def _release(self, overdue: float, is_quiet: bool) -> None:
        if not self._record:
            return
        try:
            for frame in self._record.scan.assembler.release(overdue, is_quiet):
                if self.is_stopping:
                    return
                self._map(self._record, frame)
        except InputError as error:
            self._give_up(1, str(error), trouble=str(error))

    def _map(self, record: LiveRecord, frame: Assembled) -> None:
        if frame.skipped and self._scan_frames:
            self._give_up(frame.skipped, _INCOMPLETE)
        elif frame.skipped:
            self._board.notice(
                "The scan's first frames are absent, so a later one is its baseline. If the "
                "tissue was already warm, the maps read low."
            )
        self._last, self._released = frame, time.monotonic()
        self._scan_frames += 1
        try:
            picture = record.map(frame)
        except InboreError as error:
            self._give_up(1, str(error), trouble=str(error))
            self._board.notice(str(error))
            return
        if (marks := self._store.manifest.baselines) and any(
            mark_of(image) in marks for image in frame.images
        ):
            record.new_baseline()
        self._show(picture)

    def _show(self, picture: Picture) -> None:
        trouble = ""
        if picture.maps.status is Status.UNUSABLE:
            trouble = str(next(iter(picture.maps.problems.values()), "It has no signal."))
            self._give_up(1, trouble)
        self._board.update(picture=picture, trouble=trouble, watch=self.watch.add(picture))

    def _give_up(self, frames: int, why: str, **changes: str) -> None:
        self._unusable += frames
        last = time.monotonic(), why
        self._board.update(unusable=self._unusable, last_unusable=last, **changes)

    def _start_over(self, record: LiveRecord) -> None:
        """The baseline or the layout was not what the stored images now show."""
        first = min(each.first_number for each in (record, *self._resting))
        self._clear()
        numbers = range(first, self._newest + 1)
        self.resume(file for file in self._store.files() if file.number in numbers)

    def _preview(self) -> None:
        """A first frame that no second has followed. It settles nothing."""
        if scan := self._unsorted.lone_frame():
            try:
                for frame in scan.assembler.release(inf, True):
                    self._board.update(picture=LiveRecord(scan, self._job).map(frame))
            except InboreError as error:
                self._board.update(trouble=str(error))

    def _report(self, now: float) -> None:
        record, unsorted = self._record, self._unsorted
        newest = max(unsorted.images.values(), default=-inf)
        is_news = not record or newest > self._released
        late = self._late + (record.scan.assembler.late if record else 0)
        self._board.update(waiting=unsorted.why * is_news, omitted=late, unusable=self._unusable)
        if record and not self._board.view.trouble:
            since = max(record.scan.assembler.waiting_since, self._released)
            if now - since > self._wait + record.interval:
                self._board.update(trouble=_INCOMPLETE)
