"""Ellipsoids of air: the explanation that competes with metal."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from inbore.arrays import Reals
from inbore.marker.acquisition import Acquisition
from inbore.marker.spins import Grid, Spins
from inbore.numerics.jit import kernel

SUSCEPTIBILITY = 9.0
"""Of air, ppm, relative to tissue."""

_PAIRS = np.zeros((3, 3, 3))
_PAIRS[range(3), [0, 0, 1], [1, 2, 2]] = 0.5**0.5
STRAINS = np.array(
    [
        np.eye(3),
        np.diag([1, -1, 0]) / 2**0.5,
        np.diag([1, 1, -2]) / 6**0.5,
        *(_PAIRS + _PAIRS.transpose(0, 2, 1)),
    ]
)
"""Swelling, and the five ways to change shape at one volume."""


@dataclass(frozen=True, eq=False)
class Void:
    centre: Reals
    """mm."""
    strains: Reals
    """Of a ball of radius 1 mm, in logarithms: one for a bubble, or six for a cavity."""

    @classmethod
    def bubble(cls, centre: Reals, radius: float) -> Void:
        return cls(centre, np.log([radius]))

    @classmethod
    def cavity(cls, centre: Reals, radii: Reals, directions: Reals) -> Void:
        logarithm = directions * np.log(radii) @ directions.T
        return cls(centre, np.sum(STRAINS * logarithm, axis=(1, 2)) / [3, 1, 1, 1, 1, 1])

    @property
    def is_bubble(self) -> bool:
        return len(self.strains) == 1

    @property
    def size(self) -> int:
        """The number of its parameters."""
        return 3 + len(self.strains)

    @cached_property
    def radius(self) -> float:
        """Of the ball of the same volume, mm."""
        return float(np.exp(self.strains[0]))

    @cached_property
    def principal(self) -> tuple[Reals, Reals]:
        """Its rising semi-axes, mm, and their directions as columns."""
        if self.is_bubble:
            return np.full(3, self.radius), STRAINS[0]
        logarithm = self.strains @ STRAINS.reshape(-1, 9)
        values, directions = np.linalg.eigh(logarithm.reshape(3, 3))
        return np.exp(values), directions

    @cached_property
    def extent(self) -> Reals:
        """How far it reaches from its centre along each axis, mm."""
        radii, directions = self.principal
        return np.asarray(np.linalg.norm(directions * radii, axis=1))

    def stepped(self, step: Reals) -> Void:
        return Void(self.centre + step[:3], self.strains + step[3:])

    def outside(self, points: Reals) -> tuple[Reals, Reals]:
        """About how far points (..., 3) lie outside its wall, mm; and the wall's normal there."""
        radii, directions = self.principal
        scaled = (points - self.centre) @ directions / radii + 1e-9
        slope = scaled / radii @ directions.T
        size, steepness = (np.linalg.norm(v, axis=-1, keepdims=True) for v in (scaled, slope))
        return ((size - 1) * size / steepness)[..., 0], slope / steepness


def carved(
    spins: Spins,
    voids: Sequence[Void],
    acquisition: Acquisition,
    grid: Grid,
    origin: Reals,
    beside: Sequence[Void] = (),
) -> Spins:
    """Those spins, less the voids and in their field, on a grid that is moved to `origin`.

    The voids `beside` them are in the spins already.
    """
    density, hertz = spins[0].copy(), spins[1].copy()
    for void in voids:
        radii, directions = void.principal
        poles = SUSCEPTIBILITY * acquisition.hertz_per_ppm * radii.prod()
        for other in (*voids, *beside):
            if other.radius > void.radius:
                poles *= _clear_of(void, other)
        rows = (
            *directions.T,
            radii**2,
            acquisition.b0 @ directions,
            void.centre - origin,
            [poles] * 3,
        )
        _carve(density.ravel(), hertz.ravel(), grid.cells, np.array(rows, np.float32))
    return density, hertz


@lru_cache(maxsize=256)
def _clear_of(void: Void, larger: Void) -> float:
    """The share of a void that lies outside a larger one. Air in both must count once, or a
    bubble inside a cavity would pass for a marker."""
    distance, normal = larger.outside(void.centre)
    radii, directions = void.principal
    height = np.clip(distance / np.linalg.norm(normal @ directions * radii), -1, 1)
    return float((2 + 3 * height - height**3) / 4)


@kernel
def _carve(density: Reals, hertz: Reals, cells: Reals, void: Reals) -> None:
    """Outside, an ellipsoid has the field of the confocal one through the point, of equal moment.

    Its demagnetising factors are a blend that is exact for a ball, a cylinder and a sheet, and to
    first order near a ball.
    """
    f4 = np.float32
    one, zero = f4(1), f4(0)
    m00, m01, m02 = void[0, 0], void[0, 1], void[0, 2]
    m10, m11, m12 = void[1, 0], void[1, 1], void[1, 2]
    m20, m21, m22 = void[2, 0], void[2, 1], void[2, 2]
    a0, a1, a2 = void[3, 0], void[3, 1], void[3, 2]
    b0, b1, b2 = void[4, 0], void[4, 1], void[4, 2]
    c0, c1, c2, poles = void[5, 0], void[5, 1], void[5, 2] + f4(1e-4), void[6, 0]
    i0, i1, i2 = one / a0, one / a1, one / a2
    zs, ys, xs, depths, heights, widths = cells[0], cells[1], cells[2], cells[3], cells[4], cells[5]
    for i in range(len(density)):
        z, y, x = zs[i] - c0, ys[i] - c1, xs[i] - c2
        p0, p1, p2 = (
            m00 * z + m01 * y + m02 * x,
            m10 * z + m11 * y + m12 * x,
            m20 * z + m21 * y + m22 * x,
        )
        n0, n1, n2 = p0 * i0, p1 * i1, p2 * i2
        square = p0 * n0 + p1 * n1 + p2 * n2
        dz = (n0 * m00 + n1 * m10 + n2 * m20) * depths[i]
        dy = (n0 * m01 + n1 * m11 + n2 * m21) * heights[i]
        dx = (n0 * m02 + n1 * m12 + n2 * m22) * widths[i]
        share = f4(0.5) + (square - np.sqrt(square)) / np.sqrt(dz * dz + dy * dy + dx * dx)
        density[i] *= min(max(share, zero), one)
        grown = max((square - one) * square / (n0 * n0 + n1 * n1 + n2 * n2), zero)
        n0, n1, n2 = p0 / (a0 + grown), p1 / (a1 + grown), p2 / (a2 + grown)
        square = p0 * n0 + p1 * n1 + p2 * n2
        steepness = one / (n0 * n0 + n1 * n1 + n2 * n2)
        grown = max(grown + (square - one) * square * steepness, zero)
        r0, r1, r2 = one / np.sqrt(a0 + grown), one / np.sqrt(a1 + grown), one / np.sqrt(a2 + grown)
        t0, t1, t2 = b0 * b0 * r0, b1 * b1 * r1, b2 * b2 * r2
        factor = f4(0.8) * (t0 + t1 + t2) / (r0 + r1 + r2)
        factor += f4(0.2) * (t0 * r0 + t1 * r1 + t2 * r2) / (r0 * r0 + r1 * r1 + r2 * r2)
        facing = n0 * b0 + n1 * b1 + n2 * b2
        hertz[i] += poles * r0 * r1 * r2 * (facing * facing * steepness - factor)
