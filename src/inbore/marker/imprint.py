"""What an implant changes in the images of the tissue and air round it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod

import numpy as np

from inbore.arrays import Reals
from inbore.errors import InputError
from inbore.marker.acquisition import Acquisition, Box
from inbore.marker.implant import Implant
from inbore.marker.spins import Grid, image

Surroundings = Callable[[Grid, Reals], tuple[Reals, Reals]]
"""Gives the density and the off-resonance in Hz, without the implant, on a grid moved to it."""


def gel(grid: Grid, position: Reals, frequency: float = 0.0) -> tuple[Reals, Reals]:
    return np.ones(grid.shape, np.float32), np.full(grid.shape, frequency, np.float32)


def reach(implant: Implant, acquisition: Acquisition, hertz: float) -> float:
    """The distance at which its field has fallen to `hertz` at the poles, mm."""
    moment = abs(implant.susceptibility) * acquisition.hertz_per_ppm * implant.volume
    return max(float(np.cbrt(moment / (2 * np.pi * hertz))), implant.length / 2 + 1)


@dataclass(frozen=True, eq=False)
class Imprint:
    """Sums over spins that move with the implant, so that the image varies smoothly with it."""

    implant: Implant
    acquisition: Acquisition
    grid: Grid
    """Centred on 0."""

    @classmethod
    def graded(
        cls,
        implant: Implant,
        acquisition: Acquisition,
        faintest: float,
        coarseness: float,
        most_cells: int = 4_000_000,
    ) -> Imprint:
        """Out to a field of `faintest` Hz, on cells that grow outwards to about a voxel."""
        radius, core = reach(implant, acquisition, faintest), reach(implant, acquisition, 1500)
        edges = []
        for size in acquisition.voxel:
            widest = min(0.75 * coarseness, 1.0) * min(size, max(1.3, 0.5 * core))
            finest = min(0.1 * core * coarseness * (size / acquisition.voxel[2]) ** 0.3, widest)
            side = [0.0]
            while side[-1] < radius:
                side.append(side[-1] + min(finest * np.hypot(1, side[-1] / core), widest))
            edges.append(np.concatenate([np.negative(side[:0:-1]), side]))
        if prod(map(len, edges)) > most_cells:
            raise InputError(
                f"The implant's field reaches {radius:.0f} mm, which is too far to model on these "
                "voxels. Check its length and diameter, in mm, and its susceptibility, in ppm."
            )
        return cls(implant, acquisition, Grid.between(edges))

    def __call__(
        self,
        box: Box,
        position: Reals,
        axis: Reals,
        strength: float = 1.0,
        surroundings: Surroundings = gel,
    ) -> Reals:
        """(bin, slab, phase, readout). `strength` scales its cross-section, and so its moment."""
        field, depth = self._around(tuple(axis))
        density, frequency = surroundings(self.grid, position)
        swelling = (strength**0.5 - 1) * self._mean_radius
        outside = (0.5 - (depth + np.float32(swelling)) * self._sharpness).clip(0, 1)
        spins = density * outside, frequency + np.float32(strength) * field
        return image(self.acquisition, box, self.grid.moved(position), spins, (-density, frequency))

    @cached_property
    def _around(self) -> Callable[[tuple[float, ...]], tuple[Reals, Reals]]:
        points = self.grid.cells[:3]
        radius = min(float(nodes[-1]) for nodes in self.grid.nodes)
        # A field that ended abruptly would pile signal up at the grid's edge.
        taper = np.maximum(1 - (np.sum(points**2, axis=0) / radius**2) ** 3, 0)
        hertz = (self.acquisition.hertz_per_ppm * taper).astype(np.float32)

        @lru_cache(maxsize=16)
        def around(axis: tuple[float, ...]) -> tuple[Reals, Reals]:
            field, depth = self.implant.around(points, np.array(axis), self.acquisition.b0)
            return (field * hertz).reshape(self.grid.shape), depth.reshape(self.grid.shape)

        return around

    @cached_property
    def _mean_radius(self) -> float:
        return float(np.sqrt(self.implant.volume / self.implant.length / np.pi))

    @cached_property
    def _sharpness(self) -> np.float32:
        return np.float32(1 / np.mean([widths.min() for widths in self.grid.widths]))
