"""What thermometry gives back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from inbore.arrays import Reals
from inbore.numerics.jit import kernel
from inbore.series import Parameter
from inbore.thermometry.frame_maps import Blanked, FrameMaps

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class HotSpot:
    """The place of the greatest change, whether heating or cooling."""

    voxel: tuple[int, int, int]
    """(x, y, z)."""
    frame: int
    curve: Reals
    """The change at that voxel in each frame, °C."""
    position_ras_mm: tuple[float, ...] | None

    @property
    def peak(self) -> float:
        """The change at `voxel` in `frame`, °C."""
        return float(self.curve[self.frame])


@dataclass(frozen=True, eq=False, repr=False)
class Thermometry:
    """The temperature change in every frame of a series."""

    temperature_change: Reals
    """float32 (x, y, z, time), °C; NaN where there is no measurement."""
    magnitude: Reals
    """(x, y, z): the first frame's anatomy, in the scan's units."""
    frames: tuple[FrameMaps, ...]
    parameters: Mapping[str, Parameter]
    """Each value that shaped the maps, with its origin."""
    affine: Reals | None
    """From (x, y, z) to RAS mm."""
    source: object = None
    """The series' own."""
    notes: tuple[str, ...] = ()
    """What the reader left out of the series, or put right."""

    @property
    def frame_times(self) -> Reals | None:
        """s."""
        times = [frame.time for frame in self.frames]
        return None if None in times else np.array(times)

    @cached_property
    def _frame_peaks(self) -> list[tuple[float, int, int, int]]:
        volumes = self.temperature_change.T
        return [
            _on_its_summit(volume, *_strongest(np.ascontiguousarray(volume))) for volume in volumes
        ]

    @cached_property
    def frame_peak(self) -> Reals:
        """The change at each frame's own hot spot, which follows one that moves, °C."""
        places = enumerate(self._frame_peaks)
        return np.array([self.temperature_change[x, y, z, t] for t, (_, x, y, z) in places])

    @cached_property
    def hot_spot(self) -> HotSpot:
        """Found by the mean of 3 × 3 voxels, so that one noisy voxel cannot claim it."""
        frame = int(np.argmax([peak[0] for peak in self._frame_peaks]))
        _, x, y, z = self._frame_peaks[frame]
        position = None if self.affine is None else tuple((self.affine @ (x, y, z, 1))[:3].tolist())
        return HotSpot((x, y, z), frame, self.temperature_change[x, y, z].copy(), position)

    @property
    def blanked(self) -> Blanked | None:
        """Over all frames. If its extreme exceeds the hot spot's, the true peak may be there."""
        each = [blanked for frame in self.frames for blanked in frame.blanked.values()]
        extremes = (blanked.extreme for blanked in each)
        return Blanked(sum(b.voxels for b in each), max(extremes, key=abs)) if each else None

    @property
    def maps(self) -> dict[str, Reals]:
        """By the names of their files."""
        return {"temperature_change": self.temperature_change, "anatomy": self.magnitude}

    def plot(self) -> Figure:
        """The overview of the report: the hot spot's slice and its curve."""
        from inbore.report.thermometry import Overlay, overview

        return overview(Overlay.of(self))

    def __repr__(self) -> str:
        spot = self.hot_spot
        return (
            f"Thermometry(method={self.parameters['method'].value!r}, "
            f"shape={self.temperature_change.shape}, peak {spot.peak:+.1f} °C at voxel "
            f"{spot.voxel} in frame {spot.frame}, blanked={self.blanked})"
        )


def _on_its_summit(
    volume: Reals, score: float, x: int, y: int, z: int
) -> tuple[float, int, int, int]:
    """Nine windows tie over a focus one voxel wide, so move to a neighbour that is far higher."""
    top, left = max(y - 1, 0), max(x - 1, 0)
    window = np.nan_to_num(np.abs(volume[z, top : y + 2, left : x + 2]))
    if window[y - top, x - left] >= 0.8 * window.max():
        return score, x, y, z
    row, column = np.unravel_index(window.argmax(), window.shape)
    return score, left + int(column), top + int(row), z


@kernel
def _strongest(volume: Reals) -> tuple[float, int, int, int]:
    """The greatest |3 × 3 sum| about a measured voxel, and its (x, y, z). NaN counts as 0."""
    depth, height, width = volume.shape
    best = (-1.0, 0, 0, 0)
    padded = np.zeros((height + 2, width + 2), np.float32)
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                padded[y + 1, x + 1] = 0 if np.isnan(volume[z, y, x]) else volume[z, y, x]
        for y in range(height):
            for x in range(width):
                total = 0.0
                for j in range(3):
                    total += padded[y + j, x] + padded[y + j, x + 1] + padded[y + j, x + 2]
                if abs(total) > best[0] and not np.isnan(volume[z, y, x]):
                    best = (abs(total), x, y, z)
    return best
