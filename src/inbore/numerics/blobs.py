"""The significant blobs of a (z, y, x) score, with a margin in proportion to their size."""

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.numerics.jit import kernel

_SKIRT = 0.02
_MOST_GROWTH = 0.5


@kernel
def grown_blobs(score: Reals, seeds: Mask, extent: float, growth: float) -> Mask:
    """Blobs of one sign round `seeds`, out to |score| = `extent`, and a margin.

    The margin is at least `growth` of the radius, and more for a blob of low contrast.
    """
    depth, height, width = score.shape
    scores, is_seed = score.ravel(), seeds.ravel()
    strides, counts = (height * width, width, 1), (depth, height, width)
    found, grown = np.zeros(score.size, np.bool_), np.zeros(score.shape, np.bool_)
    members, on_rim = np.empty(score.size, np.int64), np.zeros(score.size, np.bool_)
    for seed in range(score.size):
        if found[seed] or not is_seed[seed]:
            continue
        sign = 1.0 if scores[seed] > 0 else -1.0
        members[0], found[seed], size, visited = seed, True, 1, 0
        while visited < size:
            voxel = members[visited]
            visited += 1
            for axis in range(depth == 1, 3):
                place = voxel // strides[axis] % counts[axis]
                for step in (-1, 1):
                    if not 0 <= place + step < counts[axis]:
                        continue
                    neighbour = voxel + step * strides[axis]
                    if not sign * scores[neighbour] > extent:
                        on_rim[voxel] = True
                    elif not found[neighbour]:
                        members[size], found[neighbour] = neighbour, True
                        size += 1
        highest, rim = 0.0, 1
        for voxel in members[:size]:
            highest, rim = max(highest, abs(scores[voxel])), rim + on_rim[voxel]
        # From volume over surface, so that a thin, sprawling blob has a small radius.
        radius = (2 + (depth > 1)) * size / rim
        # How much wider a Gaussian is at its skirt than where this blob sank below `extent`.
        widening = np.sqrt(np.log(_SKIRT) / np.log(extent / highest)) - 1
        margin = radius * min(max(widening, growth), _MOST_GROWTH)
        for voxel in members[:size]:
            z, y, x = voxel // strides[0], voxel // width % height, voxel % width
            grown[z, y, x] = True
            if on_rim[voxel]:
                _stamp_ball(grown, z, y, x, margin)
    return grown


@kernel
def _stamp_ball(mask: Mask, z: int, y: int, x: int, radius: float) -> None:
    reach = int(radius)
    for k in range(max(0, z - reach), min(mask.shape[0], z + reach + 1)):
        for j in range(max(0, y - reach), min(mask.shape[1], y + reach + 1)):
            for i in range(max(0, x - reach), min(mask.shape[2], x + reach + 1)):
                if (k - z) ** 2 + (j - y) ** 2 + (i - x) ** 2 <= radius * radius:
                    mask[k, j, i] = True
