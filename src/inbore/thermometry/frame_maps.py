"""One frame's maps, put together from the answers for its slabs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inbore.arrays import Integers, Mask, Reals
from inbore.errors import InboreError
from inbore.thermometry.other_slices import fields_from_other_slices
from inbore.thermometry.patch import Shift, Status
from inbore.thermometry.setup import Setup

_MOST_DOUBTFUL_FIRST = (
    Status.SCREENED,
    Status.REFERENCELESS,
    Status.SUBTRACTED,
    Status.FAT_REFERENCED,
    Status.BASELINE,
)


class Flag(IntEnum):
    """What is amiss with a voxel in a frame."""

    NONE = 0
    LOST = 1
    """It had signal in the baseline and has none now. It is NaN."""
    AMBIGUOUS = 2
    """It may be a whole turn of phase hotter or colder than it reads."""
    BLANKED = 3
    """Its phase does not look like heat. It is NaN."""


@dataclass(frozen=True, slots=True)
class Blanked:
    """Voxels that have signal, but whose phase `auto` does not believe to be heat. It may be."""

    voxels: int
    extreme: float
    """The greatest change that one of them would read, °C."""


@dataclass(frozen=True, slots=True)
class Peak:
    """The greatest change in a frame, whether heating or cooling."""

    voxel: tuple[int, int, int]
    """(x, y, z)."""
    change: float
    """°C."""
    uncertainty: float
    nearby: float
    """The mean of the 3 × 3 voxels there, by which it was found, so that noise cannot claim it."""


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """What happened to one frame."""

    time: float | None
    """s."""
    scan: int
    """Which of the treatment's scans it belongs to, from 0."""
    statuses: tuple[Status, ...]
    """For each slice."""
    orders: tuple[int | None, ...]
    """Of each slice's background, if one was fitted."""
    motion: float
    """How far the tissue had moved since the first frame: the RMS of the slice that moved most,
    voxels. It was corrected."""
    problems: Mapping[int, InboreError]
    """Why each unusable slice is so."""
    blanked: Mapping[int, Blanked]
    """For each slice that has any."""
    mapped_voxels: int
    lost_voxels: int
    ambiguous_voxels: int
    peak: Peak
    regions: tuple[tuple[float, float], ...]
    """The mean and the greatest change in each region of `curves`, °C."""

    @property
    def status(self) -> Status:
        """The most doubtful of the mapped slices' statuses, or "unusable" if there is none."""
        return next((s for s in _MOST_DOUBTFUL_FIRST if s in self.statuses), Status.UNUSABLE)


@dataclass(frozen=True, slots=True, eq=False)
class FrameMaps(Frame):
    """A frame with its maps, each (x, y, z), on the first frame's anatomy."""

    maps: Mapping[str, NDArray[Any]]
    """By name: the three below, and those of each species if there are several echoes."""

    @property
    def temperature_change(self) -> Reals:
        """°C; NaN where there is no measurement."""
        return self.maps["temperature_change"]

    @property
    def uncertainty(self) -> Reals:
        """One standard deviation, °C."""
        return self.maps["uncertainty"]

    @property
    def flags(self) -> Integers:
        """Each a `Flag`."""
        return self.maps["flags"]


@dataclass
class Volume:
    """A frame's slabs side by side. Arrays are (z, y, x)."""

    degrees: Reals
    deviation: Reals
    flags: Integers
    erratic: Mask
    species: dict[str, Reals] = field(default_factory=dict)
    statuses: list[Status] = field(default_factory=list)
    orders: list[int | None] = field(default_factory=list)
    problems: dict[int, InboreError] = field(default_factory=dict)
    blanked: dict[int, Blanked] = field(default_factory=dict)
    motion: float = 0.0
    anatomical: list[slice] = field(default_factory=list)
    """The slabs whose later maps lie on this frame's anatomy."""

    @classmethod
    def of(cls, answers: Sequence[Shift | InboreError], setup: Setup) -> Volume:
        shape = setup.first.grid_shape[::-1]
        degrees, deviation = np.full((2, *shape), np.nan, np.float32)
        volume = cls(degrees, deviation, np.zeros(shape, np.uint8), np.zeros(shape, bool))
        for slices, answer in zip(setup.slab_slices, answers, strict=True):
            status, order, indices = Status.UNUSABLE, None, range(shape[0])[slices]
            if isinstance(answer, Shift):
                status, order = answer.status, answer.order
                volume._place(answer, slices, setup.radians_per_degree)
            elif setup.region is not None and not setup.region[slices].any():
                status = Status.OUTSIDE
            else:
                volume.problems |= dict.fromkeys(indices, answer)
            volume.statuses += [status] * len(indices)
            volume.orders += [order] * len(indices)
        if setup.options.method == "auto" and not setup.options.baseline_frames and shape[0] > 2:
            trusted = np.where(volume.flags == Flag.BLANKED, np.float32(np.nan), degrees)
            volume.flags[fields_from_other_slices(trusted)] = Flag.BLANKED
        volume._blank()
        return volume

    def _place(self, shift: Shift, slices: slice, radians_per_degree: float) -> None:
        def within(whole: NDArray[Any]) -> NDArray[Any]:
            return whole[slices][shift.box]

        # Eq. 6
        np.divide(shift.phase, radians_per_degree, within(self.degrees), where=shift.measured)
        deviation = np.sqrt(shift.variance, dtype=np.float32)
        np.divide(deviation, abs(radians_per_degree), within(self.deviation), where=shift.measured)
        marks = (
            (Flag.LOST, shift.lost),
            (Flag.AMBIGUOUS, shift.ambiguous),
            (Flag.BLANKED, shift.doubtful),
        )
        for flag, where in marks:
            if where is not None:
                within(self.flags)[where] = flag
        if shift.erratic is not None:
            within(self.erratic)[...] = shift.erratic
        for name, values in shift.species.items():
            if name not in self.species:
                self.species[name] = np.full(self.degrees.shape, np.nan, np.float32)
            within(self.species[name])[...] = values
        self.anatomical += [slices] * shift.sets_anatomy
        self.motion = max(self.motion, shift.motion)

    def _blank(self) -> None:
        doubtful = self.flags == int(Flag.BLANKED)
        for z in np.flatnonzero(doubtful.any(axis=(1, 2))):
            values = self.degrees[z][doubtful[z]]
            extreme = round(float(values[np.abs(values).argmax()]), 3)
            self.blanked[int(z)] = Blanked(len(values), extreme)
            self.degrees[z][doubtful[z]] = self.deviation[z][doubtful[z]] = np.nan
