"""Thermal dose: CEM43 (Sapareto and Dewey) and Arrhenius damage.

Temperature is taken to run in a straight line from one measurement of a voxel to the next, and
each rate is integrated along that line in closed form.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from inbore.arrays import Integers, Mask, Reals
from inbore.numerics.jit import inlined, kernel
from inbore.thermometry.options import Options

BREAKPOINT, KELVIN, GAS_CONSTANT = 43.0, 273.15, 8.314462618
LONG_GAP, LONG_GAP_IN_FRAMES = 30.0, 5
"""A gap longer than both, in s and in frames, is taken at the lower of its two ends."""
HOT = 41.0
"""°C. A voxel that goes unmeasured above this may be gaining dose."""
SURE = 1.0
"""The uncertainty up to which a temperature counts as it reads, °C."""
GREATEST = 1e30
_HOTTEST = 200.0
_WIDEST_TRACK = 8
"""Voxels."""
# What is known of a voxel's gaps.
_IN_A_GAP, _HAD_A_GAP, _MISSED_HEAT, _ERRATIC = 1, 2, 4, 8


class _Rates(NamedTuple):
    above: float
    below: float
    """How fast the log of CEM43's rate rises with temperature, 1/°C."""
    log_frequency: float
    activation: float
    """K."""


@dataclass(frozen=True, eq=False)
class Dose:
    """Each map is (x, y, z), and NaN where a voxel was never measured."""

    cem43: Reals
    """Equivalent minutes at 43 °C."""
    arrhenius_damage: Reals
    is_lower_bound: Mask
    """Where a voxel went unmeasured while it was, or may have been, hot."""
    lesion: Mask
    """By CEM43. It takes in any core that lost its signal."""
    arrhenius_lesion: Mask
    voxel_volume: float | None
    """mm³."""

    @cached_property
    def lesion_volume(self) -> float | None:
        """mm³. None if the scan does not give its voxels' size."""
        return self.volume_of(self.lesion)

    def volume_of(self, mask: Mask) -> float | None:
        return self.voxel_volume and self.voxel_volume * int(np.count_nonzero(mask))


class Dosimeter:
    """Arrays are (z, y, x)."""

    def __init__(self, shape: tuple[int, ...], options: Options) -> None:
        self._options = options
        self._rates = _Rates(
            -np.log(options.r_above),
            -np.log(options.r_below),
            np.log(float(options.frequency_factor)),
            options.activation_energy / GAS_CONSTANT,
        )
        self._totals = np.full((2, *shape), np.nan)
        self._last = np.full((4, *shape), np.nan)
        """Each voxel's latest temperature, its time, and its two rates."""
        self._marks = np.zeros(shape, np.uint8)
        self._time = self._interval = np.inf

    def add(self, time: float, change: Reals, uncertainty: Reals, is_mapped: Mask) -> None:
        """`change` is NaN where it is not to count. `is_mapped` tells, for each slice, whether the
        frame was usable: one that was not is merely a longer interval."""
        longest = max(LONG_GAP, LONG_GAP_IN_FRAMES * self._interval)
        body = float(self._options.body_temperature)
        for z in np.flatnonzero(is_mapped):
            state = self._totals[:, z], self._last[:, z], self._marks[z]
            _add(*state, change[z], uncertainty[z], body, time, longest, self._rates)
        self._time, self._interval = time, abs(time - self._time)

    def disbelieve(self, erratic: Mask) -> None:
        """Their phase was never heat, unless heat surrounds them."""
        self._marks[erratic] |= _ERRATIC

    def pause(self) -> None:
        """No dose is counted from the last frame to the next."""
        self._marks[self._last[0] >= HOT] |= _MISSED_HEAT
        self._last[:] = np.nan
        self._time = self._interval = np.inf

    def so_far(self, voxel_volume: float | None) -> Dose:
        marks, options = self._marks, self._options
        totals = np.minimum(self._totals, GREATEST).astype(np.float32)
        missed = (marks & _MISSED_HEAT > 0) | (
            (self._last[0] >= HOT) & (self._last[1] < self._time)
        )
        erratic, had_a_gap = marks & _ERRATIC > 0, marks & _HAD_A_GAP > 0
        if erratic.any():
            from scipy.ndimage import binary_dilation

            heated = ~erratic & (totals[0] >= 1)
            totals[:, erratic & ~binary_dilation(heated, np.ones((1, 3, 3), bool))] = np.nan
        lesions = [totals[0] >= options.lesion_dose, totals[1] >= options.lesion_damage]
        for lesion in lesions:
            core = _enclosed(lesion, had_a_gap, np.isnan(totals[0]))
            lesion |= core
            missed |= core
        missed &= ~np.isnan(totals[0]) | lesions[0]
        return Dose(totals[0].T, totals[1].T, missed.T, lesions[0].T, lesions[1].T, voxel_volume)


