"""The place of a frame's greatest change."""

import numpy as np

from inbore.arrays import Reals
from inbore.numerics.jit import kernel
from inbore.numerics.noise import median
from inbore.thermometry.frame_maps import Peak

_DIM = 1.0
"""°C of uncertainty."""


def peak_of(degrees: Reals, deviation: Reals) -> Peak:
    """Of (z, y, x) maps. Its change is NaN if no voxel is measured."""
    degrees = _without_wild_noise(degrees, deviation)
    total, x, y, z = _strongest(degrees)
    # Nine windows tie over a focus one voxel wide, so move to a neighbour that is far higher.
    top, left = max(y - 1, 0), max(x - 1, 0)
    window = np.abs(degrees[z, top : y + 2, left : x + 2])
    window[np.isnan(window)] = 0
    if window[y - top, x - left] < 0.8 * window.max():
        row, column = np.unravel_index(window.argmax(), window.shape)
        x, y = left + int(column), top + int(row)
    return Peak((x, y, z), float(degrees[z, y, x]), float(deviation[z, y, x]), total / 9)


def _without_wild_noise(degrees: Reals, deviation: Reals) -> Reals:
    """NaN in the few voxels so dim that their noise would outdo a real change."""
    sample = deviation.ravel()[::17]
    limit = max(_DIM, 3 * median(sample[sample == sample]))
    dim = deviation > limit
    dim[dim] = np.abs(degrees[dim]) < 5 * deviation[dim]
    return np.where(dim, np.float32(np.nan), degrees) if dim.any() else degrees


@kernel
def _strongest(volume: Reals) -> tuple[float, int, int, int]:
    """The 3 × 3 sum about a measured voxel that is furthest from 0, and its (x, y, z)."""
    depth, height, width = volume.shape
    best, size = (0.0, 0, 0, 0), np.float32(-1)
    rows, sums = np.zeros((height + 2, width), np.float32), np.empty(width, np.float32)
    line = np.zeros(width + 2, np.float32)
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                line[x + 1] = 0 if np.isnan(volume[z, y, x]) else volume[z, y, x]
            for x in range(width):
                rows[y + 1, x] = line[x] + line[x + 1] + line[x + 2]
        for y in range(height):
            for x in range(width):
                sums[x] = rows[y, x] + rows[y + 1, x] + rows[y + 2, x]
            for x in range(width):
                if abs(sums[x]) > size and not np.isnan(volume[z, y, x]):
                    best, size = (float(sums[x]), x, y, z), abs(sums[x])
    return best
