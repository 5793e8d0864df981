"""Organs with soft edges, and textures, on a grid finer than the voxels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.simulate.imaging import Imaging
from inbore.simulate.pennes import Points
from inbore.simulate.textures import smooth_noise

_EDGE = 0.5
"""Voxels over which an edge rises. A sharper one would alias on the scanner's fine grid."""


@dataclass(frozen=True, eq=False)
class Canvas:
    """Lengths are in mm. A shape is given by its depth: about how far inside it each point lies."""

    imaging: Imaging
    per_voxel: int
    random: np.random.Generator

    @cached_property
    def points(self) -> Points:
        return self.imaging.points(self.per_voxel)

    def texture(self, scale: float) -> Reals:
        """A new one, of unit variance, with features of that size."""
        extent = np.array([self.imaging.field_of_view] * 2 + [np.ptp(self.points[2])])
        nodes = [along.ravel() - along.min() for along in self.points]
        return smooth_noise(extent, scale, self.random)(nodes)

    def oval(
        self, centre: Sequence[float], radii: Sequence[float], squareness: float = 2.0
    ) -> Reals:
        """A third radius is through the slices; with none, every slice is alike."""
        offsets = [
            np.abs(along - float(middle)) / float(radius)
            for along, middle, radius in zip(self.points, [*centre, 0], radii, strict=False)
        ]
        size = sum(offset**squareness for offset in offsets) ** (1 / squareness)
        return np.asarray((1 - size) * float(min(radii[:2])))

    def filled(self, depth: Reals) -> Reals:
        """The share of each point that a shape fills."""
        return np.asarray(np.clip(0.5 + depth / (_EDGE * self.imaging.voxel), 0, 1))

    def painted(self, under: Reals | float, depth: Reals, value: Reals | float) -> Reals:
        return np.asarray(under + self.filled(depth) * (value - under))

    def voxels_in(self, depth: Reals) -> Mask:
        """Those whose centre is inside a shape."""
        centres = depth[:: self.per_voxel, :: self.per_voxel]
        return np.broadcast_to(centres > 0, self.imaging.shape[:3])
