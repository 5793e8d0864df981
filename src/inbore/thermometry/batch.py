"""Thermometry of a whole series."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from inbore.errors import BackgroundModelError, InboreError, InputError
from inbore.series import Parameter, Series, require_series
from inbore.thermometry.frame_maps import FrameMaps
from inbore.thermometry.patch import Status
from inbore.thermometry.result import Thermometry
from inbore.thermometry.thermometer import Thermometer

_ZERO_PHASE = "it is magnitude only, with a phase of exactly zero. Export the phase too."


def estimate(
    series: Series,
    method: str = "auto",
    order: int | None = None,
    baseline_frames: int = 1,
    *,
    progress: Callable[[FrameMaps], object] | None = None,
    **options: Any,
) -> Thermometry:
    """Map the temperature change in every frame. `Options` lists the keywords.

    `auto` subtracts the first `baseline_frames` frames and removes drift; given a single frame, it
    fits that frame's own background. `progress` is called with each frame's maps. Slices that
    cannot be mapped are NaN, and if none can be, the reason is raised.

    >>> from inbore.simulate import hifu
    >>> scan = hifu(peak=20.0)
    >>> heat = estimate(scan.series)
    >>> round(heat.hot_spot.peak)
    20
    """
    require_series(series)
    if (
        not any(frame.data.imag.any() or (frame.data.real < 0).any() for frame in series.frames())
        and series.data.any()
    ):
        series = replace(series, why_no_phase=series.why_no_phase or _ZERO_PHASE)
    alone = method == "auto" and series.frame_count == baseline_frames == 1
    skipped = baseline_frames if method in ("auto", "baseline") and not alone else 0
    thermometer = Thermometer(
        method=method, order=order, baseline_frames=0 if alone else baseline_frames, **options
    )
    if series.frame_count <= skipped:
        series.require()
        raise InputError(
            f"The series has {series.frame_count} frame(s), so none follows a baseline of "
            f"{baseline_frames}. Give a longer series or fewer --baseline-frames; the auto method "
            "can also map a single frame."
        )
    for frame in series.frames():
        maps = thermometer.update(frame)
        if progress:
            progress(maps)
    heat = thermometer.result()
    if all(frame.status is Status.UNUSABLE for frame in heat.frames[skipped:]):
        raise _main_problem(heat.frames[skipped])
    if alone:
        baseline = Parameter(0, "", "the scan has one frame")
        return replace(heat, parameters={**heat.parameters, "baseline_frames": baseline})
    return heat


def _main_problem(frame: FrameMaps) -> InboreError:
    """The middle slice's, since the outer ones may merely run out of tissue."""
    problems = list(frame.problems.values())
    problems = [each for each in problems if isinstance(each, BackgroundModelError)] or problems
    return problems[len(problems) // 2]
