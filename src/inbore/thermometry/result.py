"""What thermometry gives back."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from inbore.arrays import Integers, Mask, Reals
from inbore.errors import InputError
from inbore.numerics.stacks import Spooled, Stack
from inbore.series import Parameter
from inbore.thermometry.dose import Dose
from inbore.thermometry.frame_maps import Blanked, Frame, FrameMaps

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SPECIES_MAPS = (
    "absolute_temperature",
    "water_r2star_change",
    "water_amplitude_change",
    "fat_r2star_change",
    "fat_amplitude_change",
)
MAPS = (
    "temperature_change",
    "uncertainty",
    "flags",
    *SPECIES_MAPS,
    "anatomy",
    "peak_temperature",
    "dose_cem43",
    "arrhenius_damage",
    "lesion",
    "dose_is_lower_bound",
)
"""Every map that a result can have."""
STILL_HOT = 3.0
"""°C."""


@dataclass(frozen=True, eq=False)
class HotSpot:
    """The place of the greatest change, whether heating or cooling."""

    voxel: tuple[int, int, int]
    """(x, y, z)."""
    frame: int
    peak: float
    """The change at `voxel` in `frame`, °C."""
    uncertainty: float
    curve: Reals
    """The change at that voxel in each frame, °C; with no maps kept, each frame's own peak."""
    position_ras_mm: tuple[float, ...] | None


@dataclass(frozen=True, eq=False)
class Curve:
    """The change in one of the user's regions in each frame, °C, over its measured voxels."""

    mean: Reals
    greatest: Reals


@dataclass(frozen=True)
class Scan:
    """One scan of a treatment."""

    frames: range
    pause: float | None
    """Since the last frame of the scan before, s. None for the first, or if it is unknown."""
    peak: float
    """°C."""
    heat_left: float
    """The hot spot's change in its last usable frame, °C."""
    ended_hot: bool
    """If so, the dose of its cooling was missed, and the next baseline may have been warm."""


