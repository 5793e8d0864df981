"""Whose a scan is and when it began: what tells whether two scans are of one treatment."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache

import numpy as np

DAY = 86_400.0
LONGEST_PAUSE = 4 * 3600.0
"""s. After a longer one, a scan on the next day is no part of a treatment that passed midnight."""
IDENTITY = {
    "PatientID": "patient",
    "PatientName": "patient",
    "sub": "patient",
    "StudyInstanceUID": "study",
    "ses": "study",
    "FrameOfReferenceUID": "frame of reference",
}
"""What each keyword or BIDS entity identifies."""
_TIME = re.compile(r"(\d\d):?(\d\d):?(\d\d?(?:\.\d+)?)")
_DATE = re.compile(r"(\d{4})[-.]?(\d\d)[-.]?(\d\d)")

Stamp = tuple[int | None, float | None]
"""A date's ordinal and a time of day in s, either of which may be unknown."""


@dataclass(frozen=True)
class Occasion:
    identity: Mapping[str, str] = field(default_factory=dict, repr=False)
    """By the keys of `IDENTITY`. It is compared, and never shown."""
    day: int | None = None
    start: float | None = None
    """The first frame's time of day, s."""

    @classmethod
    def of(cls, identity: Mapping[str, object], stamps: Iterable[Stamp]) -> Occasion:
        """`stamps` are those of the first frame's images."""
        stamps = list(stamps)
        timed = [(day, time) for day, time in stamps if time is not None]
        first = min(timed, key=lambda stamp: since(timed[0][1], stamp[1])) if timed else stamps[0]
        return cls({key: str(identity[key]) for key in IDENTITY if identity.get(key)}, *first)


def time_of_day(text: str) -> float | None:
    """In s, from HHMMSS.FFF, with or without colons."""
    match = _TIME.match(text)
    return int(match[1]) * 3600 + int(match[2]) * 60 + float(match[3]) if match else None


@lru_cache(maxsize=16)
def day_number(text: str) -> int | None:
    """From YYYYMMDD, with or without dashes or dots."""
    try:
        return date(*map(int, match.groups())).toordinal() if (match := _DATE.match(text)) else None
    except ValueError:
        return None


def since(start: float, time: float) -> float:
    """Across midnight. Dates are no help: they are often blanked or held fixed."""
    return round((time - start + DAY / 2) % DAY - DAY / 2, 6)


def on_one_clock(occasions: Sequence[Occasion]) -> list[float | None]:
    """Each start in s from some midnight, or None where no clock places it."""
    times = sorted({each.start for each in occasions if each.start is not None})
    if not any(times):  # An anonymiser's zeros are no clock.
        return [None] * len(occasions)
    days = {each.day: each.start for each in occasions if each.day and each.start is not None}
    if len(days) > 1:
        first = min(days)
        # One with no date is taken to be near the first that has one.
        return [
            None
            if each.start is None
            else each.start + (each.day - first) * DAY
            if each.day
            else days[first] + since(days[first], each.start)
            for each in occasions
        ]
    # The date may be held fixed, so only a short step round the clock shows that midnight passed.
    gaps = np.diff(times, prepend=times[-1] - DAY)
    beginning = times[int(gaps.argmax())] if gaps[0] <= LONGEST_PAUSE else times[0]
    return [
        None if each.start is None else each.start + DAY * (each.start < beginning)
        for each in occasions
    ]