def _enclosed(lesion: Mask, candidates: Mask, unmeasured: Mask) -> Mask:
    """The candidates that the lesion surrounds, within a slice. A fibre's track is no way out."""
    enclosed = np.zeros(lesion.shape, bool)
    for z in np.flatnonzero(lesion.any(axis=(1, 2)) & (candidates & ~lesion).any(axis=(1, 2))):
        from scipy.ndimage import binary_dilation, binary_fill_holes  # Slow, and seldom needed.

        wall = binary_dilation(lesion[z], iterations=_WIDEST_TRACK // 2, mask=unmeasured[z])
        enclosed[z] = binary_fill_holes(wall) & candidates[z] & ~lesion[z]
    return enclosed


@inlined
def _slope(celsius: float, rates: _Rates) -> float:
    return rates.above if celsius >= BREAKPOINT else rates.below


@inlined
def _damage_integral(rate: float, celsius: float, rates: _Rates) -> float:
    """Of Arrhenius' rate over temperature, by the exponential integral's asymptotic series."""
    small = (celsius + KELVIN) / rates.activation
    return rate * (celsius + KELVIN) * small * (1 - small * (2 - small * (6 - 24 * small)))


@kernel
def _add(
    totals: Reals,
    last: Reals,
    marks: Integers,
    change: Reals,
    uncertainty: Reals,
    body: float,
    time: float,
    longest: float,
    rates: _Rates,
) -> None:
    cem43, damage = totals[0], totals[1]
    temperatures, times, minute_rates, damage_rates = last[0], last[1], last[2], last[3]
    for i in np.ndindex(change.shape):
        before = temperatures[i]
        if np.isnan(change[i]):
            if not np.isnan(cem43[i]):
                marks[i] |= _IN_A_GAP | _HAD_A_GAP
            continue
        # The rate is exponential, so noise raises its mean. This takes back what exceeds `SURE`.
        now = (
            body
            + float(change[i])
            - rates.above / 2 * max(float(uncertainty[i]) ** 2 - SURE**2, 0.0)
        )
        now = min(max(now, -100.0), _HOTTEST)
        minutes = np.exp(_slope(now, rates) * (now - BREAKPOINT))
        harm = np.exp(rates.log_frequency - rates.activation / (now + KELVIN))
        if np.isnan(cem43[i]):
            cem43[i] = damage[i] = 0
        if not np.isnan(before):
            interval, rise = time - times[i], now - before
            if interval > longest or abs(rise) < 1e-4:
                mean, mean_harm = min(minutes, minute_rates[i]), min(harm, damage_rates[i])
            else:
                mean = (minutes - 1) / _slope(now, rates) - (minute_rates[i] - 1) / _slope(
                    before, rates
                )
                mean_harm = _damage_integral(harm, now, rates) - _damage_integral(
                    damage_rates[i], before, rates
                )
                mean, mean_harm = mean / rise, mean_harm / rise
            cem43[i] += mean * interval / 60
            damage[i] += mean_harm * interval
            if (interval > longest or marks[i] & _IN_A_GAP) and max(now, before) >= HOT:
                marks[i] |= _MISSED_HEAT
        marks[i] &= ~_IN_A_GAP
        temperatures[i], times[i], minute_rates[i], damage_rates[i] = now, time, minutes, harm
