"""The points that the user watches, the curves, and the alarms that await acknowledgement."""

import logging
from collections import defaultdict, deque
from math import isnan
from string import ascii_uppercase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inbore.errors import InputError
from inbore.io.run.folder import file_of
from inbore.live import limits
from inbore.live.alarms import Point, alarms_in
from inbore.live.board import Board, Picture
from inbore.live.store import Store

_log = logging.getLogger("inbore")
_LIMITS = 0, 150
"""°C."""
_TIME, _HOT_SPOT = "time", "hot spot"


class Watch:
    """An alarm stays until it has both ended and been acknowledged."""

    def __init__(self, store: Store, board: Board) -> None:
        self._store, self._board = store, board
        self._picture: Picture | None = None
        self._recent: deque[NDArray[np.float16]] = deque()
        self._curves: dict[str, deque[float | None]] = defaultdict(
            lambda: deque(maxlen=limits.CURVE_FRAMES)
        )
        self._alarms: dict[str, dict[str, Any]] = {}

    def clear(self) -> dict[str, Any]:
        """For a new record."""
        self._picture, self._alarms = None, {}
        self._recent.clear()
        self._curves.clear()
        return self._state()

    def add(self, picture: Picture) -> dict[str, Any]:
        self._picture, maps = picture, picture.maps
        self._recent.append(maps.temperature_change.astype(np.float16))
        kept = min(limits.CURVE_FRAMES, limits.RECENT_MAP_BYTES // self._recent[0].nbytes)
        if len(self._recent) > max(kept, 1):
            self._recent.popleft()
        self._curves[_TIME].append(picture.index if maps.time is None else round(maps.time, 3))
        self._curves[_HOT_SPOT].append(self._celsius(maps.peak.change))
        for point in self._points():
            change = maps.temperature_change[tuple(point["voxel"])]
            self._curves[point["name"]].append(self._celsius(change))
        self._judge()
        return self._state()

    def add_point(self, voxel: object, limit: object) -> None:
        picture, points = self._picture, self._points()
        if picture is None:
            raise InputError("A point can be set once the scan has two frames.")
        if not _is_within(voxel, picture.anatomy.shape):
            raise InputError(f"A point is three indices within {picture.anatomy.shape}.")
        if len(points) >= limits.POINTS:
            raise InputError(f"At most {limits.POINTS} points can be watched. Remove one.")
        name = min(set(ascii_uppercase) - {point["name"] for point in points})
        after = max(file_of(image).number for image in picture.frame.images)
        point: dict[str, Any] = {
            "name": name,
            "voxel": voxel,
            "limit": _checked(limit),
            "after": after,
        }
        self._save([*points, point | {"record": picture.record}])
        self._curves[name].extend(self._celsius(m[tuple(point["voxel"])]) for m in self._recent)
        self._publish()

    def set_limit(self, name: object, limit: object) -> None:
        changed = {**self._point(name), "limit": _checked(limit)}
        self._save([changed if p["name"] == name else p for p in self._points()])
        self._publish()

    def remove_point(self, name: object) -> None:
        gone = self._point(name)
        self._save([point for point in self._points() if point is not gone])
        self._curves.pop(gone["name"], None)
        self._publish()

    def acknowledge(self) -> None:
        self._alarms = {
            key: alarm | {"acknowledged": True}
            for key, alarm in self._alarms.items()
            if alarm["active"]
        }
        self._publish()

    def _save(self, points: list[Point]) -> None:
        """Beside those of the last few other records, to which a later scan may return."""
        own = self._points()
        others = [point for point in self._store.manifest.points if point not in own]
        self._store.amend(points=[*others[-8 * limits.POINTS :], *points])

    def _points(self) -> list[Point]:
        """Those of the record on show."""
        if (picture := self._picture) is None:
            return []
        return [
            point
            for point in self._store.manifest.points
            if point["record"] == picture.record
            and _is_within(point["voxel"], picture.anatomy.shape)
        ]

    def _point(self, name: object) -> Point:
        for point in self._points():
            if point["name"] == name:
                return point
        raise InputError("There is no such point. It may have been removed.")

    def _celsius(self, change: Any) -> float | None:
        assert self._picture is not None
        return None if isnan(change) else round(self._picture.body_temperature + float(change), 2)

    def _judge(self) -> None:
        if self._picture is None:
            return
        number = max(file_of(image).number for image in self._picture.frame.images)
        points = [point for point in self._points() if point["after"] <= number]
        raised = dict(alarms_in(self._picture, points))
        self._alarms = {
            key: alarm | {"active": False}
            for key, alarm in self._alarms.items()
            if key in raised or not alarm["acknowledged"]
        }
        for key, text in raised.items():
            if key not in self._alarms:
                _log.warning("ALARM: %s", text)
            was_seen = self._alarms.get(key, {}).get("acknowledged", False)
            self._alarms[key] = {"text": text, "active": True, "acknowledged": was_seen}

    def _publish(self) -> None:
        self._judge()
        self._board.update(watch=self._state())

    def _state(self) -> dict[str, Any]:
        """Each curve ends at the last of the times."""
        return {
            "times": list(self._curves[_TIME]),
            "hotSpot": list(self._curves[_HOT_SPOT]),
            "points": [{**p, "curve": list(self._curves[p["name"]])} for p in self._points()],
            "alarms": list(self._alarms.values()),
        }


def _is_within(voxel: object, shape: tuple[int, ...]) -> bool:
    return (
        isinstance(voxel, list)
        and len(voxel) == len(shape)
        and all(type(i) is int and 0 <= i < size for i, size in zip(voxel, shape, strict=True))
    )


def _checked(limit: object) -> float:
    if not (isinstance(limit, int | float) and _LIMITS[0] <= limit <= _LIMITS[1]):
        raise InputError(f"A limit is a temperature from {_LIMITS[0]} to {_LIMITS[1]} °C.")
    return float(limit)
