"""Thermometry of a whole series, or of the scans of a treatment."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from inbore.errors import BackgroundModelError, InboreError, InputError
from inbore.series import Parameter, Recording, require_series
from inbore.thermometry.frame_maps import Frame, FrameMaps
from inbore.thermometry.options import Options
from inbore.thermometry.patch import Status
from inbore.thermometry.result import Thermometry
from inbore.thermometry.setup import SCALING_FIELDS
from inbore.thermometry.thermometer import Keep, Thermometer

_ZERO_PHASE = "it is magnitude only, with a phase of exactly zero. Export the phase too."


def estimate(
    series: Recording | Sequence[Recording],
    method: str = "auto",
    order: int | None = None,
    baseline_frames: int = 1,
    *,
    progress: Callable[[FrameMaps], object] | None = None,
    keep_maps: Keep = True,
    **options: Any,
) -> Thermometry:
    """Map the temperature change in every frame, and add up the dose. `Options` lists the keywords.

    `auto` learns the unheated phase from the first `baseline_frames` frames, follows motion and
    removes drift; given a single frame, it fits that frame's own background. A list is the scans
    of one treatment, in order: each takes a fresh baseline. `progress` is called with each frame's
    maps, and `keep_maps` is as for `Thermometer`. Slices that cannot be mapped are NaN, and if none
    can be, the reason is raised.

    >>> from inbore.simulate import hifu
    >>> scan = hifu(peak=20.0)
    >>> heat = estimate(scan.series)
    >>> round(heat.hot_spot.peak)
    20
    """
    scans: list[Any] = list(series) if isinstance(series, list | tuple) and series else [series]
    for scan in scans:
        if not hasattr(scan, "frames"):
            require_series(scan)
        _check_has_phase(scan)
    alone = method == "auto" and len(scans) == scans[0].frame_count == baseline_frames == 1
    options |= {
        "method": method,
        "order": order,
        "baseline_frames": 0 if alone else baseline_frames,
    }
    skipped = Options.of(**options).unheated_frames
    if max(scan.frame_count for scan in scans) <= skipped:
        raise InputError(
            f"The series has {scans[0].frame_count} frame(s), so none follows a baseline of "
            f"{baseline_frames}. Give a longer series or fewer --baseline-frames; the auto method "
            "can also map a single frame."
        )
    thermometer = Thermometer(keep_maps=keep_maps, **options)
    for scan in scans:
        thermometer.new_scan()
        for frame in scan.frames():
            if frame.new_baselines:
                thermometer.new_baseline()
            maps = thermometer.update(frame)
            if progress:
                progress(maps)
    heat = thermometer.result()
    later = [heat.frames[index] for scan in heat.scans for index in scan.frames[skipped:]]
    if all(frame.status is Status.UNUSABLE for frame in later):
        raise _main_problem(later[0])
    if alone:
        baseline = Parameter(0, "", "the scan has one frame")
        return replace(heat, parameters={**heat.parameters, "baseline_frames": baseline})
    return heat


def _check_has_phase(scan: Recording) -> None:
    is_blank = True
    for frame in scan.frames():
        if not frame.has_phase:
            break
        if frame.data.imag.any() or (frame.data.real < 0).any():
            return
        is_blank &= not frame.data.any()
    if not (is_blank and frame.has_phase):
        replace(frame, why_no_phase=frame.why_no_phase or _ZERO_PHASE).require(*SCALING_FIELDS)


def _main_problem(frame: Frame) -> InboreError:
    """The middle slice's, since the outer ones may merely run out of tissue."""
    problems = list(frame.problems.values())
    problems = [each for each in problems if isinstance(each, BackgroundModelError)] or problems
    return problems[len(problems) // 2]
