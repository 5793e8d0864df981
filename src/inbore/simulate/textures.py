"""Random fields that vary smoothly."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage

from inbore.arrays import Reals
from inbore.numerics.resampling import resampled


def smooth_noise(
    extent: Reals, scale: float, random: np.random.Generator
) -> Callable[[Sequence[Reals]], Reals]:
    """Of unit variance: white noise under a Gaussian of that sigma, mm.

    The result takes a grid's nodes along each axis, from 0 to `extent`.
    """
    step, margin = scale / 1.5, 5 * scale
    white = random.standard_normal(((extent + 2 * margin) / step).astype(int), np.float32)
    values = ndimage.gaussian_filter(white, 1.5, mode="wrap")
    values /= values.std()
    return lambda nodes: resampled(values, [(along + margin) / step for along in nodes])


def polynomial(u: Reals, v: Reals, order: int, random: np.random.Generator) -> Reals:
    """With coefficients of unit variance."""
    powers = [(i, j) for i in range(order + 1) for j in range(order + 1 - i)]
    return np.asarray(sum(random.normal() * u**i * v**j for i, j in powers))
