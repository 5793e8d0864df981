"""Thermometry one frame at a time."""

from dataclasses import replace
from typing import Any

import numpy as np

from inbore.arrays import Reals
from inbore.errors import BackgroundModelError, InboreError, InputError, RegionError
from inbore.numerics.threads import WORTH_A_THREAD, parallel_map
from inbore.series import Parameter, Series
from inbore.thermometry.auto import SingleFrame
from inbore.thermometry.options import PAPER_ORDER, Options
from inbore.thermometry.patch import Shift, Slab, Status
from inbore.thermometry.referenceless import Referenceless
from inbore.thermometry.result import FrameMaps, Thermometry
from inbore.thermometry.screening import blank_fields_from_other_slices
from inbore.thermometry.setup import Setup
from inbore.thermometry.subtraction import Subtraction
from inbore.thermometry.tuning import tuned


class Thermometer:
    """Turns frames into temperature maps as they arrive. The keywords are those of `Options`."""

    def __init__(self, **options: Any) -> None:
        self._options = Options.of(**options)
        self._run: _Run | None = None

    def update(self, frame: Series) -> FrameMaps:
        """Map a series of one time point. A frame that cannot be mapped is NaN, and says why."""
        run = self._run or _Run(frame, self._options)
        maps = run.update(frame)
        self._run = run
        return maps

    def result(self) -> Thermometry:
        """All the frames so far."""
        if self._run is None:
            raise InputError("There is no result before the first frame. Call update first.")
        return self._run.result()


class _Run:
    def __init__(self, first: Series, options: Options) -> None:
        self._setup = Setup.of(first, options)
        self._parameters = self._setup.parameters()
        if options.tune_target is not None:
            tuning, given = tuned(first, options), options.changed()
            options = replace(options, order=tuning.order, epsilon=tuning.epsilon)
            for name in {"order", "epsilon"}.intersection(self._parameters).difference(given):
                self._revise(name, getattr(tuning, name), "least error in the first frame's target")
        elif options.order is None and options.method not in ("auto", "baseline"):
            self._revise("order", PAPER_ORDER, "default")
        self._methods = [self._method(options) for _ in self._setup.slab_slices]
        self._frames: list[FrameMaps] = []
        self._anatomy: Reals | None = None

    def update(self, frame: Series) -> FrameMaps:
        setup = self._setup
        signal, slabs = setup.slabs(frame)
        time = self._time_of(frame)
        # Most of auto's work is on coarse cells, whatever the matrix.
        large = slabs[0].support.size > WORTH_A_THREAD * (
            10 if setup.options.method == "auto" else 1
        )
        answers = parallel_map(self._shift, list(zip(self._methods, slabs, strict=True)), large)
        temperature = np.full(signal.mask.shape, np.nan, np.float32)
        statuses: list[Status] = []
        orders: list[int | None] = []
        problems: dict[int, InboreError] = {}
        for slices, answer in zip(setup.slab_slices, answers, strict=True):
            count = slices.stop - slices.start
            if isinstance(answer, Shift):
                # Eq. 6
                mapped = temperature[slices][answer.box]
                np.multiply(answer.phase, 1 / setup.radians_per_degree, out=mapped)
                statuses += [answer.status] * count
                orders += [answer.order] * count
            elif setup.region is not None and not setup.region[slices].any():
                statuses += [Status.OUTSIDE] * count
                orders += [None] * count
            else:
                statuses += [Status.UNUSABLE] * count
                orders += [None] * count
                problems |= dict.fromkeys(range(slices.start, slices.stop), answer)
        if isinstance(self._methods[0], SingleFrame):
            blank_fields_from_other_slices(temperature)
        if setup.anatomy.fat is not None:
            temperature[setup.anatomy.fat] = np.nan
        if self._anatomy is None:
            self._anatomy = signal.magnitude.T
        self._frames.append(
            FrameMaps(temperature.T, time, tuple(statuses), tuple(orders), problems)
        )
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
        # The frames' maps become views, so that a long series is held once.
        frames[:] = [
            replace(frame, temperature_change=stacked[..., index])
            for index, frame in enumerate(frames)
        ]
        return Thermometry(
            stacked, self._anatomy, tuple(frames), parameters, first.affine, first.source
        )

    def _method(self, options: Options) -> Subtraction | SingleFrame | Referenceless:
        if options.heeds("baseline_frames") and options.baseline_frames:
            return Subtraction(options, self._setup.radians_per_degree)
        if options.method == "auto":
            return SingleFrame(options, self._setup.radians_per_degree)
        return Referenceless(options)

    def _shift(
        self, work: tuple[Subtraction | SingleFrame | Referenceless, Slab]
    ) -> Shift | InboreError:
        method, slab = work
        try:
            if isinstance(method, Subtraction):
                return method.update(slab, len(self._frames) < self._setup.options.baseline_frames)
            return method.update(slab)
        except (RegionError, BackgroundModelError) as problem:
            # A traceback would keep the frame's arrays alive.
            return problem.with_traceback(None)

    def _time_of(self, frame: Series) -> float | None:
        time = None if frame.frame_times is None else float(frame.frame_times[0])
        last = self._frames[-1].time if self._frames else None
        if time is not None and last is not None and time <= last:
            raise InputError(
                f"This frame's time, {time:g} s, is not after the last one's, {last:g} s. "
                "Give the frames in order, once each."
            )
        return time

    def _revise(self, name: str, value: float, origin: str) -> None:
        self._parameters[name] = replace(self._parameters[name], value=value, origin=origin)
