"""A treatment's scans on one clock, and the pace at which their frames are due."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from inbore.arrays import Reals
from inbore.errors import MissingParameterError
from inbore.io.dicom.export.exposures import NOON
from inbore.io.dicom.writing import unique_id
from inbore.io.loading import StreamedScan
from inbore.series import Recording, Series

LONGEST_PAUSE = 3.0
"""Between two scans, s."""


@dataclass(frozen=True)
class Take:
    """One scan to be played."""

    recording: Recording
    header: Series
    times: Reals
    """From its first frame, s."""
    start: float
    """The time of day that its first frame is given, s."""
    pause: float
    """Before it, s."""
    number: int
    study: str


def takes_of(recordings: Sequence[Recording]) -> list[Take]:
    takes: list[Take] = []
    study, end = unique_id(recordings[0].frame(0).data, recordings[0].frame(-1).data), -np.inf
    for recording in recordings:
        header = recording.header if isinstance(recording, StreamedScan) else recording
        assert isinstance(header, Series)
        if header.frame_times is None and header.frame_count > 1:
            raise MissingParameterError(
                "The scan has no frame times, so its pace is unknown. Give --frame-interval."
            )
        times = np.zeros(1) if header.frame_times is None else header.frame_times
        # A scan that no clock places has times of its own.
        start = float(times[0]) if times[0] > end else end + LONGEST_PAUSE
        pause = min(start - end, LONGEST_PAUSE) if takes else 0.0
        times = times - times[0]
        takes.append(Take(recording, header, times, NOON + start, pause, 5 + 2 * len(takes), study))
        end = start + float(times[-1])
    return takes


def paced[Frame](take: Take, frames: Iterable[Frame], speed: float) -> Iterator[Frame]:
    """Each frame when it is due. It is made beforehand."""
    start = None
    for due, frame in zip(take.times, frames, strict=True):
        start = time.monotonic() + take.pause / speed if start is None else start
        time.sleep(max(0.0, start + due / speed - time.monotonic()))
        yield frame
