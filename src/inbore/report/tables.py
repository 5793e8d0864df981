"""A result as plain values: summary.json and curves.csv."""

import csv
import io
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np

from inbore.arrays import Reals
from inbore.fatwater import FatWater
from inbore.marker import Location
from inbore.thermometry import Blanked, Thermometry
from inbore.thermometry.patch import Status

FORMAT_VERSION = 1
_REASONS = {
    True: "Some phase looks more like air, fat, flow or motion than like heat, and is blanked.",
    False: "The object moved, or the field changed unevenly, since the baseline.",
}


def heading(
    job: str, result: Thermometry | FatWater | Location, shape: Sequence[int], times: Reals | None
) -> dict[str, Any]:
    """What every job's summary begins with."""
    return {
        "job": job,
        "format_version": FORMAT_VERSION,
        "inbore_version": version("inbore"),
        "shape": list(shape),
        "parameters": {name: asdict(parameter) for name, parameter in result.parameters.items()},
        "frame_times_s": None if times is None else times.tolist(),
        "notes": list(result.notes),
    }


def summary(heat: Thermometry) -> dict[str, Any]:
    spot = heat.hot_spot
    return heading("thermometry", heat, heat.temperature_change.shape, heat.frame_times) | {
        "hot_spot": {
            "peak_c": round(spot.peak, 3) if math.isfinite(spot.peak) else None,
            "voxel": list(spot.voxel),
            "frame": spot.frame,
            "position_ras_mm": spot.position_ras_mm,
        },
        "slice_statuses": Counter(status for frame in heat.frames for status in frame.statuses),
        "blanked": _blanked(heat.blanked),
        "doubtful_slices": [
            {
                "frame": index,
                "slice": z,
                "status": status,
                "reason": str(frame.problems.get(z) or _REASONS[z in frame.blanked]),
                "blanked": _blanked(frame.blanked.get(z)),
            }
            for index, frame in enumerate(heat.frames)
            for z, status in enumerate(frame.statuses)
            if status in (Status.SCREENED, Status.UNUSABLE) or z in frame.blanked
        ],
    }


def curves_csv(heat: Thermometry) -> str:
    """A row for each frame. A cell with no measurement is empty."""
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["frame", "time_s", "hot_spot_c", "frame_peak_c", "mapped_voxels", "status"])
    for index, frame in enumerate(heat.frames):
        degrees = heat.hot_spot.curve[index], heat.frame_peak[index]
        table.writerow(
            [
                index,
                None if frame.time is None else round(frame.time, 6),
                *(f"{value:z.3f}" if math.isfinite(value) else None for value in degrees),
                np.count_nonzero(np.isfinite(frame.temperature_change)),
                frame.status,
            ]
        )
    return text.getvalue()


def _blanked(blanked: Blanked | None) -> dict[str, float] | None:
    return None if blanked is None else {"voxels": blanked.voxels, "extreme_c": blanked.extreme}
