"""The change of the field, from fat, whose frequency does not follow temperature.

This is the fat-water paper's proposal: a mixed voxel's own fat line is its reference, and a
polynomial carries the fat's into the rest.
"""

from dataclasses import dataclass

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.errors import BackgroundModelError, RegionError
from inbore.numerics.cells import share, smooth
from inbore.numerics.noise import median
from inbore.numerics.phase import TURN
from inbore.numerics.polynomial import PolynomialBasis, term_count
from inbore.numerics.regression import Design, Observations, cholesky, least_squares, whiten
from inbore.thermometry.background import Background
from inbore.thermometry.baseline import Change
from inbore.thermometry.echoes import FAT, WATER
from inbore.thermometry.self_masking import fit_background

_HIGHEST_ORDER = 3
_FEWEST_VOXELS = 40
_MOST_LEVERAGE = 25.0
"""The polynomial's variance over the water, as a multiple of that over the fat which it fits."""
_NEGLIGIBLE_MISFIT, _MOST_MISFIT = 0.1, 1.0
"""°C."""
_HEATED, _DIMMED = 8.0, 0.08
"""Fat counts as heated where the water by it is this much warmer than the rest, °C, or where it
has lost this much more of its amplitude."""
_LEAST_LOCAL_FIELD, _CLEAR_LINE, _MOST_UNCERTAINTY = 1.0, 0.5, 2.0
"""°C."""
_SMOOTHED_NOISE = 0.075
_VOXELS_PER_MISFIT = 100.0


@dataclass(frozen=True)
class Field:
    phase: Reals
    """rad."""
    variance: Reals | float
    """Of its own error, rad²."""
    background: Background
    noise: Reals | float = 0.0
    """The part of its variance that each voxel has to itself, beyond `variance`, rad²."""

    @classmethod
    def of(cls, background: Background, change: Change, species: int = WATER) -> Field:
        phase, turn = background.phase(0), TURN * change.compression
        if change.reading.is_unwrapped:
            phase *= change.compression
            gaps = (change.phase[species] - phase)[change.snr[species] > 0]
            phase += turn * round(median(gaps[::5]) / turn)
        return cls(phase, 0.0, background)


