"""A patch's phase on cells, about 50 across the object whatever the matrix.

The slope fit is taken out first, so that the voxels of a cell add up in phase, and what is left
is flat enough to unwrap safely.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inbore.arrays import Complexes, Mask, Reals
from inbore.numerics.cells import (
    SMOOTHED_VARIANCE,
    Factors,
    cell_factors,
    cell_means,
    cell_sums,
    smooth,
)
from inbore.numerics.noise import MEDIAN_OF_NORMAL, median
from inbore.numerics.phase import angle, demodulate, wrap
from inbore.numerics.regression import Design, Observations
from inbore.numerics.unwrap import unwrap
from inbore.thermometry.patch import Patch
from inbore.thermometry.slope_fit import fit_slopes

_CELLS_ACROSS = 50
_FINEST = 1e-4
"""The least noise assumed of a cell, rad."""


@dataclass(frozen=True)
class CellPhases:
    factors: Factors
    design: Design
    """Takes the coefficients of the patch's own design."""
    coils: list[Observations]
    """Each coil's unwrapped phase, rad."""
    shares: Reals
    """(coil, z, y, x): each coil's share of a cell's power."""
    variance: Reals
    """Of the coils' mean phase, rad²."""
    noise: float
    """What that variance implies for a voxel, where the patch's SNR assumes 1."""
    offered: Mask
    """The cells that have signal and lie outside the user's hot-spot mask."""
    was_cool: Mask | None
    """Those of them that the last frame showed to be unheated, if it showed any heat."""
    start: list[Reals]
    """Each coil's coefficients, from the slope fit."""

    @classmethod
    def of(cls, patch: Patch, design: Design, start_order: int) -> CellPhases:
        factors = cell_factors(patch.support, _CELLS_ACROSS, design.polynomial.order)
        polynomial, to_cells = design.polynomial.binned(factors)
        extras = [cell_means(extra, patch.snr**2, factors) for extra in design.extras]
        on_cells = Design(polynomial, extras, to_cells)

        rough = design if start_order == polynomial.order else patch.design(start_order)
        start: list[Reals] = []
        sums = []
        for image, slopes in zip(patch.images, fit_slopes(patch, rough), strict=True):
            sums.append(_flattened(image, patch, rough, slopes, factors))
            start.append(np.zeros(design.size))
            start[-1][design.columns_up_to(start_order)] = slopes

        total = np.sum(sums, axis=0)
        power, common = np.abs(total).astype(float), angle(total)
        unwrapped = unwrap(common, np.sqrt(power, dtype=np.float32))[0]
        offered = power > 0
        if patch.priors.hot_spot is not None:
            offered &= cell_sums(patch.priors.hot_spot.astype(np.complex64), factors) == 0
        was_cool = None
        if patch.was_hot is not None:
            was_cool = offered & (cell_sums(patch.was_hot.astype(np.complex64), factors) == 0)
        level = median(unwrapped[offered])
        coils = []
        for cells, fit in zip(sums, start, strict=True):
            own = unwrapped if len(sums) == 1 else unwrapped + wrap(angle(cells) - common)
            coils.append(Observations(on_cells, own + on_cells.evaluate(fit), power))
            fit[0] += level
        strengths = np.abs(sums)
        shares = strengths / (strengths.sum(axis=0, dtype=float) + 1e-30)
        noise = _noise(unwrapped, power)
        variance = noise**2 / np.maximum(power, 1e-6) + _FINEST**2
        relative = max(noise / patch.noise, _FINEST)
        return cls(factors, on_cells, coils, shares, variance, relative, offered, was_cool, start)

    def mean(self, of_each_coil: Sequence[Reals]) -> Reals:
        if len(of_each_coil) == 1:
            return of_each_coil[0]
        return np.asarray(np.sum(self.shares * of_each_coil, axis=0))

    def smoothed(self, values: Reals) -> Reals:
        """Weighted by precision, and 0 in cells that are not offered."""
        return np.asarray(smooth(values * self._precision) * self._normaliser)

    @cached_property
    def smoothed_variance(self) -> Reals:
        gain = SMOOTHED_VARIANCE ** (2 + (len(self.offered) > 1))
        return np.asarray(gain / (smooth(self._precision) + 1e-30))

    @cached_property
    def _precision(self) -> Reals:
        return self.offered / self.variance

    @cached_property
    def _normaliser(self) -> Reals:
        return self.offered / (smooth(self._precision) + 1e-30)


def _flattened(
    image: Complexes, patch: Patch, design: Design, slopes: Reals, factors: Factors
) -> Complexes:
    """Cell sums with the background out. Fills in the constants that `slopes` lacks."""
    rotated = demodulate(image, design.evaluate(slopes))
    if patch.priors.fat is not None:
        water, fat = (rotated[tissue].sum(dtype=complex) for tissue in patch.tissues)
        slopes[-1] = np.angle(fat * np.conj(water))
        rotated[patch.priors.fat] *= np.exp(-1j * slopes[-1])
    cells = cell_sums(rotated, factors)
    slopes[0] = np.angle(cells.sum())
    return np.asarray(cells * np.complex64(np.exp(-1j * slopes[0])))


def _noise(phase: Reals, power: Reals) -> float:
    """In the images' units, from the second differences of the cells' phase.

    These count correlated noise and fine anatomy, which the voxels' own noise level leaves out.
    """
    values, powers = phase.ravel(), power.ravel()
    weakest = np.minimum(np.minimum(powers[:-2], powers[2:]), powers[1:-1])
    bends = np.abs(values[:-2] - 2 * values[1:-1] + values[2:]) * np.sqrt(weakest)
    return float(median(bends[weakest > 0]) / MEDIAN_OF_NORMAL / 6**0.5)
