"""The noise of complex images, and the voxels that stand clear of it."""

from dataclasses import dataclass, replace

import numpy as np

from inbore.arrays import Complexes, Mask, Reals
from inbore.numerics.jit import kernel

MEDIAN_OF_NORMAL = 0.6745
"""The median of |x| for a standard normal x."""

_SAMPLES = 3000
_LAG = 2
_FAINTEST = 1e-4
_MOST_ANATOMY = 6.0
"""The most by which anatomy is taken to have inflated the noise measured in the object."""
_ABOVE_AIR = 1.5
"""The most by which noise in the object is taken to exceed that in the air."""


@dataclass(frozen=True)
class Signal:
    """Where a (channel, z, y, x) image has signal."""

    magnitude: Reals
    """Root sum of squares over channels, float32 (z, y, x)."""
    noise: float
    """Standard deviation of one real component of one channel. Positive, even with no noise."""
    mask: Mask
    floor: float = 0.0
    """The magnitude that the mask asks for, over the noise."""
    least_noise: float = 0.0
    """What the noise cannot be below."""

    def of_slices(self, slices: slice) -> Signal:
        return replace(self, magnitude=self.magnitude[slices], mask=self.mask[slices])

    def with_noise(self, noise: float) -> Signal:
        noise = max(noise, self.least_noise)
        return replace(
            self, noise=noise, mask=above_with_a_neighbour(self.magnitude, self.floor * noise)
        )


def median(values: Reals) -> float:
    """The upper median, several times sooner than np.median for a few thousand values."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2]) if len(values) else 0.0


def find_signal(images: Complexes, least_snr: float) -> Signal:
    """Keep voxels of at least `least_snr` that have such a neighbour. Non-finite values count as 0.

    Noise is measured inside the object, because scanners often blank what lies outside it. Air
    that is not blanked bounds the estimate, which anatomy inflates and filtering lowers.
    """
    magnitude = root_sum_of_squares(images)
    sample = _sample(magnitude)
    rank = int(0.995 * (len(sample) - 1))
    bright = float(np.partition(sample, rank)[rank]) or float(magnitude.max()) or 1.0
    # The brightest tissue is the roughest, so it only tells roughly where the object ends.
    rough = _noise_above(0.2 * bright, images, magnitude)
    noise = _noise_above(min(0.2 * bright, 3 * rough), images, magnitude)
    least = noise / _MOST_ANATOMY
    dark = np.clip(3 * noise * len(images) ** 0.5, 0.1 * bright, 0.3 * bright)
    if air := _noise_of_air(images, magnitude, dark):
        least = max(least, air)
        noise = min(noise, _ABOVE_AIR * air)
    least = max(least, _FAINTEST * bright)
    noise = max(noise, least)
    floor = least_magnitude(least_snr, len(images))
    return Signal(magnitude, noise, above_with_a_neighbour(magnitude, floor * noise), floor, least)


def least_magnitude(least_snr: float, channels: int) -> float:
    """The root sum of squares, over the noise, that is sure to hold `least_snr` of signal."""
    # Each further channel adds its own noise, with a chi-squared spread.
    further = channels - 1
    return float((least_snr**2 + 2 * further + 6 * further**0.5) ** 0.5)


def noise_by_repeat(one: Reals, other: Reals, least: float) -> tuple[float, float]:
    """Of two magnitudes of one object, where both exceed `least`: the standard deviation of their
    difference, in which anatomy cancels, and the first one's gain. Infinite and 1 if none does."""
    a, b = _sample(one), _sample(other)
    both = (a > least) & (b > least)
    if not both.any():
        return np.inf, 1.0
    gain = median(a[both] / b[both])
    return median(np.abs(a[both] - gain * b[both])) / MEDIAN_OF_NORMAL, gain