@dataclass(frozen=True, eq=False, repr=False)
class Thermometry:
    """A treatment's temperatures and dose, on its first frame's anatomy. NaN is no measurement."""

    stacks: Mapping[str, Stack]
    """The maps of every frame, if they were kept."""
    magnitude: Reals
    """(x, y, z): the first frame's anatomy, in the scan's units."""
    peak_temperature: Reals
    """(x, y, z): body temperature plus the greatest rise, °C."""
    dose: Dose | None
    """None for one frame, or with no frame times."""
    frames: tuple[Frame, ...]
    hottest_frame: int
    hottest: FrameMaps
    regions: Mapping[str, tuple[Integers, ...]]
    """The (x, y, z) indices of each region of `curves`."""
    unplaced_scans: frozenset[int]
    """Those whose headers do not say how long after the last they began."""
    why_no_fat: str
    """Why fat is not told from water; empty if it is."""
    parameters: Mapping[str, Parameter]
    """Each value that shaped the maps, with its origin."""
    affine: Reals | None
    """From (x, y, z) to RAS mm."""
    source: object = None
    """The series' own."""
    notes: tuple[str, ...] = ()
    """What the reader left out or put right."""
    doubts: tuple[str, ...] = ()
    """About the baselines."""

    @property
    def temperature_change(self) -> Reals:
        """float32 (x, y, z, time), °C."""
        return self._kept("temperature_change")

    @property
    def uncertainty(self) -> Reals:
        """One standard deviation of `temperature_change`, °C."""
        return self._kept("uncertainty")

    @property
    def flags(self) -> Integers:
        """(x, y, z, time): each a `Flag`."""
        return self._kept("flags")

    @property
    def species(self) -> dict[str, Reals]:
        """Those of `SPECIES_MAPS` that the echoes give, each (x, y, z, time)."""
        return {name: self._kept(name) for name in SPECIES_MAPS if name in self.stacks}

    @property
    def dose_cem43(self) -> Reals | None:
        """(x, y, z), minutes."""
        return self.dose.cem43 if self.dose else None

    @property
    def arrhenius_damage(self) -> Reals | None:
        return self.dose.arrhenius_damage if self.dose else None

    @property
    def lesion(self) -> Mask | None:
        return self.dose.lesion if self.dose else None

    @property
    def dose_is_lower_bound(self) -> Mask | None:
        return self.dose.is_lower_bound if self.dose else None

    @property
    def why_no_dose(self) -> str | None:
        if self.dose:
            return None
        if len(self.frames) == 1:
            return "One frame gives no dose."
        return (
            "The frames' times are unknown, so there is no dose. Give --frame-interval (Python: "
            "frame_times= or frame_interval=), or VolumeTiming in the sidecar."
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """(x, y, z, time)."""
        return (*self.magnitude.shape, len(self.frames))

    @cached_property
    def frame_times(self) -> Reals | None:
        """s."""
        times = [frame.time for frame in self.frames]
        return None if None in times else np.array(times)

    @cached_property
    def frame_peak(self) -> Reals:
        """The change at each frame's own hot spot, °C."""
        return np.array([frame.peak.change for frame in self.frames], np.float32)

    @cached_property
    def hot_spot(self) -> HotSpot:
        peak, stack = self.hottest.peak, self.stacks.get("temperature_change")
        curve = self.frame_peak if stack is None else stack[peak.voxel].copy()
        position = (
            None if self.affine is None else tuple((self.affine @ (*peak.voxel, 1))[:3].tolist())
        )
        return HotSpot(
            peak.voxel, self.hottest_frame, peak.change, peak.uncertainty, curve, position
        )

    @cached_property
    def curves(self) -> dict[str, Curve]:
        """For each of the user's regions."""
        values = np.array([frame.regions for frame in self.frames])
        return {name: Curve(*values[:, index].T) for index, name in enumerate(self.regions)}

    @cached_property
    def scans(self) -> list[Scan]:
        scans: list[Scan] = []
        for number, group in groupby(self.frames, lambda frame: frame.scan):
            frames, start = list(group), scans[-1].frames.stop if scans else 0
            pause = None
            if start and self.frame_times is not None and number not in self.unplaced_scans:
                pause = float(self.frame_times[start] - self.frame_times[start - 1])
            peaks = [frame.peak for frame in frames if frame.mapped_voxels] or [frames[0].peak]
            hottest, last = max(peaks, key=lambda peak: abs(peak.nearby)), peaks[-1]
            is_hot = last.nearby > max(STILL_HOT, 2 * last.uncertainty)
            scans.append(
                Scan(range(start, start + len(frames)), pause, hottest.change, last.change, is_hot)
            )
        return scans

    @property
    def blanked(self) -> Blanked | None:
        """Over all frames. If its extreme exceeds the hot spot's, the true peak may be there."""
        each = [blanked for frame in self.frames for blanked in frame.blanked.values()]
        extremes = (blanked.extreme for blanked in each)
        return Blanked(sum(b.voxels for b in each), max(extremes, key=abs)) if each else None

    @property
    def maps(self) -> dict[str, Stack]:
        """Those that it has, by the names of their files."""
        volumes = {"anatomy": self.magnitude} | {name: getattr(self, name) for name in MAPS[-5:]}
        return dict(self.stacks) | {
            name: each for name, each in volumes.items() if each is not None
        }

    def plot(self) -> Figure:
        """The overview of the report: the hot spot's slice and its curve."""
        from inbore.report.thermometry import Overlay, overview

        return overview(Overlay.of(self))

    def __repr__(self) -> str:
        spot = self.hot_spot
        lesion = f", lesion of {np.count_nonzero(self.dose.lesion)} voxels" if self.dose else ""
        return (
            f"Thermometry(method={self.parameters['method'].value!r}, shape={self.shape}, "
            f"peak {spot.peak:+.1f} °C at voxel {spot.voxel} in frame {spot.frame}{lesion}, "
            f"blanked={self.blanked})"
        )

    def _kept(self, name: str) -> NDArray[Any]:
        if name not in self.stacks:
            raise InputError(
                "Each frame's maps were not kept. Take them from update, or make the Thermometer "
                "with keep_maps=True."
            )
        stack = self.stacks[name]
        return stack.mapped() if isinstance(stack, Spooled) else stack
