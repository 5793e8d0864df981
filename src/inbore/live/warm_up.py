"""Compiles or loads every kernel that a frame may need, so that no frame waits for one."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from inbore import simulate
from inbore.errors import InboreError
from inbore.regions import VoxelBall
from inbore.series import Series
from inbore.thermometry import Thermometer

_SIZE, _FRAMES, _BASELINE = 64, 6, 2
_SPOT = VoxelBall((_SIZE * 0.6, _SIZE * 0.45), _SIZE / 10)
_STAND_INS: dict[str, Any] = {
    "region": VoxelBall((_SIZE / 2, _SIZE / 2), _SIZE / 2),
    "hot_spot": _SPOT,
    "tune_target": _SPOT,
    "fat_mask": VoxelBall((_SIZE * 0.3, _SIZE * 0.6), _SIZE / 10),
    "frame_width": _SIZE,
    "echo": 0,
}
_warmed: set[str] = set()


def warm_up(keywords: dict[str, Any]) -> None:
    """For a `Thermometer` with these keywords."""
    own = keywords | {k: v for k, v in _STAND_INS.items() if keywords[k] is not None}
    own |= {"curves": None, "baseline_frames": min(keywords["baseline_frames"], _BASELINE)}
    if repr(own) in _warmed:
        return
    for series in _scenes():
        thermometer = Thermometer(**own)
        with suppress(InboreError):  # Such as a method that needs more echoes.
            for index, frame in enumerate(series.frames()):
                if index == _FRAMES - 2:
                    thermometer.new_baseline()
                thermometer.update(frame)
                thermometer.dose()
    _warmed.add(repr(own))


def _scenes() -> Iterator[Series]:
    """Between them they take each path: one slice and several, coils, motion, and fat."""
    short: dict[str, Any] = {"size": _SIZE, "frames": _FRAMES}
    yield simulate.hifu(**short).series
    yield simulate.hifu(**short, slices=3).series
    yield simulate.liver(**short, baseline_frames=_BASELINE, void=True, deformation=1).series
    yield simulate.table(**short).series
    echoes = simulate.prostate(**short, baseline_frames=_BASELINE).series
    yield echoes
    assert echoes.echo_times is not None
    yield replace(echoes, data=echoes.data[..., :2, :1], echo_times=echoes.echo_times[:2])
