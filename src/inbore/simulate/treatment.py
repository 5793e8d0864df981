"""A heating as a scan's frames sample it, and its true temperature and dose."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.series import Series
from inbore.simulate.imaging import Imaging
from inbore.simulate.limits import check_counts, check_numbers
from inbore.simulate.pennes import Heating, Medium, Points, Source

BODY_TEMPERATURE = 37.0
SIGNAL_LOSS = 0.01
"""The share of its magnitude that a voxel loses for each °C."""
_DOSE_STEP, _STEPS_PER_FRAME = 0.25, (4, 64)
"""s, as far as those least and most steps allow."""
_NEGLIGIBLE = 1e-3
"""°C."""


@dataclass(frozen=True, eq=False)
class HeatedScan:
    """The maps lie on the first frame's anatomy, and are NaN outside the body."""

    series: Series
    temperature_change: Reals
    """At voxel centres, (x, y, z, time), °C."""
    dose_cem43: Reals
    """By the last frame, from 37 °C, (x, y, z), minutes."""
    baseline_frames: int
    """How many unheated frames begin the series."""
    fat_fraction: Reals | None = None
    """Of the unheated amplitudes at an echo time of zero, (x, y, z). None if there is no fat."""
    displacement_mm: Reals | None = None
    """Of the heated point since the first frame, (time, 3), along x, y and z. None if still."""


@dataclass(frozen=True, eq=False)
class Treatment:
    imaging: Imaging
    heating: Heating
    baseline_frames: int
    warming: float
    """Of everything alike, from the baseline's end to the last frame, °C."""

    @classmethod
    def reaching(
        cls,
        peak: float,
        imaging: Imaging,
        medium: Medium,
        sources: Sequence[Source],
        baseline_frames: int,
        heated_frames: int,
        warming: float = 0.0,
    ) -> Treatment:
        """With the power that raises the hottest voxel by `peak` °C, besides any `warming`."""
        check_counts(baseline_frames=(baseline_frames, 1, imaging.frames - 1))
        check_numbers(peak=(peak, -100, 100), warming=(warming, -20, 20))
        on = baseline_frames - 1
        off = min(on + max(heated_frames, 1), imaging.frames - 1)
        heating = Heating(medium, sources, *imaging.frame_times[[on, off]].tolist())
        power = peak / float(heating.rise(imaging.points(), heating.off).max())
        powered = [replace(source, rate=source.rate * power) for source in sources]
        return cls(imaging, replace(heating, sources=powered), baseline_frames, warming)

    def rise(self, points: Points, time: float) -> Reals:
        """°C, at points of the first frame's anatomy."""
        return self.heating.rise(points, time) + self._warmed(time)

    def temperature_change(self) -> Reals:
        """(x, y, z, time), at every voxel."""
        points = self.imaging.points()
        rises = np.empty(self.imaging.shape[:4], np.float32, order="F")
        for frame, time in enumerate(self.imaging.frame_times):
            rises[..., frame] = self.rise(points, time)
        return rises

    def with_truth(self, series: Series, body: Mask) -> HeatedScan:
        rises, dose = self.temperature_change(), self._dose()
        rises[~body], dose[~body] = np.nan, np.nan
        return HeatedScan(series, rises, dose, self.baseline_frames)

    def _warmed(self, time: float) -> float:
        end = (self.imaging.frames - 1) * self.imaging.frame_interval
        return float(self.warming * max(time - self.heating.on, 0) / (end - self.heating.on))

    def _dose(self) -> Reals:
        dose = np.full(self.imaging.shape[:3], self._integrated(self._warmed))
        x, y, z = points = self.imaging.points()
        # Heat is strongest when the power stops, and widest at the end.
        times = self.heating.off, self.imaging.frame_times[-1]
        reached = np.abs([self.heating.rise(points, time) for time in times]).max(0) > _NEGLIGIBLE
        i, j, k = (np.unique(indices) for indices in np.nonzero(reached))
        if i.size:
            near = x[i], y[:, j], z[:, :, k]
            dose[np.ix_(i, j, k)] = self._integrated(lambda time: self.rise(near, time))
        return dose

    def _integrated(self, rise: Callable[[float], Reals | float]) -> Reals:
        """CEM43, by the midpoint rule on steps much shorter than a frame."""
        interval = self.imaging.frame_interval
        steps = int(np.clip(np.ceil(interval / _DOSE_STEP), *_STEPS_PER_FRAME))
        times = (np.arange((self.imaging.frames - 1) * steps) + 0.5) * interval / steps
        return np.asarray(sum(dose_rate(rise(time)) for time in times) * interval / steps)


def dose_rate(rise: Reals | float) -> Reals:
    """CEM43 minutes a second, that many °C above body temperature: R^(43 − T) / 60."""
    excess = np.add(rise, BODY_TEMPERATURE - 43, dtype=float)
    # R is 1/2 from 43 °C up, and 1/4 below.
    return np.asarray(np.exp2(np.minimum(excess, 2 * excess)) / 60)