class FatReference:
    def __init__(self, fat: Mask, water: Mask, order: int | None, per_degree: float) -> None:
        self._fat, self._water, self._order, self._per_degree = fat, water, order, per_degree
        self._leverages = _leverages(self._fat, _HIGHEST_ORDER if order is None else order)
        bearable = [each[water].mean() <= _MOST_LEVERAGE for each in self._leverages]
        self.reach = int(np.sum(np.cumprod(bearable))) - 1
        """The highest order that the fat's spread lets it carry over the water."""

    def polynomial(self, change: Change) -> Field:
        """Robust, and fitted only to fat that has not been heated."""
        usable = self._unheated(change)
        highest = max(self.reach, 1) if self._order is None else self._order
        orders = range(1 if self._order is None else highest, highest + 1)
        patch = change.patch(FAT, ~usable)
        patch.require_order(highest)
        one_degree = abs(self._per_degree) / change.compression
        background = fit_background(patch, orders, orders[0], one_degree, _NEGLIGIBLE_MISFIT)
        # Faint fat's noise has long tails, which pass for misfit.
        faintness = 1 / median(change.snr[FAT][usable] * abs(self._per_degree))
        if background.misfit > np.hypot(_MOST_MISFIT, faintness / 2):
            raise BackgroundModelError(
                f"No polynomial describes the fat's change: order {background.order} misses it by "
                f"{background.misfit:.1f} °C. Use the auto method, or a smaller region."
            )
        phase = Field.of(background, change, FAT).phase
        terms, count = term_count(background.order, 2), np.count_nonzero(usable)
        noise = 1 / np.sum(change.snr[FAT][usable] ** 2, dtype=float)
        misfit = (background.misfit * self._per_degree) ** 2 * min(
            _VOXELS_PER_MISFIT / count, 1 / terms
        )
        variance = terms * (noise + misfit) * self._leverages[background.order]
        if (error := self.error_in_water(variance)) > _MOST_UNCERTAINTY:
            raise RegionError(
                f"The fat is too little, or too far from the water: its field would err by "
                f"{error:.1f} °C there. Use the auto method, or a region nearer the fat."
            )
        return Field(phase, variance, background)

    def error_in_water(self, variance: Reals | float) -> float:
        """RMS, °C."""
        mean = np.broadcast_to(variance, self._water.shape).mean(where=self._water)
        return float(mean**0.5 / abs(self._per_degree))

    def levelled(self, change: Change, drift: Field) -> Field:
        """The water's own drift, moved to meet fat that is too local to give more than a level."""
        usable = self._unheated(change)
        gaps, weights = (change.phase[FAT] - drift.phase)[usable], change.snr[FAT][usable] ** 2
        order = np.argsort(gaps)
        level = gaps[order[np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]]
        return Field(drift.phase + level, 1.6 / weights.sum(dtype=float), drift.background)

    def with_own_lines(self, change: Change, field: Field, always: bool) -> Field:
        """In mixed voxels, the voxel's own fat, smoothed where it is faint: `always`, or else
        only where it plainly departs from `field`."""
        alone = (change.snr[FAT] * self._fat).astype(float) ** 2
        departure, own = change.phase[FAT] - field.phase, alone > 0
        is_clear = always & (alone * (_CLEAR_LINE * self._per_degree) ** 2 > 1)
        total = _in_plane(alone) + 1e-30
        departure = np.where(is_clear, departure, _in_plane(departure * alone) / total)
        precision = np.where(is_clear, alone, total / _SMOOTHED_NOISE)
        if not always:
            own &= (departure**2 * precision > 16) & (
                np.abs(departure / self._per_degree) > _LEAST_LOCAL_FIELD
            )
        noise = own / (precision + 1e-30)
        return Field(field.phase + own * departure, ~own * field.variance, field.background, noise)

    def _unheated(self, change: Change) -> Mask:
        """Heat changes fat's susceptibility, and so its frequency after all."""
        usable = self._fat & (change.snr[FAT] > 0)
        if np.count_nonzero(usable) < _FEWEST_VOXELS:
            raise RegionError(
                f"Only {np.count_nonzero(usable)} voxels have enough fat to serve as a reference. "
                "Use the auto method, or a region that takes in more fat."
            )
        assert change.reading.gain is not None
        water = change.snr[WATER] > 0
        warmth = _departure(change.phase[WATER] / self._per_degree, change.snr[WATER] ** 2 * water)
        dimming = _departure(change.reading.gain[FAT], change.snr[FAT] ** 2 * usable)
        cool = usable & (np.abs(warmth) < _HEATED) & (np.abs(dimming) < _DIMMED)
        # A steep drift can pass for heat here. Then the robust fit must do alone.
        return np.asarray(cool) if share(cool, usable) > 0.3 else usable


def _in_plane(values: Reals) -> Reals:
    return np.concatenate([smooth(plane) for plane in values[:, None]])


def _departure(values: Reals, weight: Reals) -> Reals:
    """Smoothed, from the plane that fits them; 0 far from any weight."""
    plane = Observations(Design(PolynomialBasis(values.shape, 1)), values, weight.astype(float))
    residual = plane.residual(least_squares([plane]))
    residual -= median(residual[weight > 0][::5])
    return _in_plane(residual * plane.weight) / (_in_plane(plane.weight) + 1e-30)


def _leverages(fat: Mask, highest: int) -> list[Reals]:
    """For each order, the variance of its fit at each voxel, over the mean of that in the fat."""
    design = Design(PolynomialBasis(fat.shape, highest))
    matrix, _ = Observations(design, np.zeros(fat.shape), fat + 1e-9).normal_equations(
        np.zeros(design.size)
    )
    lower = cholesky(matrix)
    # Its rows are the coefficients of polynomials that are orthonormal over the fat.
    orthonormal = np.array([whiten(lower, unit) for unit in np.eye(design.size)]).T.copy()
    total, leverages = np.zeros(fat.shape), []
    degrees = design.polynomial.terms.sum(axis=1)
    for order in range(highest + 1):
        for coefficients in orthonormal[degrees == order]:
            total += design.evaluate(coefficients) ** 2
        leverages.append(
            (total * np.count_nonzero(fat) / np.count_nonzero(degrees <= order)).astype(np.float32)
        )
    return leverages
