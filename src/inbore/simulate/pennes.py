"""Pennes' bioheat equation, ∂T/∂t = D ∇²T − w T + Q, in a uniform medium with no boundary.

T is the rise over the arterial blood. Heat that was left as a Gaussian stays one: its variance
grows by 2 D a second, and perfusion carries it off at the rate w. So T at any point and time is
one integral over the age of the heat, which needs no grid and no time steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inbore.arrays import Reals

Points = tuple[Reals, Reals, Reals]
"""x, y and z in mm, as 3D arrays that broadcast together."""

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_LIFETIMES = 15.0
"""Of perfusion, after which heat counts as gone."""
_LEAST_EXPONENT = -25.0
"""Keeps products of float32 Gaussians clear of subnormal numbers, which are slow."""


@dataclass(frozen=True)
class Medium:
    diffusivity: float
    """D: conductivity over heat capacity, mm²/s."""
    perfusion: float
    """w: the blood's flow of heat capacity, over the tissue's heat capacity, 1/s."""


GEL = Medium(0.14, 0.0)
LIVER = Medium(0.136, 0.015)
PROSTATE = Medium(0.13, 0.0066)


@dataclass(frozen=True)
class Source:
    """A Gaussian of deposited power."""

    centre: Sequence[float]
    """mm."""
    widths: Sequence[float]
    """Standard deviations along x, y and z, mm."""
    rate: float = 1.0
    """Q at its centre, °C/s."""


@dataclass(frozen=True)
class Heating:
    medium: Medium
    sources: Sequence[Source]
    on: float
    off: float
    """s."""

    def rise(self, points: Points, time: float) -> Reals:
        """°C, as float32."""
        x, y, z = points
        shape = np.broadcast_shapes(x.shape, y.shape, z.shape)
        ages, durations = self._ages(time)
        if not durations.any():
            return np.zeros(shape, np.float32)
        # A Gaussian for each source and age.
        centres = np.repeat([source.centre for source in self.sources], len(ages), axis=0)
        at_first = np.square([source.widths for source in self.sources])[:, None]
        variances = at_first + 2 * self.medium.diffusivity * ages[:, None]
        heights = np.outer([source.rate for source in self.sources], durations)
        heights *= np.exp(-self.medium.perfusion * ages) * np.sqrt(at_first / variances).prod(-1)
        along_x, along_y, along_z = map(
            _gaussians, points, centres.T, variances.reshape(-1, 3).T, strict=False
        )
        along_z *= heights.reshape(-1, 1, 1, 1)
        if (x.size, y.size, z.size) != shape:
            return np.asarray(np.einsum("g...,g...,g...->...", along_x, along_y, along_z))
        # On a grid the sum is a matrix product.
        across = (along_y * along_z).reshape(heights.size, -1)
        return np.asarray(along_x.reshape(heights.size, -1).T @ across).reshape(shape)

    def _ages(self, time: float) -> tuple[Reals, Reals]:
        """Nodes and weights, s, of a Gauss-Legendre rule over the ages of the heat present."""
        oldest = _LIFETIMES / self.medium.perfusion if self.medium.perfusion else np.inf
        span = np.clip([time - self.off, time - self.on], 0, oldest)
        # The integrand is smooth in the logarithm of the narrowest Gaussian's variance.
        narrowest = min(min(source.widths) for source in self.sources)
        head_start = narrowest**2 / (2 * self.medium.diffusivity)
        first, last = np.log(span + head_start)
        stretched = np.exp(first + (last - first) * (_NODES + 1) / 2)
        return stretched - head_start, stretched * _WEIGHTS * (last - first) / 2


def _gaussians(places: Reals, centres: Reals, variances: Reals) -> Reals:
    """Of height 1, stacked along a new first axis."""
    exponents = np.subtract(places, centres.reshape(-1, 1, 1, 1), dtype=np.float32)
    exponents *= exponents
    exponents *= (-0.5 / variances).astype(np.float32).reshape(-1, 1, 1, 1)
    return np.asarray(np.exp(np.maximum(exponents, _LEAST_EXPONENT, out=exponents), out=exponents))
