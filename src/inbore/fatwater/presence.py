"""Where a species is present: by its amplitude over its noise, and by its neighbours."""

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.numerics.jit import kernel

_ALONE = 20.0
"""The score, amplitude² over its variance, at which a voxel needs no neighbours."""
_TOGETHER = 5.5
"""The mean score of 3 × 3 voxels that noise, whose own is 2, reaches at five deviations."""
_STRONGEST = 36.0
"""The most that bright neighbours can lead one to expect, since tissue thins at its edges."""
_PULL = 1.2
"""The log odds for each neighbour that has the species, beyond half of them."""
_SWEEPS = 3


@kernel
def present(scores: Reals) -> Mask:
    """For one slice. Each doubtful voxel is decided by Bayes' rule, given its eight neighbours."""
    height, width = scores.shape
    capped = np.zeros((height + 2, width + 2), np.float32)
    found = np.zeros((height + 2, width + 2), np.uint8)
    for y in range(height):
        for x in range(width):
            capped[y + 1, x + 1] = min(scores[y, x], np.float32(_STRONGEST))
    doubtful, count = np.empty(height * width, np.int64), 0
    for y in range(1, height + 1):
        above, row, below = capped[y - 1], capped[y], capped[y + 1]
        for x in range(1, width + 1):
            total = np.float32(0)
            for i in range(x - 1, x + 2):
                total += above[i] + row[i] + below[i]
            found[y, x] = (total > 9 * _TOGETHER) | (row[x] > _ALONE)
            doubtful[count] = y * (width + 2) + x
            count += (row[x] <= _ALONE) & (total > 4.5 * _TOGETHER)

    flat, is_found, stride = capped.ravel(), found.ravel(), width + 2
    around = (-stride - 1, -stride, -stride + 1, -1, 1, stride - 1, stride, stride + 1)
    for _ in range(_SWEEPS):
        for voxel in doubtful[:count]:
            others, total = 0, np.float32(0)
            for offset in around:
                others += is_found[voxel + offset]
                total += is_found[voxel + offset] * flat[voxel + offset]
            if others == 0:
                is_found[voxel] = 0
                continue
            # The Rician likelihood ratio, for a signal as strong as the neighbours'.
            expected = max(float(total) / others - 2, 4.0)
            agreement = np.sqrt(expected * flat[voxel])
            evidence = agreement - expected / 2 - 0.5 * np.log(1 + 2 * np.pi * agreement)
            is_found[voxel] = evidence + _PULL * (others - 4.5) > 0
    return found[1:-1, 1:-1] > 0
