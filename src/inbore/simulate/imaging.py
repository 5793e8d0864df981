"""Where and when a heated scene is imaged."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from inbore.arrays import Complexes, Reals
from inbore.errors import InputError
from inbore.physics import hertz_per_ppm
from inbore.series import Series
from inbore.simulate.limits import check_counts, check_numbers
from inbore.simulate.pennes import Points

MOST_SAMPLES = 2**27
"""1 GiB of images."""
_DIRECTIONS = {
    "axial": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "coronal": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
    "sagittal": ((0, 1, 0), (0, 0, 1), (1, 0, 0)),
}
"""Of x, y and z, in RAS."""


@dataclass(frozen=True, kw_only=True)
class Imaging:
    """Lengths are in mm, times in s and the field in T. The middle voxel is at the origin."""

    plane: Literal["axial", "coronal", "sagittal"]
    field_of_view: float
    slice_spacing: float
    size: int
    slices: int
    frames: int
    frame_interval: float
    echo_time: float
    field_strength: float
    phase_sign: int
    coils: int = 1
    echoes: int = 1
    echo_spacing: float = 0.0
    has_fine_grid: bool = True
    """Whether tissue is drawn finer than the voxels, which limits the size and the slices."""

    def __post_init__(self) -> None:
        check_counts(
            size=(self.size, 32, 512) if self.has_fine_grid else (self.size, 16, 2048),
            slices=(self.slices, 1, 15 if self.has_fine_grid else 1024),
            frames=(self.frames, 2, 20_000),
            coils=(self.coils, 1, 32),
            echoes=(self.echoes, 1, 32),
        )
        check_numbers(frame_interval=(self.frame_interval, 0.001, 600))
        if (samples := np.prod(self.shape, dtype=float)) > MOST_SAMPLES:
            raise InputError(
                f"Cannot simulate {samples:,.0f} samples: the most is {MOST_SAMPLES:,}. Give a "
                "smaller size, or fewer slices, frames, echoes or coils."
            )
        # A series checks the rest.
        self.series(np.broadcast_to(np.complex64(0), self.shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.size, self.size, self.slices, self.frames, self.echoes, self.coils

    @property
    def voxel(self) -> float:
        """Its width in the plane, mm."""
        return self.field_of_view / self.size

    @property
    def frame_times(self) -> Reals:
        return np.arange(self.frames, dtype=float) * self.frame_interval

    @property
    def echo_times(self) -> Reals:
        return self.echo_time + np.arange(self.echoes, dtype=float) * self.echo_spacing

    @property
    def radians_per_ppm(self) -> Reals:
        """Of the stored phase, at each echo."""
        frequency = hertz_per_ppm(self.field_strength, self.phase_sign)
        return (2 * np.pi * frequency * self.echo_times).astype(np.float32)

    def points(self, per_voxel: int = 1) -> Points:
        """A grid that many times finer in the plane, which starts at the first voxel's centre."""
        across = (np.arange(self.size * per_voxel) / per_voxel - self.size // 2) * self.voxel
        through = (np.arange(self.slices) - self.slices // 2) * self.slice_spacing
        x, y, z = (along.astype(np.float32) for along in np.ix_(across, across, through))
        return x, y, z

    def series(self, data: Complexes) -> Series:
        affine = np.eye(4)
        spacing = self.voxel, self.voxel, self.slice_spacing
        affine[:3, :3] = np.transpose(_DIRECTIONS[self.plane]) * spacing
        affine[:3, 3] = -affine[:3, :3] @ np.floor_divide(self.shape[:3], 2)
        known = "echo_times", "field_strength", "phase_sign", "frame_times", "affine"
        return Series(
            data,
            self.echo_times,
            self.field_strength,
            self.phase_sign,
            self.frame_times,
            affine,
            origins=dict.fromkeys(known, "simulation"),
        )
