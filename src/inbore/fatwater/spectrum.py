"""The echoes of a scan, and what fat does between them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inbore.arrays import Complexes, Reals
from inbore.errors import InputError

MAIN_LINE = -3.4
"""Of fat at body temperature, ppm from water."""
SIX_LINES = (
    (-3.80, 0.087),
    (MAIN_LINE, 0.693),
    (-2.60, 0.128),
    (-1.94, 0.004),
    (-0.39, 0.039),
    (0.60, 0.048),
)
"""The place (ppm) and the share of each line of real fat."""
ONE_LINE = ((MAIN_LINE, 1.0),)

_GREATEST_RATE = 1000.0
_EVEN = 0.02
"""Of the spacing: as much as a header's rounding moves an echo."""
_LEAST_CONTRAST = 0.04
"""With less, noise is amplified over fivefold."""


def even_spacing(times: Reals) -> float | None:
    """s. None if the echoes are uneven."""
    spacing = float(times[-1] - times[0]) / (len(times) - 1)
    astray = np.abs(times - times[0] - spacing * np.arange(len(times))).max()
    return spacing if spacing > 0 and astray <= _EVEN * spacing else None


def uneven_echoes(need: str, times: Reals) -> InputError:
    listed = ", ".join(f"{1000 * time:g}" for time in times)
    return InputError(f"{need}, and these are at {listed} ms. The auto method takes any.")


@dataclass(frozen=True, eq=False)
class Model:
    """A voxel's signal is (water + fat × `fat_signal`) × exp((2πi × field − R2*) × time).

    Frequencies here are those of the stored phase, whichever its sign.
    """

    times: Reals
    """s, rising."""
    hertz_per_ppm: float
    """With the phase's sign."""
    lines: tuple[tuple[float, float], ...] = SIX_LINES
    shift: float = 0.0
    """Of all fat's lines, ppm. Water's own line moves with temperature."""

    @cached_property
    def period(self) -> float:
        """Fields this far apart give the same echoes, Hz. 0 for uneven echoes."""
        spacing = even_spacing(self.times)
        return 1 / spacing if spacing else 0.0

    @property
    def phase_sign(self) -> int:
        return int(np.sign(self.hertz_per_ppm))

    @property
    def sampling_rate(self) -> float:
        """The mean, Hz."""
        return (len(self.times) - 1) / float(np.ptp(self.times))

    @property
    def fastest_decay(self) -> float:
        """The greatest R2* that is fitted, 1/s. Beyond it, too few of the echoes have signal."""
        return min(_GREATEST_RATE, 2.5 / float(self.times.std()))

    @property
    def fat_signal(self) -> Complexes:
        places, shares = np.transpose(self.lines)
        turns = np.outer(self.times, places + self.shift) * self.hertz_per_ppm
        return np.asarray(np.exp(2j * np.pi * turns) @ shares / shares.sum())

    @property
    def fat_frequency(self) -> float:
        """Of its main line, from water, Hz."""
        return (MAIN_LINE + self.shift) * self.hertz_per_ppm

    @property
    def swap(self) -> float:
        """How far the field moves when fat is taken for water, Hz."""
        period = self.sampling_rate
        # Uneven echoes have no period, but the mean spacing gives nearly the same aliases.
        return max(abs((self.fat_frequency + period / 2) % period - period / 2), 0.1 * period)

    def mirrored(self) -> Model:
        """With the other phase sign."""
        return replace(self, hertz_per_ppm=-self.hertz_per_ppm)

    def wrapped(self, frequency: Reals | float) -> Reals:
        """As the echoes see it, Hz."""
        period = self.period
        return np.asarray(frequency - period * np.rint(frequency / period) if period else frequency)

    def check_tells_fat_from_water(self) -> None:
        """At any temperature from a cold phantom's to a fever's."""
        frequencies = np.linspace(3.35, 3.55, 9) * abs(self.hertz_per_ppm)
        likeness = np.abs(np.exp(2j * np.pi * np.outer(frequencies, self.times)).mean(axis=1))
        if 1 - likeness.max() ** 2 >= _LEAST_CONTRAST:
            return
        cycle = 1000 / abs(self.fat_frequency)
        spacing = 1000 * float(np.mean(np.diff(self.times)))
        cause = "fat aliases on to water" if spacing > cycle / 2 else "fat barely parts from water"
        raise InputError(
            f"With echoes {spacing:.3g} ms apart, {cause}: at this field it turns once in "
            f"{cycle:.3g} ms. Check the echo times and the field strength, or scan again with a "
            f"spacing near {cycle / 3:.2g} ms."
        )
