"""What builds up over the frames and scans of a treatment: dose, peaks, curves and kept maps."""

import os
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inbore.arrays import Reals
from inbore.errors import InputError
from inbore.numerics.noise import Signal
from inbore.numerics.phase import TURN
from inbore.numerics.stacks import InMemory, OnDisk
from inbore.regions import as_mask
from inbore.series import Parameter, Series
from inbore.thermometry.dose import Dose, Dosimeter
from inbore.thermometry.frame_maps import Flag, Frame, FrameMaps, Volume
from inbore.thermometry.patch import Status
from inbore.thermometry.peak import peak_of
from inbore.thermometry.result import Thermometry
from inbore.thermometry.scan_run import ScanRun
from inbore.thermometry.setup import Setup

_NOTHING: dict[int, Any] = {}
"""Shared by the frames that have no problem, of which there may be many thousands."""


class Treatment:
    """Arrays are (z, y, x)."""

    def __init__(self, setup: Setup, keep: bool | str | os.PathLike[str]) -> None:
        first, shape = setup.first, setup.first.grid_shape[::-1]
        self._setup, self._keep = setup, keep
        self._regions = {
            str(name): np.flatnonzero(as_mask(region, first, f"region {name!r}").T)
            for name, region in (setup.options.curves or {}).items()
        }
        self._run: ScanRun | None = None
        self._parameters: dict[str, Parameter] = {}
        self._notes: dict[str, None] = {}
        self._doubts: set[str] = set()
        self._frames: list[Frame] = []
        self._stacks: dict[str, InMemory | OnDisk] = {}
        self._hottest: tuple[int, FrameMaps] | None = None
        self._anatomy: Signal | None = None
        self._dosimeter = Dosimeter(shape, setup.options)
        self._peak = np.full(shape, np.nan, np.float32)
        self._latest = np.zeros((2, *shape), np.float32)
        """Each voxel's last measured change, and its uncertainty."""
        self._carried: Reals | None = None
        """The same, from before the present baseline."""
        self._was_ambiguous = np.zeros(shape, bool)
        self._scan, self._delay, self._is_timed = -1, 0.0, True
        self._unplaced: set[int] = set()
        """The scans whose times begin anew, so that the pause before them is unknown."""

    def time_of(self, frame: Series, is_new_scan: bool) -> float | None:
        """On the treatment's clock. A scan with a clock of its own follows the last directly."""
        if frame.frame_times is None:
            return None
        time, times = float(frame.frame_times[0]), [each.time for each in self._frames[-2:]]
        if not times or times[-1] is None:
            return time
        if is_new_scan:
            step = times[-1] - times[0] if times[0] is not None and times[1:] else 1.0
            return time if time > times[-1] else times[-1] + step
        if time + self._delay <= times[-1]:
            raise InputError(
                f"This frame's time, {time:g} s, is not after the last one's, "
                f"{times[-1] - self._delay:g} s. Give the frames in order, once each."
            )
        return time + self._delay

    def begin(self, run: ScanRun, is_new_scan: bool) -> None:
        self._doubts = self._all_doubts()
        self._notes |= dict.fromkeys(run.setup.first.notes)
        self._run, self._parameters = run, _merged(self._parameters, run.parameters)
        if is_new_scan:
            self._scan += 1
            self._dosimeter.pause()
            self._latest[:] = 0
        self._carried = None if is_new_scan else self._latest.copy()

    def add(self, signal: Signal, volume: Volume, time: float | None, frame: Series) -> FrameMaps:
        assert self._run is not None
        if self._anatomy is None or not self._anatomy.mask.any():
            self._anatomy = signal
        for slices in volume.anatomical:
            self._anatomy.magnitude[slices] = signal.magnitude[slices]
        degrees, deviation = volume.degrees, volume.deviation
        if self._carried is not None:
            degrees += self._carried[0]
            np.hypot(deviation, self._carried[1], out=deviation)

        # A turn that is in doubt counts only once a second frame bears it out.
        ambiguous = volume.flags == int(Flag.AMBIGUOUS)
        ambiguous_voxels = int(np.count_nonzero(ambiguous))
        counted = degrees
        if ambiguous_voxels:
            counted = np.where(ambiguous & ~self._was_ambiguous, np.float32(np.nan), degrees)
        self._was_ambiguous = ambiguous
        measured = counted == counted
        np.fmax(self._peak, counted, out=self._peak)
        np.copyto(self._latest[0], counted, where=measured)
        np.copyto(self._latest[1], deviation, where=measured)
        self._count_dose(volume, counted, time, frame)
        peak = peak_of(counted, deviation)
        if ambiguous_voxels:
            deviation[ambiguous] = TURN / 2 / abs(self._run.setup.radians_per_degree)

        last = self._frames[-1] if self._frames else None
        statuses, orders = tuple(volume.statuses), tuple(volume.orders)
        record = Frame(
            time=time,
            scan=self._scan,
            statuses=last.statuses if last and last.statuses == statuses else statuses,
            orders=last.orders if last and last.orders == orders else orders,
            motion=volume.motion,
            problems=volume.problems or _NOTHING,
            blanked=volume.blanked or _NOTHING,
            mapped_voxels=int(np.count_nonzero(degrees == degrees)),
            lost_voxels=int(np.count_nonzero(volume.flags == int(Flag.LOST))),
            ambiguous_voxels=ambiguous_voxels,
            peak=peak,
            regions=tuple(_mean_and_greatest(degrees.ravel()[v]) for v in self._regions.values()),
        )
        maps = {"temperature_change": degrees, "uncertainty": deviation, "flags": volume.flags}
        if "absolute_temperature" in volume.species:
            volume.species["absolute_temperature"] += degrees - (
                0 if self._carried is None else self._carried[0]
            )
        return self._kept(record, {name: each.T for name, each in (maps | volume.species).items()})

    def dose(self) -> Dose | None:
        if not self._is_timed or len(self._frames) < 2:
            return None
        first = self._setup.first
        volume = None if first.affine is None else float(abs(np.linalg.det(first.affine[:3, :3])))
        return self._dosimeter.so_far(volume)

    def result(self) -> Thermometry:
        assert self._anatomy is not None
        assert self._hottest is not None
        first, frames, parameters = self._setup.first, tuple(self._frames), dict(self._parameters)
        orders = sorted({order for frame in frames for order in frame.orders if order is not None})
        if "order" in parameters and parameters["order"].value is None:
            chosen = orders[0] if len(orders) == 1 else orders
            parameters["order"] = Parameter(chosen, "", "chosen from the data for each fit")
        parameters["frame_times"] = Parameter(
            f"{frames[0].time:g} to {frames[-1].time:g}" if self._is_timed else None,
            "s",
            first.origins.get("frame_times", "caller") if self._is_timed else "unknown",
        )
        return Thermometry(
            stacks={name: stack.so_far() for name, stack in self._stacks.items()},
            magnitude=self._anatomy.magnitude.T.copy(order="K"),
            peak_temperature=(self._peak + np.float32(self._setup.options.body_temperature)).T,
            dose=self.dose(),
            frames=frames,
            hottest_frame=self._hottest[0],
            hottest=self._hottest[1],
            regions={
                name: np.unravel_index(v, self._peak.shape)[::-1]
                for name, v in self._regions.items()
            },
            unplaced_scans=frozenset(self._unplaced),
            why_no_fat=self._setup.why_no_fat,
            parameters=parameters,
            affine=first.affine,
            source=first.source,
            notes=tuple(self._notes),
            doubts=tuple(sorted(self._all_doubts())),
        )

    def _all_doubts(self) -> set[str]:
        return self._doubts | (self._run.doubts if self._run else set())

    def _count_dose(
        self, volume: Volume, counted: Reals, time: float | None, frame: Series
    ) -> None:
        self._is_timed &= time is not None
        if time is None or frame.frame_times is None:
            return
        if self._frames and self._frames[-1].scan != self._scan:
            self._delay = time - float(frame.frame_times[0])
            # The pause after a scan with a clock of its own is unknown too.
            self._unplaced |= {self._scan, self._scan + 1} if self._delay else set()
        is_mapped = np.array([status is not Status.UNUSABLE for status in volume.statuses])
        self._dosimeter.add(time, counted, volume.deviation, is_mapped)
        self._dosimeter.disbelieve(volume.erratic)

    def _kept(self, record: Frame, maps: dict[str, NDArray[Any]]) -> FrameMaps:
        known = {item.name: getattr(record, item.name) for item in fields(record)}
        if self._keep is not False:
            self._store(maps)
        if self._hottest is None or _rank(record) > _rank(self._hottest[1]):
            copies = {name: values.copy(order="K") for name, values in maps.items()}
            self._hottest = len(self._frames), FrameMaps(**known, maps=copies)
        self._frames.append(record)
        return FrameMaps(**known, maps=maps)

    def _store(self, maps: dict[str, NDArray[Any]]) -> None:
        """A map that a frame lacks, as an unusable one lacks its species', is NaN there."""
        for name in maps | self._stacks:
            missing = len(self._frames) * (name not in self._stacks)
            if name not in self._stacks:
                self._stacks[name] = (
                    InMemory() if isinstance(self._keep, bool) else OnDisk(self._keep)
                )
            for values in [None] * missing + [maps.get(name)]:
                self._stacks[name].append(
                    np.full_like(self._peak.T, np.nan) if values is None else values
                )


def _rank(frame: Frame) -> tuple[bool, float]:
    return frame.mapped_voxels > 0, abs(frame.peak.nearby)


def _mean_and_greatest(values: Reals) -> tuple[float, float]:
    measured = values[values == values]
    return (float(measured.mean()), float(measured.max())) if len(measured) else (np.nan, np.nan)


def _merged(earlier: dict[str, Parameter], later: dict[str, Parameter]) -> dict[str, Parameter]:
    """The first scan's, saying where a later one differs."""
    merged = later | earlier
    for name, parameter in later.items():
        other = f"; {parameter.value} in a later scan"
        if parameter.value != merged[name].value and other not in merged[name].origin:
            merged[name] = replace(merged[name], origin=merged[name].origin + other)
    return merged
