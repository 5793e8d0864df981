"""The tissue and air of a breast after a biopsy, at any points that are asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import fft, stats

from inbore.arrays import Reals
from inbore.marker.air import SUSCEPTIBILITY as AIR
from inbore.marker.spins import Grid
from inbore.simulate.textures import smooth_noise

Anatomy = Literal["breast", "site", "gel"]
Field = Callable[[Grid], Reals]

FAT_SHIFT, FAT_SUSCEPTIBILITY = -3.4, 0.6
"""ppm."""
_SKIN = 1.5
"""mm."""


@dataclass(frozen=True, eq=False)
class Pocket:
    """An ellipsoid, whose wall may be lumpy."""

    centre: Reals
    radii: Reals
    directions: Reals
    """As columns."""
    lumps: Reals
    """(lump, 4): a wave vector in 1/mm, and a height in mm."""
    content: Literal["air", "plastic", "blood"] = "air"

    @classmethod
    def ball(cls, centre: Reals, radius: float) -> Pocket:
        return cls(centre, np.full(3, radius), np.eye(3), np.zeros((0, 4)))

    def outside(self, points: Reals) -> Reals:
        """About how far points (..., 3) lie outside its wall, mm."""
        offsets = points - self.centre.astype(points.dtype)
        scaled = offsets @ (self.directions / self.radii).astype(points.dtype) + 1e-6
        size = np.linalg.norm(scaled, axis=-1)
        distance = (
            (size - 1) * size / np.linalg.norm(scaled / self.radii.astype(points.dtype), axis=-1)
        )
        for *wave, height in self.lumps:
            distance += height * np.sin(offsets @ wave + 1)
        return np.asarray(distance)

    def share(self, grid: Grid) -> tuple[tuple[slice, ...], Reals]:
        """The cells that it may reach, and how much of each it fills."""
        reach = np.linalg.norm(self.directions * self.radii, axis=1) + self.lumps[:, 3].sum() + 1
        cells = tuple(
            slice(*np.searchsorted(nodes, [middle - far, middle + far]))
            for nodes, middle, far in zip(grid.nodes, self.centre, reach, strict=True)
        )
        nodes, widths = (
            [row[c] for row, c in zip(rows, cells, strict=True)]
            for rows in (grid.nodes, grid.widths)
        )
        distance = self.outside(np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1))
        return cells, np.clip(0.5 - 3 * distance / sum(np.ix_(*widths)), 0, 1)


@dataclass(frozen=True, eq=False)
class Breast:
    """Points are (slab, phase, readout), mm. The readout runs from the back to the nipple."""

    extent: Reals
    anatomy: Anatomy
    fatness: Field
    """Positive in fat."""
    grain: Field
    shading: Field
    gland: float
    """Its brightness, over fat's."""

    @classmethod
    def random(cls, anatomy: Anatomy, extent: Reals, random: np.random.Generator) -> Breast:
        lobes = smooth_noise(extent, random.uniform(1.4, 3.5), random)
        threshold = np.float32(stats.norm.isf(random.uniform(0.2, 0.8)))
        grain, roughness = smooth_noise(extent, 0.8, random), np.float32(random.uniform(0.06, 0.1))
        coils = smooth_noise(extent, 30.0, random)
        depth = np.float32(random.uniform(0.1, 0.5 if anatomy == "site" else 0.25))
        return cls(
            extent,
            anatomy,
            lambda grid: lobes(grid.nodes) - threshold,
            lambda grid: 1 + roughness * grain(grid.nodes),
            lambda grid: np.exp(depth * coils(grid.nodes)),
            random.uniform(0.55, 0.8),
        )

    def under_skin(self, z: Reals, y: Reals, x: Reals) -> Reals:
        """About how deep in the body a point is, mm. A lung lies behind the chest wall."""
        thickness, height, length = self.extent.tolist()
        wall, wide, long = 0.27 * length, 0.33 * height, 0.58 * length
        across, forward = (y - height / 2) / wide, np.maximum(x - wall, 0) / long
        size = np.sqrt(across**2 + forward**2 + 1e-6)
        breast = (1 - size) * size / np.sqrt((across / wide) ** 2 + (forward / long) ** 2 + 1e-9)
        from_lung = x - 0.1 * length - 6 * across**2
        depth = np.minimum(np.maximum(breast, wall - x), from_lung)
        return np.asarray(depth - (z - thickness / 2) ** 2 / 90)

    def spins(self, pockets: Sequence[Pocket], grid: Grid) -> tuple[Reals, Reals, Reals]:
        """Brightness, chemical shift in ppm, and susceptibility in ppm."""
        body, fat, brightness = np.ones((3, *grid.shape), np.float32)
        if self.anatomy == "gel":
            fat *= 0
        else:
            fat = np.clip(0.5 + 8 * self.fatness(grid), 0, 1)
            if self.anatomy == "breast":
                depth = self.under_skin(*np.ix_(*grid.nodes))
                body = np.clip(0.5 + depth / grid.widths[2].mean(), 0, 1)
                fat = np.maximum(fat, depth < 4 * _SKIN) * np.clip(2 * (depth - _SKIN), 0, 1)
            brightness = (
                (self.gland + (1 - self.gland) * fat) * self.grain(grid) * self.shading(grid)
            )
        air = 1 - body
        for pocket in pockets:
            cells, share = pocket.share(grid)
            if pocket.content == "blood":
                brightness[cells] *= 1 - 0.3 * share
                fat[cells] *= 1 - share
            else:
                body[cells] *= 1 - share
            if pocket.content == "air":
                air[cells] += (1 - air[cells]) * share
        return brightness * body, FAT_SHIFT * fat, AIR * air + FAT_SUSCEPTIBILITY * fat * body


def induced_field(susceptibility: Reals, grid: Grid, b0: Reals) -> Reals:
    """ppm, on an even grid, by the dipole kernel in k-space."""
    shape = [fft.next_fast_len(int(1.15 * size), real=True) for size in grid.shape]
    padded = np.pad(
        susceptibility, [(0, a - b) for a, b in zip(shape, grid.shape, strict=True)], "symmetric"
    )
    waves = [fft.fftfreq(size, widths[0]) for size, widths in zip(shape, grid.widths, strict=True)]
    z, y, x = np.ix_(
        *(along.astype(np.float32) for along in (*waves[:2], np.abs(waves[2][: shape[2] // 2 + 1])))
    )
    bz, by, bx = b0.tolist()
    dipole = 1 / 3 - (bz * z + by * y + bx * x) ** 2 / (z * z + y * y + x * x + 1e-12)
    dipole[0, 0, 0] = 0
    spectrum = fft.rfftn(padded, workers=-1)
    spectrum *= dipole
    return np.asarray(fft.irfftn(spectrum, shape, workers=-1)[tuple(map(slice, grid.shape))])
