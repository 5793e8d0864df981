"""What the complex images themselves show about their phase."""

import numpy as np

from inbore.arrays import Complexes, Integers

_MOST_SLICES = 8
_LEAST_SIZE = 48


def is_filtered(volume: Complexes) -> bool:
    """Whether the phase of `volume` (z, y, x) has been high-pass filtered, as for SWI.

    Such phase lies flat about zero, and its imaginary part has less power at the lowest spatial
    frequencies than at middle ones. Raw phase, however flat, keeps at least its white noise there.
    """
    depth, height, width = volume.shape
    first = max(0, (depth - _MOST_SLICES) // 2)
    images = np.nan_to_num(volume[first : first + _MOST_SLICES], posinf=0, neginf=0)
    magnitude = np.abs(images)
    if min(height, width) < _LEAST_SIZE or not magnitude.any():
        return False
    weight = magnitude / magnitude.max()
    if np.sum(weight * images.real, dtype=float) < 0.8 * np.sum(weight * magnitude, dtype=float):
        return False
    power = np.abs(np.fft.rfft2(images.imag.astype(float))) ** 2
    down, across = np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width)
    lowest = np.hypot(down * height, across * width) <= 3
    middle = np.abs(np.hypot(down, across) - 0.15) <= 0.05
    return bool(np.median(power[:, lowest]) < 0.1 * np.median(power[:, middle]))


def inverted_slices(images: Complexes) -> Integers:
    """The slices of `images` (coil, z, y, x) whose sign is opposite to the first one's.

    GE's reconstruction can leave neighbouring slices π apart.
    """
    steps = [False]
    for z in range(1, images.shape[1]):
        product = images[:, z].astype(complex) * images[:, z - 1].conj()
        steps.append(bool(np.nansum(product.real) < -0.3 * np.nansum(np.abs(product))))
    return np.flatnonzero(np.cumsum(steps) % 2)
