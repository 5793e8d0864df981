"""The board, as the page takes it: JSON, and then one slice's anatomy, map and flags."""

import json
import math
import struct
import time
from typing import Any

import numpy as np
from nibabel.orientations import aff2axcodes

from inbore.live.board import Picture, View

_WORTH_FOLLOWING = 2.0
"""°C. A lesser peak may be noise, which leaps from slice to slice."""
_OPPOSITE = dict(zip("LRPAIS", "RLAPSI", strict=True))


def encoded(view: View, z: int | None, follows: bool, layer: str, held: float) -> bytes:
    """The JSON's length as uint32, the JSON, and rows of float32, uint8 and uint8.

    The slice is the hot spot's if it `follows` one, else `z`, else the middle one.
    `held` is how long the request was kept waiting, s.
    """
    now, picture, planes = time.monotonic(), view.picture, []
    state: dict[str, Any] = {
        "version": view.version,
        "held": held,
        "trouble": view.trouble,
        "waiting": view.waiting,
        "isBehind": view.is_behind,
        "unusable": view.unusable,
        "omitted": view.omitted,
        "storageFault": view.storage_fault,
        "notices": [{"text": text, "age": now - when} for text, when in view.notices.items()],
        "watch": view.watch,
    }
    if view.last_unusable:
        state["lastUnusable"] = {"age": now - view.last_unusable[0], "why": view.last_unusable[1]}
    if picture:
        peak, depth = picture.maps.peak, picture.anatomy.shape[2]
        z = depth // 2 if z is None else min(max(z, 0), depth - 1)
        z = peak.voxel[2] if follows and abs(peak.nearby) >= _WORTH_FOLLOWING else z
        values = picture.maps.temperature_change + np.float32(picture.body_temperature)
        if layer == "dose":
            values = picture.dose.cem43 if picture.dose else np.full_like(values, np.nan)
        volumes = values.astype("<f4", copy=False), picture.anatomy, picture.maps.flags
        planes = [volume[:, :, z].tobytes("F") for volume in volumes]
        state["frame"] = _described(picture, z, now) | {"layer": layer}
    text = json.dumps(state, allow_nan=False).encode()
    text += b" " * (-len(text) % 4)
    return b"".join((struct.pack("<I", len(text)), text, *planes))


def _described(picture: Picture, z: int, now: float) -> dict[str, Any]:
    maps, dose, affine = picture.maps, picture.dose, picture.affine
    blanked = maps.blanked.get(z)
    ends = "" if affine is None else "".join(aff2axcodes(affine)[:2])
    return {
        "record": picture.record,
        "scan": maps.scan,
        "index": picture.index,
        "description": picture.description,
        "isTimed": maps.time is not None,
        "age": now - picture.frame.arrived,
        "staleAfter": picture.stale_after,
        "shape": picture.anatomy.shape,
        "spacing": [1, 1] if affine is None else np.linalg.norm(affine[:3, :2], axis=0).tolist(),
        "edges": [letter for end in ends for letter in (_OPPOSITE[end], end)],
        "slice": z,
        "status": maps.statuses[z],
        "problem": str(maps.problems.get(z, "")),
        "unusableSlices": sorted(maps.problems),
        "blanked": blanked and {"voxels": blanked.voxels, "extreme": blanked.extreme},
        "bodyTemperature": picture.body_temperature,
        "peak": {
            "voxel": maps.peak.voxel,
            "change": _finite(maps.peak.change),
            "uncertainty": _finite(maps.peak.uncertainty),
        },
        "lesion": dose
        and {
            "voxels": int(np.count_nonzero(dose.lesion)),
            "volume": dose.lesion_volume,
            "isLowerBound": bool(dose.is_lower_bound.any()),
        },
    }


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
