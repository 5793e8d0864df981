"""A small solid of revolution, and the field that it induces around it."""

import functools
from dataclasses import dataclass
from itertools import product
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from inbore.arrays import Reals
from inbore.errors import InputError
from inbore.marker.options import SHAPES, Options, Shape
from inbore.numerics.jit import kernel

WAIST = 0.5
"""An hourglass's least diameter, over its greatest."""
_LINES = np.array([axis for axis in product((-1, 0, 1), repeat=3) if axis > (0, 0, 0)])
AXES = _LINES / np.linalg.norm(_LINES, axis=1, keepdims=True)
"""The 13 through a cube's faces, edges and corners."""
_NODES = 128
_RINGS, _TURNS = 160, 32
_RANGES = {"length": (0.1, 20, "mm"), "diameter": (0.05, 10, "mm")}


@dataclass(frozen=True)
class Implant:
    """The default is a titanium biopsy marker.

    >>> ball = Implant("sphere", diameter=2.0, susceptibility=180)
    >>> ball.field([0, 0, 2.0]).round(1).item()  # 180 × 2/3 × (1/2)³ ppm, at the pole.
    15.0
    """

    shape: Shape = Options.shape
    length: float = Options.length
    """mm. A sphere has only a diameter."""
    diameter: float = Options.diameter
    """mm, at its widest."""
    susceptibility: float = Options.susceptibility
    """ppm, SI, relative to tissue."""

    def __post_init__(self) -> None:
        if self.shape not in SHAPES:
            raise InputError(f"Unknown shape {self.shape!r}. Choose from {', '.join(SHAPES)}.")
        if self.shape == "sphere":
            object.__setattr__(self, "length", self.diameter)
        for name, (least, most, unit) in (_RANGES | {"susceptibility": (-500, 1e4, "ppm")}).items():
            value = getattr(self, name)
            if not (isinstance(value, Real) and least <= float(value) <= most):
                raise InputError(f"Cannot use {name}={value!r}. Give {least} to {most:g} {unit}.")

    def radius_at(self, height: Reals) -> Reals:
        """mm, at `height` mm along the axis from the centre, between the ends."""
        part = np.minimum(np.abs(2 * height / self.length), 1)
        if self.shape == "sphere":
            return np.asarray(self.diameter / 2 * np.sqrt(1 - part**2))
        waist = WAIST if self.shape == "hourglass" else 1.0
        return np.asarray(self.diameter / 2 * (waist + (1 - waist) * part))

    @functools.cached_property
    def volume(self) -> float:
        """mm³."""
        heights = (np.arange(_RINGS) + 0.5) / _RINGS * self.length / 2
        return float(np.pi * np.mean(self.radius_at(heights) ** 2) * self.length)

    def field(self, offsets: ArrayLike, axis: ArrayLike = (0, 0, 1)) -> Reals:
        """ppm, at `offsets` (..., 3) mm from its centre, with B0 along the third axis.

        NaN inside it.
        """
        points = np.asarray(offsets, np.float32)
        direction = np.divide(axis, np.linalg.norm(np.asarray(axis, float)))
        field, depth = self.around(points.reshape(-1, 3).T.copy(), direction, np.eye(3)[2])
        return np.where(depth > 0, np.nan, field).reshape(points.shape[:-1])

    def around(self, points: Reals, axis: Reals, b0: Reals) -> tuple[Reals, Reals]:
        """The field in ppm, and the depth under its surface in mm, at float32 points (3, n)."""
        vectors = np.array([axis, b0], np.float32)
        return _look_up(_table(self), np.float32(self.length), points, vectors)


@functools.lru_cache(maxsize=16)
def _table(implant: Implant) -> Reals:
    """Over distance and polar angle: the field's tensor (axial, radial, mixed), and the depth.

    Each is scaled by the power of the distance that keeps it finite far away.
    """
    scale = implant.length
    nearness, slant = np.meshgrid(*[np.linspace(0, 1, _NODES)] * 2, indexing="ij")
    nearness = np.minimum(nearness, 0.999)
    distance = scale * nearness / (1 - nearness)
    length = np.hypot(slant, 1 - slant)
    across, along = distance * slant / length, distance * (1 - slant) / length
    outline = _outline(implant)
    rings = np.concatenate([(outline[:, 1:] + outline[:, :-1]) / 2, np.diff(outline)])
    tensor = _surface_integrals(across.ravel(), along.ravel(), rings).reshape(_NODES, _NODES, 3)
    depth = np.minimum(implant.radius_at(along) - across, implant.length / 2 - along)
    if implant.shape == "sphere":
        depth = implant.diameter / 2 - distance
    cubed = (distance**2 + scale**2 / 16) ** 1.5
    field = implant.susceptibility * tensor * cubed[..., None]
    return np.dstack([field, depth * (1 - nearness)]).astype(np.float32)


