"""One treatment as it runs: its scans, and the one `Thermometer` that they all go through."""

from collections import deque
from dataclasses import replace
from enum import Enum, auto
from itertools import pairwise
from statistics import median_low
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inbore.io.assembly.assembler import Assembled
from inbore.io.run.records import is_overtaken, patient_of
from inbore.io.treatment.copies import without_copies
from inbore.io.treatment.members import on_the_clock
from inbore.io.treatment.recordings import are_one_treatment
from inbore.live.board import Picture
from inbore.live.job import Job
from inbore.live.scans import RunningScan
from inbore.series import Series
from inbore.thermometry import Thermometer

_STALE_INTERVALS, _STALE_MARGIN = 2, 0.5
"""A picture is stale after that many frame intervals and that many seconds more."""
_USUAL_INTERVAL = 1.0
"""s, until two frames have shown it."""


class Kinship(Enum):
    """Of a new scan to a record."""

    NEXT = auto()
    """It goes on with the treatment."""
    PAST = auto()
    """It is a copy, came late, or runs beside the present scan."""
    NONE = auto()


class LiveRecord:
    def __init__(self, scan: RunningScan, job: Job) -> None:
        self.scans, self._job = [scan], job
        self.first_number = scan.first_number
        self.frames, self._images_a_frame = 0, 1
        self._thermometer: Thermometer | None = None
        self._body_temperature = self._offset = 0.0
        self._anatomy = np.zeros(0, np.uint8)
        self._times: deque[tuple[float, float, int]] = deque(maxlen=6)
        """Of each recent frame: its time, its arrival, and the frames since the one before."""

    @property
    def scan(self) -> RunningScan:
        return self.scans[-1]

    @property
    def interval(self) -> float:
        """Between frames of late: by the scanner's clock, else by their arrival, s."""
        return self._interval(0)

    def is_running(self, now: float) -> bool:
        """Whether its frames still arrive at their own pace."""
        patience = _STALE_INTERVALS * min(self._interval(0), self._interval(1)) + _STALE_MARGIN
        return bool(self._times) and now - self._times[-1][1] < patience

    def _interval(self, clock: int) -> float:
        steps = [(b[clock] - a[clock]) / b[2] for a, b in pairwise(self._times)]
        return median_low(steps) if steps else _USUAL_INTERVAL

    def kinship(self, scan: RunningScan) -> Kinship:
        members = on_the_clock([each.member for each in (*self.scans, scan)])
        last, own = members[-2:]
        is_timed = last.start is not None and own.start is not None
        is_early = is_timed and (own.start or 0) <= (last.start or 0) + last.duration
        if are_one_treatment(members):
            return Kinship.PAST if is_early or without_copies(members)[1] else Kinship.NEXT
        is_beside = (is_early or not is_timed) and scan.first_number < self.scan.last_number
        is_same_patient = patient_of(scan.example) == patient_of(self.scan.example)
        is_stray = is_overtaken(scan.last_number, self.scan.last_number, self._images_a_frame)
        return Kinship.PAST if is_stray or (is_beside and is_same_patient) else Kinship.NONE

    def go_on_with(self, scan: RunningScan) -> None:
        self.scans.append(scan)
        starts = [member.start for member in on_the_clock([each.member for each in self.scans])]
        known = [start for start in starts if start is not None]
        self._offset = 0.0 if starts[-1] is None else known[-1] - known[0]
        self._times.clear()
        if self._thermometer:
            self._thermometer.new_scan()

    def new_baseline(self) -> None:
        if self._thermometer:
            self._thermometer.new_baseline()

    def map(self, assembled: Assembled) -> Picture:
        frame = assembled.load()
        time = assembled.arrived
        if frame.frame_times is not None:
            time = self.scan.lasted = float(frame.frame_times[0])
            frame = replace(frame, frame_times=np.round(frame.frame_times + self._offset, 6))
        self._times.append((time, assembled.arrived, assembled.skipped + 1))
        self._images_a_frame = len(assembled.images)
        if self._thermometer is None:
            keywords = self._job.keywords(frame)
            self._thermometer = Thermometer(**keywords)
            self._body_temperature = keywords["body_temperature"]
        maps = self._thermometer.update(frame)
        if not self._anatomy.any():
            self._anatomy = _anatomy(frame)
        self.frames += 1
        return Picture(
            assembled,
            maps,
            self._thermometer.dose(),
            self._anatomy,
            frame.affine,
            self._body_temperature,
            self.scan.example.acquisition.description,
            self.first_number,
            self.frames - 1,
            _STALE_INTERVALS * self.interval + _STALE_MARGIN,
        )


def _anatomy(frame: Series) -> NDArray[Any]:
    magnitude = np.linalg.norm(np.nan_to_num(frame.data[:, :, :, 0, 0], posinf=0, neginf=0), axis=3)
    brightest = np.percentile(magnitude, 99.5) or 1
    return np.asarray(255 * np.minimum(magnitude / brightest, 1), np.uint8)
