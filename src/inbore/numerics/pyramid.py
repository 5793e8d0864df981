"""A template at one blur, sampled at a fixed number of points whatever its size."""

import numpy as np

from inbore.arrays import Reals
from inbore.numerics.cells import Box, smooth
from inbore.numerics.jit import inlined, kernel
from inbore.numerics.polynomial import PolynomialBasis

CELLS = 32
"""Along each side of the box. The normal equations are built on these."""
_NOISE_AREA = 13.0
"""The voxels over which smoothing spreads each one's noise."""
_FLAT = 0.4
"""The mean square of the gradient of smoothed noise of 1."""


class Level:
    """The template, blurred, at `per_cell` points along each side of each cell."""

    def __init__(self, image: Reals, box: Box, blur: int, per_cell: int, noise: float) -> None:
        self.blur, self.noise = blur, noise / _NOISE_AREA**0.5
        self.points = count = CELLS * per_cell
        self.sizes = np.array([span.stop - span.start for span in box])
        self.offsets = (np.arange(count) + 0.5) / count * self.sizes[:, None] - 0.5
        self.places = self.offsets + np.array([[span.start] for span in box])
        blurred, none = self.blurred(image), np.zeros((count, count))
        self.values = self.sampled(blurred, none, none)
        gradient = np.array(np.gradient(blurred))
        # A slope that is only noise would hold each step back.
        gradient *= np.maximum(1 - _FLAT * self.noise**2 / (np.sum(gradient**2, 0) + 1e-300), 0.1)
        self.slopes = np.array([self.sampled(slope / blur, none, none) for slope in gradient])
        self.bright = bright = float(np.percentile(self.values[::2, ::2], 95)) or 1.0
        self.tissue = self.values > 0.25 * bright
        self.floor = 1e-3 * bright
        self.redundancy = max(1.0, _NOISE_AREA * (blur * count) ** 2 / self.sizes.prod())
        self._bases: dict[tuple[int, int], PolynomialBasis] = {}

    def basis(self, count: int, order: int) -> PolynomialBasis:
        key = count, order
        return self._bases.get(key) or self._bases.setdefault(
            key, PolynomialBasis((1, count, count), order)
        )

    def look(self, values: Reals) -> Reals:
        step = self.points // CELLS
        return values[step // 2 :: step, step // 2 :: step].ravel() / self.bright

    def blurred(self, image: Reals) -> Reals:
        """Binned by `blur`, and smoothed."""
        return np.asarray(smooth(_binned(image, self.blur))[0, 2:-2, 2:-2])

    def sampled(self, blurred: Reals, down: Reals, across: Reals) -> Reals:
        return resampled(blurred, self.places, down, across, self.blur)


@kernel
def _binned(image: Reals, factor: int) -> Reals:
    """(1, y, x) means, with the edges repeated twice, so that smoothing makes no edge there."""
    height, width = -(-image.shape[0] // factor), -(-image.shape[1] // factor)
    bins, line = np.empty((1, height + 4, width + 4)), np.empty(width * factor)
    for y in range(height + 4):
        line[:] = 0
        for j in range(factor):
            row = image[min(min(max(y - 2, 0), height - 1) * factor + j, len(image) - 1)]
            for x in range(len(row)):
                line[x] += row[x]
        line[image.shape[1] :] = line[image.shape[1] - 1]
        out = bins[0, y]
        for x in range(width):
            total = 0.0
            for i in range(factor):
                total += line[np.uint64(x * factor + i)]
            out[x + 2] = total / factor**2
        out[:2], out[-2:] = out[2], out[-3]
    return bins


@inlined
def _between(place: float, count: int) -> tuple[np.uint64, np.uint64, float]:
    inside = min(max(place, 0.0), count - 1.0)
    below = int(inside)
    return np.uint64(below), np.uint64(min(below + 1, count - 1)), inside - below


@kernel
def resampled(image: Reals, places: Reals, down: Reals, across: Reals, factor: int) -> Reals:
    """Linearly, from an image binned by `factor`. NaN beyond its edges."""
    height, width = image.shape
    values, scale = np.empty(down.shape), 1 / factor
    for j in range(down.shape[0]):
        for i in range(down.shape[1]):
            y = (places[0, j] + down[j, i] + 0.5) * scale - 0.5
            x = (places[1, i] + across[j, i] + 0.5) * scale - 0.5
            (top, bottom, v), (left, right, u) = _between(y, height), _between(x, width)
            upper = image[top, left] + u * (image[top, right] - image[top, left])
            lower = image[bottom, left] + u * (image[bottom, right] - image[bottom, left])
            inside = (-0.5 <= y <= height - 0.5) & (-0.5 <= x <= width - 0.5)
            values[j, i] = upper + v * (lower - upper) if inside else np.nan
    return values
