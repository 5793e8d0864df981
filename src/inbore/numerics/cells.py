"""Boxes, coarse cells and neighbourhoods of a (z, y, x) grid."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from inbore.arrays import Complexes, Mask, Reals
from inbore.numerics.jit import kernel
from inbore.numerics.lanes import dot

Box = tuple[slice, ...]
Factors = tuple[int, int, int]
SMOOTHED_VARIANCE = 70 / 256
"""The share of white noise's variance that `smooth` leaves, for each axis it acts on."""


def bounding_box(mask: Mask) -> Box:
    """Of a mask that is not empty."""
    filled = (np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
    return tuple(slice(int(indices[0]), int(indices[-1]) + 1) for indices in filled)


def grown(box: Box, margin: int, shape: tuple[int, ...]) -> Box:
    """Within each slice of a (z, y, x) grid."""
    spans = zip(box[1:], shape[1:], strict=True)
    return box[0], *(slice(max(s.start - margin, 0), min(s.stop + margin, n)) for s, n in spans)


def share(part: Mask, whole: Mask) -> float:
    """The size of one mask over another's; 0 if both are empty."""
    return int(np.count_nonzero(part)) / max(int(np.count_nonzero(whole)), 1)


def neighbours(axis: int) -> tuple[Box, Box]:
    """Indices of each voxel that has a next one along `axis`, and of that next one."""
    before = (slice(None),) * axis
    return (*before, slice(None, -1)), (*before, slice(1, None))


def cell_factors(mask: Mask, across: int, order: int) -> Factors:
    """Cell sizes that leave about `across` cells across the mask, and enough for the order."""
    depth, height, width = mask.shape
    in_plane = round((np.count_nonzero(mask) / depth) ** 0.5 / across)
    z, y, x = (
        max(1, min(factor, count // (order + 2)))
        for factor, count in ((2 * depth // across, depth), (in_plane, height), (in_plane, width))
    )
    return z, y, x


@kernel
def _add_columns(row_of_cells: NDArray[Any], columns: NDArray[Any], factor: int) -> None:
    for cell in range(len(row_of_cells)):
        total = row_of_cells[cell]
        for x in range(np.uint64(cell * factor), np.uint64(min(len(columns), (cell + 1) * factor))):
            total += columns[x]
            columns[x] = 0
        row_of_cells[cell] = total


@kernel
def _cell_counts(shape: tuple[int, ...], factors: Factors) -> Factors:
    return -(-shape[0] // factors[0]), -(-shape[1] // factors[1]), -(-shape[2] // factors[2])


@kernel
def cell_sums(image: Complexes, factors: Factors) -> Complexes:
    """Sums over cells of `factors` voxels. The last cell of an axis may be smaller."""
    depth, height, width = image.shape
    sums = np.zeros(_cell_counts(image.shape, factors), np.complex64)
    columns = np.zeros(width, np.complex64)
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                columns[x] += image[z, y, x]
            if (y + 1) % factors[1] == 0 or y + 1 == height:
                _add_columns(sums[z // factors[0], y // factors[1]], columns, factors[2])
    return sums


@kernel
def cell_steps(image: Complexes, axis: int, factors: Factors) -> Complexes:
    """Sums over cells of next voxel * conj(voxel), whose angle is the phase step along `axis`."""
    depth, height, width = image.shape
    sums = np.zeros(_cell_counts(image.shape, factors), np.complex64)
    columns = np.zeros(width, np.complex64)
    dz, dy, dx = int(axis == 0), int(axis == 1), int(axis == 2)
    for z in range(depth - dz):
        for y in range(height - dy):
            here, ahead = image[z, y], image[z + dz, y + dy, dx:]
            for x in range(width - dx):
                columns[x] += dot(here[x], ahead[x])
            if (y + 1) % factors[1] == 0 or y + 1 == height - dy:
                _add_columns(sums[z // factors[0], y // factors[1]], columns, factors[2])
    return sums


def cell_means(values: Reals, weight: Reals, factors: Factors) -> Reals:
    """Weighted means over cells, and 0 in a cell of no weight."""
    sums = cell_sums((weight * (values + 1j)).astype(np.complex64), factors)
    return np.divide(sums.real, sums.imag, out=np.zeros(sums.shape), where=sums.imag > 0)


@kernel
def smooth(volume: Reals) -> Reals:
    """Binomial smoothing of one voxel's standard deviation, with zeros beyond the edges."""
    depth, height, width = volume.shape
    margin = 2 * (depth > 1)
    plane, row = (height + 4) * (width + 4), width + 4
    padded = np.zeros((depth + 2 * margin) * plane)
    for z in range(depth):
        for y in range(height):
            line = padded[(z + margin) * plane + (y + 2) * row + 2 :]
            for x in range(width):
                line[x] = volume[z, y, x]
    # Each pass reads ahead of where it writes, which moves the volume back out of its padding.
    for stride in (1, row, plane):
        if stride < plane or depth > 1:
            a, b, c = padded, padded[stride:], padded[2 * stride :]
            d, e = padded[3 * stride :], padded[4 * stride :]
            padded = np.empty(len(e))
            for i in range(len(e)):
                padded[i] = (a[i] + e[i] + 4 * (b[i] + d[i]) + 6 * c[i]) / 16
    smoothed = np.empty(volume.shape)
    for z in range(depth):
        for y in range(height):
            line = padded[z * plane + y * row :]
            for x in range(width):
                smoothed[z, y, x] = line[x]
    return smoothed
