"""What the complex images themselves show about their phase."""

import numpy as np

from inbore.arrays import Complexes, Integers

_MOST_SLICES = 8


def flatness(volume: Complexes) -> float:
    """The mean cosine of the phase of `volume` (z, y, x), weighted by power.

    High-pass filtering, as for SWI, takes it near 1. A scanner's raw phase is seldom so flat, but a
    simulation's may be, so by itself it proves nothing.
    """
    first = max(0, (len(volume) - _MOST_SLICES) // 2)
    images = volume[first : first + _MOST_SLICES, ::2, ::2].astype(complex)
    images = images[np.isfinite(images)]
    magnitude = np.abs(images)
    return float(np.sum(magnitude * images.real) / (np.sum(magnitude**2) or 1))


def inverted_slices(images: Complexes) -> Integers:
    """The slices of `images` (coil, z, y, x) whose sign is opposite to the first one's.

    GE's reconstruction can leave neighbouring slices π apart.
    """
    steps = [False]
    for z in range(1, images.shape[1]):
        product = images[:, z].astype(complex) * images[:, z - 1].conj()
        steps.append(bool(np.nansum(product.real) < -0.3 * np.nansum(np.abs(product))))
    return np.flatnonzero(np.cumsum(steps) % 2)
