"""What raises an alarm in one frame."""

from collections.abc import Iterable, Iterator, Mapping
from math import isnan
from typing import Any

from inbore.live.board import Picture
from inbore.thermometry.frame_maps import Flag

COOLING = -5.0
"""°C, over 3 × 3 voxels."""
_SURE = 3
"""Standard deviations."""

Point = Mapping[str, Any]
"""Its `name`, `voxel`, `limit` in °C, `record`, and the file `after` which it was set."""


def alarms_in(picture: Picture, points: Iterable[Point]) -> Iterator[tuple[str, str]]:
    """Each with a key that stays the same from frame to frame."""
    maps = picture.maps
    for point in points:
        name, voxel, limit = point["name"], tuple(point["voxel"]), point["limit"]
        celsius = picture.body_temperature + float(maps.temperature_change[voxel])
        if celsius >= limit:
            yield f"limit {name}", f"Point {name} reached {celsius:.1f} °C. Its limit is {limit:g}."
        if isnan(celsius):
            cause = "lost its signal" if maps.flags[voxel] == Flag.LOST else "has no measurement"
            yield f"signal {name}", f"Point {name} {cause}, and may be over its limit."
        elif maps.flags[voxel] == Flag.AMBIGUOUS:
            yield f"wrap {name}", f"Point {name} may be a whole turn of phase hotter than it reads."
    if count := maps.ambiguous_voxels:
        yield "wrap", f"Ambiguous wrap: {count} voxels may be a whole turn of phase astray."
    if maps.peak.nearby <= COOLING and maps.peak.nearby < -_SURE * maps.peak.uncertainty:
        yield (
            "cooling",
            f"Focal cooling of {-maps.peak.change:.1f} °C at voxel {maps.peak.voxel}. If it is "
            "being heated, the phase sign is wrong: restart with the other --phase-sign and "
            "--overwrite.",
        )
