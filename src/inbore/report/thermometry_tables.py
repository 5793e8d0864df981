"""A thermometry result as plain values: summary.json and curves.csv."""

import csv
import io
import math
from collections import Counter
from typing import Any

import numpy as np

from inbore.arrays import Reals
from inbore.report.tables import heading
from inbore.thermometry import Blanked, Dose, Status, Thermometry

_REASONS = {
    True: "Some phase looks more like air, fat, flow or motion than like heat, and is blanked.",
    False: "The field changed unevenly since the baseline.",
}


def summary(heat: Thermometry) -> dict[str, Any]:
    spot, frames = heat.hot_spot, heat.frames
    return heading("thermometry", heat, heat.shape, heat.frame_times) | {
        "maps": list(heat.maps),
        "doubts": list(heat.doubts),
        "hot_spot": {
            "peak_c": _number(spot.peak),
            "uncertainty_c": _number(spot.uncertainty),
            "voxel": list(spot.voxel),
            "frame": spot.frame,
            "position_ras_mm": spot.position_ras_mm,
        },
        "peak_temperature_c": _greatest(heat.peak_temperature),
        "dose": heat.dose and _dose(heat.dose),
        "why_no_dose": heat.why_no_dose,
        "why_no_fat": heat.why_no_fat or None,
        "scans": [
            {
                "first_frame": scan.frames.start,
                "frames": len(scan.frames),
                "pause_s": scan.pause and _number(scan.pause),
                "peak_c": _number(scan.peak),
                "heat_left_c": _number(scan.heat_left),
                "ended_hot": scan.ended_hot,
            }
            for scan in heat.scans
        ],
        "regions": {name: _region(heat, name) for name in heat.regions},
        "greatest_motion_voxels": _number(max(frame.motion for frame in frames)),
        "most_lost_voxels": max(frame.lost_voxels for frame in frames),
        "most_ambiguous_voxels": max(frame.ambiguous_voxels for frame in frames),
        "slice_statuses": Counter(status for frame in frames for status in frame.statuses),
        "blanked": _blanked(heat.blanked),
        "doubtful_slices": [
            {
                "frame": index,
                "slice": z,
                "status": status,
                "reason": str(frame.problems.get(z) or _REASONS[z in frame.blanked]),
                "blanked": _blanked(frame.blanked.get(z)),
            }
            for index, frame in enumerate(frames)
            for z, status in enumerate(frame.statuses)
            if status in (Status.SCREENED, Status.UNUSABLE) or z in frame.blanked
        ],
    }


def curves_csv(heat: Thermometry) -> str:
    """A row for each frame. A cell with no measurement is empty."""
    frames = heat.frames
    columns: dict[str, Any] = {
        "frame": range(len(frames)),
        "time_s": [None if frame.time is None else round(frame.time, 6) for frame in frames],
        "hot_spot_c": _cells(heat.hot_spot.curve),
        "frame_peak_c": _cells(heat.frame_peak),
        "mapped_voxels": [frame.mapped_voxels for frame in frames],
        "status": [frame.status for frame in frames],
        "scan": [frame.scan for frame in frames],
        "frame_peak_uncertainty_c": _cells([frame.peak.uncertainty for frame in frames]),
        "motion_voxels": _cells([frame.motion for frame in frames]),
        "lost_voxels": [frame.lost_voxels for frame in frames],
        "ambiguous_voxels": [frame.ambiguous_voxels for frame in frames],
    }
    for name, curve in heat.curves.items():  # The name is never first, where it could be a formula.
        columns |= {
            f"mean_c {name}": _cells(curve.mean),
            f"greatest_c {name}": _cells(curve.greatest),
        }
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue()


def _dose(dose: Dose) -> dict[str, Any]:
    return {
        "greatest_cem43_min": _greatest(dose.cem43),
        "lesion_voxels": int(np.count_nonzero(dose.lesion)),
        "lesion_volume_mm3": dose.lesion_volume and _number(dose.lesion_volume),
        "greatest_arrhenius_damage": _greatest(dose.arrhenius_damage),
        "arrhenius_lesion_voxels": int(np.count_nonzero(dose.arrhenius_lesion)),
        "arrhenius_lesion_volume_mm3": dose.volume_of(dose.arrhenius_lesion),
        "lower_bound_voxels": int(np.count_nonzero(dose.is_lower_bound)),
    }


def _region(heat: Thermometry, name: str) -> dict[str, Any]:
    voxels, curve = heat.regions[name], heat.curves[name]
    return {
        "voxels": len(voxels[0]),
        "unmeasured_voxels": int(np.count_nonzero(np.isnan(heat.peak_temperature[voxels]))),
        "greatest_mean_c": _greatest(curve.mean),
        "greatest_c": _greatest(curve.greatest),
        "greatest_cem43_min": heat.dose and _greatest(heat.dose.cem43[voxels]),
        "lesion_voxels": heat.dose and int(np.count_nonzero(heat.dose.lesion[voxels])),
    }


def _cells(values: Any) -> list[str | None]:
    return [f"{value:z.3f}" if math.isfinite(value) else None for value in values]


def _number(value: float) -> float | None:
    return float(f"{value:.6g}") if math.isfinite(value) else None


def _greatest(values: Reals) -> float | None:
    return _number(np.fmax.reduce(values, axis=None))


def _blanked(blanked: Blanked | None) -> dict[str, float] | None:
    return None if blanked is None else {"voxels": blanked.voxels, "extreme_c": blanked.extreme}
