"""What `inbore info` says of a scan: as plain values, and as a row of its table."""

from typing import Any

import numpy as np

from inbore.io.jobs import JOBS, lacks
from inbore.io.reader import Surveyed
from inbore.series import AXES, Series

HEADINGS = ("Scan", "Images", "Timing", "Phase", "Jobs")
_KNOWN = ("phase_sign", "echo_times", "field_strength", "frame_times", "affine")
_COUNTED = {"time": "frames", "echo": "echoes", "coil": "coils"}
_MOST_ECHOES_SHOWN = 4


def described(scan: Surveyed) -> dict[str, Any]:
    return {
        "name": scan.name,
        "format": scan.format,
        "description": scan.description,
        "passed_over": scan.aside,
        "problem": scan.problem and str(scan.problem),
        **({} if scan.series is None else _contents(scan.series, scan.aside)),
    }


def _contents(series: Series, aside: str | None) -> dict[str, Any]:
    scale, lacking = series.phase_scale, {job: lacks(job, series) for job in JOBS}
    return {
        "manufacturer": str(series.protocol.get("Manufacturer") or "") or None,
        "shape": dict(zip(AXES, series.data.shape, strict=True)),
        "has_phase": series.has_phase,
        "why_no_phase": series.why_no_phase,
        "phase_scale": vars(scale) if series.has_phase else None,
        **{name: vars(series.parameter(name)) for name in _KNOWN},
        "suits": [job for job in JOBS if not lacking[job] and not aside],
        "lacks": lacking,
        "notes": list(series.notes),
    }


def row(scan: dict[str, Any]) -> list[list[str]]:
    """The lines of each cell, under `HEADINGS`."""
    maker = " ".join(filter(None, [scan.get("manufacturer"), scan["format"]]))
    title = list(filter(None, [scan["name"], scan["description"], maker]))
    aside = [f"passed over: {scan['passed_over']}"] if scan["passed_over"] else []
    if scan["problem"]:
        return [title, [] if aside else ["cannot be read"], [], [], aside]
    jobs = [
        f"{job} lacks {', '.join(lacking)}" if lacking else f"suits {job}"
        for job, lacking in scan["lacks"].items()
    ]
    return [title, _images(scan), _timing(scan), _phase(scan), aside or jobs]


def remarks(scan: dict[str, Any]) -> list[str]:
    if scan["passed_over"]:
        return []
    if scan["problem"]:
        return str(scan["problem"]).splitlines()
    return [*scan["notes"], *[f"No phase: {scan['why_no_phase']}"] * (not scan["has_phase"])]


def _images(scan: dict[str, Any]) -> list[str]:
    shape, affine = scan["shape"], scan["affine"]["value"]
    lines = [" × ".join(str(shape[axis]) for axis in "xyz")]
    if affine:
        sizes = np.linalg.norm(np.array(affine)[:3, :3], axis=0)
        lines.append(" × ".join(f"{size:.3g}" for size in sizes) + " mm")
    counts = [f"{shape[axis]} {name}" for axis, name in _COUNTED.items() if shape[axis] > 1]
    return lines + [", ".join(counts)] * bool(counts)


def _timing(scan: dict[str, Any]) -> list[str]:
    field, echoes, frames = (
        scan[name]["value"] for name in ("field_strength", "echo_times", "frame_times")
    )
    shown = [f"{time * 1000:.4g}" for time in echoes or ()]
    joined = f"{shown[0]} to {shown[-1]}" if len(shown) > _MOST_ECHOES_SHOWN else ", ".join(shown)
    lines = [
        f"{field:.4g} T" if field else "field unknown",
        f"TE {joined} ms" if shown else "TE unknown",
    ]
    if scan["shape"]["time"] > 1:
        lines.append(f"every {np.median(np.diff(frames)):.3g} s" if frames else "times unknown")
    return lines


def _phase(scan: dict[str, Any]) -> list[str]:
    scale, sign = scan["phase_scale"], scan["phase_sign"]
    if not scale:
        return ["none"]
    return [
        f"scale {scale['value']:.4g} rad ({scale['origin']})" if scale["value"] else "complex",
        f"sign {sign['value']:+d} ({sign['origin']})" if sign["value"] else "sign unknown",
    ]
