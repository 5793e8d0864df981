"""Whether the object has moved since the baseline, judged by its magnitude."""

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.numerics.jit import kernel
from inbore.thermometry.patch import Slab

_LEAST_MOTION = 0.25
"""Voxels."""


def has_moved(baseline: Reals, slab: Slab) -> bool:
    """`baseline` is a magnitude, and NaN where it is unknown."""
    signal = slab.signal
    watched = (slab.support | (baseline > signal.floor * signal.noise)) & (baseline >= 0)
    watched = watched if slab.region is None else watched & slab.region
    return _displacement(baseline, signal.magnitude, watched, 2**0.5 * signal.noise) > _LEAST_MOTION


@kernel
def _displacement(before: Reals, after: Reals, watched: Mask, noise: float) -> float:
    """Roughly, in voxels, from how much signal the edges gained beyond noise.

    Heat takes signal away, while motion of any kind gives to some voxels what it takes from others.
    """
    depth, height, width = before.shape
    total_before = total_after = 0.0
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                if watched[z, y, x] and after[z, y, x] > 0:
                    total_before += before[z, y, x]
                    total_after += after[z, y, x]
    gain = total_before / total_after
    gained = edges = 0.0
    for z in range(depth):
        for y in range(1, height):
            for x in range(1, width):
                if watched[z, y, x]:
                    here = np.float64(before[z, y, x])
                    # A tenth more signal is within what cooling and a change of gain can give.
                    rise = gain * after[z, y, x] - 1.1 * here - 3 * noise
                    gained += max(rise, 0.0) ** 2
                    for neighbour in (before[z, y - 1, x], before[z, y, x - 1]):
                        if abs(here - neighbour) > noise:
                            edges += (here - neighbour) ** 2 - noise**2
    # A quarter of the edges face any one way.
    return float(np.sqrt(4 * gained / (edges + watched.sum() * noise**2)))