def _outline(implant: Implant) -> Reals:
    """(radius, height), in even steps from the lower pole to the upper."""
    heights = -implant.length / 2 * np.cos(np.linspace(0, np.pi, 201))
    corners = np.pad([implant.radius_at(heights), heights], ((0, 0), (1, 1)), "edge")
    corners[0, [0, -1]] = 0
    path = np.append(0, np.cumsum(np.hypot(*np.diff(corners))))
    steps = np.linspace(0, path[-1], _RINGS + 1)
    # The steps nearest the rims move onto them, which would otherwise be cut off.
    for rim in path[[1, -2]]:
        steps[np.abs(steps - rim).argmin()] = rim
    return np.array([np.interp(steps, path, row) for row in corners])


@kernel
def _surface_integrals(across: Reals, along: Reals, rings: Reals) -> Reals:
    """The field of the magnetic charge that a unit magnetisation leaves on the surface."""
    tensor = np.zeros((len(across), 3))
    for turn in range(_TURNS):
        angle = np.pi * (turn + 0.5) / _TURNS
        cosine, sine = np.cos(angle), np.sin(angle)
        for point in range(len(across)):
            axial = radial = mixed = 0.0
            for i in range(rings.shape[1]):
                radius = rings[0, i]
                out, up = across[point] - radius * cosine, along[point] - rings[1, i]
                square = out * out + up * up + (radius * sine) ** 2
                weight = radius / (square * np.sqrt(square))
                axial -= weight * rings[2, i] * up
                mixed -= weight * rings[2, i] * out
                radial += weight * rings[3, i] * cosine * out
            tensor[point, 0] += axial / (2 * _TURNS)
            tensor[point, 1] += radial / (2 * _TURNS)
            tensor[point, 2] += mixed / (2 * _TURNS)
    return tensor


@kernel
def _look_up(table: Reals, scale: np.float32, points: Reals, vectors: Reals) -> tuple[Reals, Reals]:
    f4 = np.float32
    count = points.shape[1]
    field, depth = np.empty(count, f4), np.empty(count, f4)
    a0, a1, a2 = vectors[0, 0], vectors[0, 1], vectors[0, 2]
    b0, b1, b2 = vectors[1, 0], vectors[1, 1], vectors[1, 2]
    b_along = a0 * b0 + a1 * b1 + a2 * b2
    last = f4(_NODES - 1.001)
    for n in range(count):
        p0, p1, p2 = points[0, n], points[1, n], points[2, n]
        square, along = p0 * p0 + p1 * p1 + p2 * p2, p0 * a0 + p1 * a1 + p2 * a2
        across, distance = np.sqrt(max(square - along * along, f4(1e-8))), np.sqrt(square)
        b_across = (p0 * b0 + p1 * b1 + p2 * b2 - along * b_along) / across
        b_around = f4(1) - b_along * b_along - b_across * b_across
        axial, radial = b_along * b_along - b_around, b_across * b_across - b_around
        mixed = f4(2) * b_along * b_across * (f4(1) if along >= 0 else f4(-1))
        u, v = last * distance / (distance + scale), last * across / (across + abs(along))
        row, column = np.uint32(u), np.uint32(v)
        u, v = u - f4(row), v - f4(column)
        total = under = f4(0)
        for i in range(2):
            for j in range(2):
                share = (u if i else f4(1) - u) * (v if j else f4(1) - v)
                r, c = np.uint32(row + i), np.uint32(column + j)
                total += share * (
                    table[r, c, 0] * axial + table[r, c, 1] * radial + table[r, c, 2] * mixed
                )
                under += share * table[r, c, 3]
        softened = square + scale * scale * f4(1 / 16)
        field[n] = total / (softened * np.sqrt(softened))
        depth[n] = under * (distance + scale) / scale
    return field, depth
