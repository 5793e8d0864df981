"""The monitor's present state. Viewers take the latest, so a slow one holds nothing up."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from threading import Condition
from typing import Any

from numpy.typing import NDArray

from inbore.arrays import Reals
from inbore.io.assembly.assembler import Assembled
from inbore.io.text import printable
from inbore.thermometry.dose import Dose
from inbore.thermometry.frame_maps import FrameMaps

_log = logging.getLogger("inbore")
_MOST_NOTICES = 20
_REPEAT_AFTER = 60.0
"""s, before the terminal is told the same again."""


@dataclass(frozen=True)
class Picture:
    """One mapped frame."""

    frame: Assembled
    maps: FrameMaps
    dose: Dose | None
    anatomy: NDArray[Any]
    """(x, y, z) uint8, of the first frame, on which the maps lie."""
    affine: Reals | None
    body_temperature: float
    description: str
    record: int
    """The number of the record's first stored file."""
    index: int
    """In the record, from 0."""
    stale_after: float
    """The age from which it is no longer live, s."""


@dataclass(frozen=True)
class View:
    """Times are `time.monotonic`'s."""

    version: int = 0
    picture: Picture | None = None
    trouble: str = ""
    """Why the newest frame has no map."""
    waiting: str = ""
    """Why the newest images are in no time series."""
    is_behind: bool = False
    """Whether stored images wait to be mapped."""
    unusable: int = 0
    """Of the record's frames."""
    last_unusable: tuple[float, str] | None = None
    omitted: int = 0
    """Images that came too late for the dose on show."""
    storage_fault: str = ""
    watch: Mapping[str, Any] = field(default_factory=dict)
    """The points, curves and alarms, as JSON."""
    notices: Mapping[str, float] = field(default_factory=dict)


class Board:
    def __init__(self) -> None:
        self.view = View()
        self.listeners: set[Callable[[Picture], None]] = set()
        """They are given every picture, and must not block."""
        self._changed = Condition()

    def update(self, **changes: Any) -> None:
        with self._changed:
            if any(_differs(getattr(self.view, name), new) for name, new in changes.items()):
                self.view = replace(self.view, version=self.view.version + 1, **changes)
                self._changed.notify_all()
        if picture := changes.get("picture"):
            for listener in list(self.listeners):
                listener(picture)

    def notice(self, text: str) -> None:
        """For the page and the terminal."""
        with self._changed:
            now, notices = time.monotonic(), dict(self.view.notices)
            if text in notices and now - notices.pop(text) < _REPEAT_AFTER:
                return
            self.update(notices=dict([*notices.items(), (text, now)][-_MOST_NOTICES:]))
        _log.warning("%s", printable(text))

    def after(self, version: int, timeout: float) -> View:
        """The view, as soon as it is another than that version."""
        with self._changed:
            self._changed.wait_for(lambda: self.view.version != version, timeout)
            return self.view


def _differs(old: object, new: object) -> bool:
    return old != new if isinstance(new, str | int) else old is not new
