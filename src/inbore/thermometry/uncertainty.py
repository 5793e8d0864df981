"""The standard deviation of a phase shift, as the map itself shows it."""

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.numerics.jit import kernel
from inbore.numerics.noise import MEDIAN_OF_NORMAL, median

_SAMPLES, _FEWEST = 3000, 20
_LAG = 2
"""Interpolated images have nearly the same noise in neighbours."""
_MISPLACEMENT = 0.1
"""Voxels."""
_NOISE_AS_MISFIT = 0.15
_FINEST = 1e-5
"""rad."""


def variance(shift: Reals, snr: Reals, misfit: float | None = None) -> Reals:
    """Noise, at the level that the map's roughness shows, and the background's `misfit` (rad).

    With no `misfit`, it is taken from the spread of the map, most of which is unheated.
    """
    bends, values, qualities = _sampled(shift, snr, int(np.count_nonzero(snr > 0)) // _SAMPLES | 1)
    level = median(bends) / MEDIAN_OF_NORMAL if len(bends) >= _FEWEST else 1.0
    if misfit is None:
        misfit = max(median((values / MEDIAN_OF_NORMAL) ** 2 - (level / qualities) ** 2), 0) ** 0.5
    else:  # Resampled noise is smoother than the fit expects, and part of it passes for misfit.
        misfit = (
            max(misfit**2 - _NOISE_AS_MISFIT * (level / (median(qualities) or 1)) ** 2, 0) ** 0.5
        )
    return np.asarray((level / np.maximum(snr, np.float32(0.1))) ** 2 + (misfit**2 + _FINEST**2))


@kernel
def misplacement(shift: Reals, measured: Mask) -> Reals:
    """The variance from the slope of the heat, where a deformation has placed it only roughly."""
    depth, height, width = shift.shape
    errors = np.zeros(shift.shape, np.float32)
    for z in range(depth):
        for y in range(1, height - 1):
            above, row, below, known = shift[z, y - 1], shift[z, y], shift[z, y + 1], measured[z]
            for x in range(width - 2):
                down = (below[x + 1] - above[x + 1]) * (known[y - 1, x + 1] & known[y + 1, x + 1])
                across = (row[x + 2] - row[x]) * (known[y, x] & known[y, x + 2])
                errors[z, y, x + 1] = (down**2 + across**2) * (_MISPLACEMENT / 2) ** 2
    return errors


@kernel
def _sampled(shift: Reals, snr: Reals, stride: int) -> tuple[Reals, Reals, Reals]:
    """Second differences along x, over what the SNR leads one to expect; the shift; the SNR."""
    values, qualities = shift.ravel(), snr.ravel()
    voxels = range(_LAG, len(values) - _LAG, stride)
    found, count = np.empty((3, len(voxels))), 0
    for i in voxels:
        before, here, after = qualities[i - _LAG], qualities[i], qualities[i + _LAG]
        if min(before, here, after) > 0:
            bend = values[i - _LAG] - 2 * values[i] + values[i + _LAG]
            found[0, count] = abs(bend) / np.sqrt(1 / before**2 + 4 / here**2 + 1 / after**2)
            found[1, count], found[2, count] = values[i], here
            count += 1
    return found[0, :count], found[1, :count], found[2, :count]
