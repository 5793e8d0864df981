"""Masks and regions: a boolean array on the scan's grid, or a centre and a radius."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from inbore.arrays import Mask, Reals
from inbore.errors import RegionError
from inbore.series import Series


@dataclass(frozen=True)
class VoxelBall:
    """The voxels within `radius` of `centre`, both in voxel indices from 0.

    A centre (x, y) gives the same disc in every slice; (x, y, z) gives a ball.
    """

    centre: Sequence[float]
    radius: float

    def __post_init__(self) -> None:
        _check_ball(self.centre, self.radius, (2, 3), "(x, y) or (x, y, z)")

    def __str__(self) -> str:
        return f"within {self.radius:g} voxels of voxel {_listed(self.centre)}"

    def mask(self, series: Series) -> Mask:
        offsets = zip(np.indices(series.grid_shape, sparse=True), self.centre, strict=False)
        inside = sum((index - centre) ** 2 for index, centre in offsets) <= self.radius**2
        return np.broadcast_to(inside, series.grid_shape)


@dataclass(frozen=True)
class WorldBall:
    """The voxels within `radius` mm of `centre`, which is in RAS mm."""

    centre: Sequence[float]
    radius: float

    def __post_init__(self) -> None:
        _check_ball(self.centre, self.radius, (3,), "(R, A, S)")

    def __str__(self) -> str:
        return f"within {self.radius:g} mm of RAS {_listed(self.centre)}"

    def mask(self, series: Series) -> Mask:
        if series.affine is None:
            raise RegionError(
                "The scan has no orientation, so a region in millimetres cannot be placed. "
                "Give the region in voxels."
            )
        x, y, z = np.indices(series.grid_shape, sparse=True)
        squares = sum(
            (row[0] * x + row[1] * y + row[2] * z + row[3] - centre) ** 2
            for row, centre in zip(series.affine[:3], self.centre, strict=True)
        )
        return np.asarray(squares <= self.radius**2)


Region = ArrayLike | VoxelBall | WorldBall


def on_grid(values: ArrayLike, series: Series, name: str) -> Reals:
    """`values` as (x, y, z). An (x, y) array serves every slice."""
    array = np.asarray(None if isinstance(values, tuple) else values)  # As ((x, y), radius).
    if array.dtype.kind not in "biuf":
        raise RegionError(
            f"The {name} is not a real array. Give an array on the scan's grid (inbore.read_mask "
            "reads one from a file), a VoxelBall or a WorldBall."
        )
    shape = (*array.shape, 1)[:3] if set(array.shape[3:]) <= {1} else array.shape
    if shape != series.grid_shape and array.shape != series.grid_shape[:2]:
        raise RegionError(
            f"The {name} has shape {array.shape}, but the scan's grid is {series.grid_shape}. "
            "Give it on the scan's grid."
        )
    return np.broadcast_to(array.reshape(shape), series.grid_shape)


def as_mask(region: Region, series: Series, name: str) -> Mask:
    """`region` as a non-empty boolean (x, y, z). Positive values are inside."""
    if isinstance(region, VoxelBall | WorldBall):
        mask = region.mask(series)
    else:
        mask = on_grid(region, series, name) > 0
    if not mask.any():
        raise RegionError(
            f"The {name} is empty: it holds no voxel of the {series.grid_shape} grid. "
            "Check its place and size, or leave it out."
        )
    return mask


def described(value: Any) -> Any:
    """An option, which may be a region, as plain JSON."""
    if isinstance(value, VoxelBall | WorldBall):
        return str(value)
    if np.ndim(value):
        return f"a mask of {np.count_nonzero(np.greater(value, 0))} voxels"
    return value.item() if isinstance(value, np.generic) else value


def _check_ball(centre: Sequence[float], radius: float, lengths: Sequence[int], form: str) -> None:
    if len(centre) not in lengths or not np.isfinite([*centre, radius]).all() or radius <= 0:
        raise RegionError(
            f"Cannot place a ball of radius {radius} at {_listed(centre)}. "
            f"Give a centre {form} and a positive radius."
        )


def _listed(centre: Sequence[float]) -> str:
    return f"({', '.join(f'{value:g}' for value in centre)})"
