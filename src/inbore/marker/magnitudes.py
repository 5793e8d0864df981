"""The noise of magnitude images, and the floor that it raises."""

from dataclasses import dataclass

import numpy as np

from inbore.arrays import Reals


@dataclass(frozen=True)
class Noise:
    sigma: float
    """Of one real channel."""
    floor: float
    """The mean square where there is no signal: 2 sigma² for each coil in a root sum of squares."""
    misfit: float = 0.0
    """What the signal model itself may be out by, which no scan is trusted beyond."""

    @property
    def total(self) -> float:
        return float(np.hypot(self.sigma, self.misfit))

    def spread(self, signal: Reals) -> Reals:
        """The standard deviation of a signal's magnitude about the model's."""
        return np.asarray(np.sqrt(self._variance(np.square(signal)) + self.misfit**2))

    def mean(self, signal: Reals) -> Reals:
        power = np.square(signal)
        return np.asarray(np.sqrt(power + self.floor - self._variance(power)))

    def removed(self, magnitude: Reals) -> Reals:
        """About the signal whose mean magnitude this is, or 0."""
        return np.asarray(
            np.sqrt(np.maximum(np.square(magnitude) - (self.floor - self.sigma**2), 0))
        )

    def _variance(self, power: Reals) -> Reals:
        return np.asarray(self.sigma**2 - self.sigma**2 * self.floor / 2 / (power + self.floor))