def _sample(magnitude: Reals) -> Reals:
    return magnitude.ravel()[:: magnitude.size // _SAMPLES | 1]


def _noise_of_air(images: Complexes, magnitude: Reals, darkest: float) -> float:
    """From the dark voxels, if there are enough and their phase is random; else 0."""
    step = magnitude.size // _SAMPLES | 1
    sample = magnitude.ravel()[: -2 * _LAG : step]
    dark = np.flatnonzero((sample > 0) & (sample < darkest))
    if len(dark) < max(0.05 * len(sample), 20):
        return 0.0
    with np.errstate(invalid="ignore", over="ignore"):
        first, second, third = (
            images[0].ravel()[dark * step + n * _LAG].astype(complex) for n in range(3)
        )
        smooth_share = np.mean(~((first * third * np.conj(second) ** 2).real < 0))
    # The median of chi with two degrees of freedom for each channel.
    return median(sample[dark]) / (2 * len(images) - 0.63) ** 0.5 if smooth_share < 0.62 else 0.0


def _noise_above(least: float, images: Complexes, magnitude: Reals) -> float:
    # Anatomy roughens the magnitude and a steep field the phase; noise does both.
    roughness = min(map(median, _second_differences(images, magnitude, least)))
    return float(roughness / MEDIAN_OF_NORMAL / 6**0.5)


@kernel
def root_sum_of_squares(images: Complexes) -> Reals:
    channels = images.reshape(len(images), -1)
    magnitude = np.zeros(channels.shape[1], np.float32)
    total = np.empty(1024)
    for start in range(0, len(magnitude), len(total)):
        out = magnitude[start : start + len(total)]
        total[:] = 0
        for channel in range(len(channels)):
            values = channels[channel, start:]
            for i in range(len(out)):
                power = np.float64(values[i].real) ** 2 + np.float64(values[i].imag) ** 2
                total[i] += power if power < 1e70 else 0.0
        for i in range(len(out)):
            out[i] = np.sqrt(total[i])
    return magnitude.reshape(images.shape[1:])


@kernel
def _second_differences(images: Complexes, magnitude: Reals, least: float) -> tuple[Reals, Reals]:
    """Along x at a sample of bright voxels: of the magnitude, and of the phase times the magnitude.

    They skip a voxel, since interpolated images have nearly the same noise in neighbours.
    """
    channels, magnitudes = images.reshape(len(images), -1), magnitude.ravel()
    bright_count = 0
    for i in range(len(magnitudes)):
        bright_count += magnitudes[i] > least
    stride = bright_count // _SAMPLES | 1
    radial, tangential = np.empty(bright_count), np.empty(bright_count)
    count = 0
    for i in range(_LAG, len(magnitudes) - _LAG, stride):
        before, here, after = magnitudes[i - _LAG], magnitudes[i], magnitudes[i + _LAG]
        if min(before, here, after) <= least:
            continue
        bend, weight = 0j, 0.0
        for channel in range(len(channels)):
            centre = np.conj(np.complex128(channels[channel, i]))
            product = centre * centre * channels[channel, i - _LAG] * channels[channel, i + _LAG]
            size = np.sqrt(product.real**2 + product.imag**2)
            if weight < size < np.inf:
                bend, weight = product, size
        if weight > 0:
            radial[count] = abs(before - 2 * here + after)
            sine = abs(bend.imag) / weight
            tangential[count] = (sine if bend.real > 0 else 2 - sine) * np.sqrt(np.sqrt(weight))
            count += 1
    return radial[:count], tangential[:count]


@kernel
def above_with_a_neighbour(magnitude: Reals, floor: float) -> Mask:
    depth, height, width = magnitude.shape
    above = np.zeros((height + 2, width + 2), np.uint8)
    mask = np.empty(magnitude.shape, np.bool_)
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                above[y + 1, x + 1] = magnitude[z, y, x] > np.float32(floor)
        for y in range(height):
            up, row, down = above[y], above[y + 1], above[y + 2]
            for x in range(width):
                mask[z, y, x] = row[x + 1] & (up[x + 1] | down[x + 1] | row[x] | row[x + 2])
    return mask
