"""Thermometry one frame at a time."""

from dataclasses import replace
from typing import Any

import numpy as np

from inbore.errors import BackgroundModelError, InboreError, InputError, RegionError
from inbore.numerics.noise import Signal
from inbore.numerics.threads import WORTH_A_THREAD, parallel_map
from inbore.series import Parameter, Series, require_series
from inbore.thermometry.auto import SingleFrame
from inbore.thermometry.frame_maps import FrameMaps, assemble
from inbore.thermometry.options import Options
from inbore.thermometry.patch import Shift, Slab
from inbore.thermometry.referenceless import Referenceless
from inbore.thermometry.result import Thermometry
from inbore.thermometry.setup import Setup
from inbore.thermometry.subtraction import Subtraction
from inbore.thermometry.tuning import tuned

_Method = Subtraction | SingleFrame | Referenceless


class Thermometer:
    """Turns frames into temperature maps as they arrive. The keywords are those of `Options`."""

    def __init__(self, **options: Any) -> None:
        self._options = Options.of(**options)
        self._run: _Run | None = None

    def update(self, frame: Series) -> FrameMaps:
        """Map a series of one time point. A frame that cannot be mapped is NaN, and says why."""
        require_series(frame)
        run = self._run or _Run(frame, self._options)
        maps = run.update(frame)
        self._run = run
        return replace(maps, temperature_change=maps.temperature_change.copy(order="K"))

    def result(self) -> Thermometry:
        """All the frames so far."""
        if self._run is None:
            raise InputError("There is no result before the first frame. Call update first.")
        return self._run.result()


class _Run:
    def __init__(self, first: Series, given: Options) -> None:
        self._setup = Setup.of(first, given)
        self._parameters = self._setup.parameters()
        options, origin = given.with_paper_defaults(), "default"
        if given.tune_target is not None:
            tuning, origin = tuned(first, given), "least error in the first frame's target"
            options = replace(options, order=tuning.order, epsilon=tuning.epsilon)
        for name in ("order", "epsilon"):
            if getattr(given, name) != (value := getattr(options, name)):
                self._parameters[name] = replace(self._parameters[name], value=value, origin=origin)
        self._methods = [self._method(options) for _ in self._setup.slab_slices]
        self._frames: list[FrameMaps] = []
        self._anatomy: Signal | None = None

    def update(self, frame: Series) -> FrameMaps:
        signal, slabs = self._setup.slabs(frame)
        time = self._time_of(frame)
        # Most of auto's work is on coarse cells, whatever the matrix.
        least = WORTH_A_THREAD * (10 if self._setup.options.method == "auto" else 1)
        work = list(zip(self._methods, slabs, strict=True))
        answers = parallel_map(_answer, work, slabs[0].signal.mask.size > least)
        if self._anatomy is None or not self._anatomy.mask.any():
            self._anatomy = signal
        self._frames.append(assemble(answers, self._setup, time))
        return self._frames[-1]

    def result(self) -> Thermometry:
        assert self._anatomy is not None
        first, frames, parameters = self._setup.first, self._frames, dict(self._parameters)
        orders = sorted({order for frame in frames for order in frame.orders if order is not None})
        if "order" in parameters and parameters["order"].value is None:
            chosen = orders[0] if len(orders) == 1 else orders
            parameters["order"] = Parameter(chosen, "", "chosen from the data for each fit")
        timed = all(frame.time is not None for frame in frames)
        parameters["frame_times"] = Parameter(
            f"{frames[0].time:g} to {frames[-1].time:g}" if timed else None,
            "s",
            first.origins.get("frame_times", "caller") if timed else "unknown",
        )
        stacked = np.stack([frame.temperature_change.T for frame in frames]).T
        views = tuple(
            replace(frame, temperature_change=stacked[..., index])
            for index, frame in enumerate(frames)
        )
        magnitude = self._anatomy.magnitude.T.copy(order="K")
        return Thermometry(
            stacked, magnitude, views, parameters, first.affine, first.source, first.notes
        )

    def _method(self, options: Options) -> _Method:
        if options.heeds("baseline_frames") and options.baseline_frames:
            return Subtraction(options, self._setup.radians_per_degree)
        if options.method == "auto":
            return SingleFrame(options, self._setup.radians_per_degree)
        return Referenceless(options)

    def _time_of(self, frame: Series) -> float | None:
        time = None if frame.frame_times is None else float(frame.frame_times[0])
        last = self._frames[-1].time if self._frames else None
        if time is not None and last is not None and time <= last:
            raise InputError(
                f"This frame's time, {time:g} s, is not after the last one's, {last:g} s. "
                "Give the frames in order, once each."
            )
        return time


def _answer(work: tuple[_Method, Slab]) -> Shift | InboreError:
    method, slab = work
    try:
        return method.update(slab)
    except (RegionError, BackgroundModelError) as problem:
        return problem.with_traceback(None)  # A traceback would keep the frame's arrays alive.
