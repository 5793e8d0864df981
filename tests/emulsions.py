"""Multi-echo series of fat and water, from the signal equation."""

from dataclasses import dataclass

import numpy as np

from inbore import Series

from scenes import noise

HERTZ_PER_PPM_AND_TESLA = 42.577478
ONE_LINE = [(0.0, 1.0)]
SIX_LINES = [(-0.4, 0.087), (0, 0.693), (0.8, 0.128), (1.46, 0.004), (3.01, 0.039), (4.0, 0.048)]
"""ppm from the main line, and share."""
PAPER_ECHOES = 0.002 + 0.0033 * np.arange(16)
FAT_DISCS = ((-44, -44, 35), (30, -62, 11), (-72, 34, 7), (12, -14, 3), (-88, 8, 1))


@dataclass
class Emulsion:
    series: Series
    heat: np.ndarray
    """(x, y), in the last frame."""
    fraction: np.ndarray
    """Of fat; NaN outside."""

    def errors(self, result):
        """The last frame's, in pure water and in mixed voxels."""
        error = result.temperature_change[:, :, 0, -1] - self.heat
        return error[self.fraction == 0], error[(self.fraction > 0) & (self.fraction < 1)]


def phantom(
    seed=0,
    size=96,
    frames=5,
    snr=20.0,
    warming=5.0,
    spots=20.0,
    drift=0.15,
    mixed=0.22,
    times=PAPER_ECHOES,
    tesla=1.5,
    sign=-1,
    lines=ONE_LINE,
    celsius=22.0,
    discs=FAT_DISCS,
    also=lambda x, y, course: {},
):
    """The fat-water paper's layout, with a spot in the largest mixed disc and one in pure water.

    `also` may give a frame's `field` (ppm), `fat_field`, `water_rate` (1/s), `fat_gain` and
    `receiver` (rad), from x and y in the paper's voxels, and the course from 0 to 1.
    """
    rng = np.random.default_rng(seed)
    x, y = (np.indices((size, size)) - (size - 1) / 2) * 256 / size
    inside = np.hypot(x, y) <= 114
    is_fat, is_mixed = (
        sum((np.hypot(side * x - a, side * y - b) <= r for a, b, r in discs), 0 * x) > 0
        for side in (1, -1)
    )
    fraction = np.select([is_fat, is_mixed], [1.0, mixed])
    water, fat = inside * (1 - fraction), np.where(is_fat, 0.3, fraction)
    heat = warming + sum(
        spots * np.exp(-((x - a) ** 2 + (y - b) ** 2) / (2 * 10**2))
        for a, b in ((44, 44), (50, -20))
    )
    static, tilt = -1.7 * np.hypot(x, y) / 180, rng.uniform(-0.4, 0.4, 2)
    turn = 2j * np.pi * sign * HERTZ_PER_PPM_AND_TESLA * tesla * np.asarray(times)[:, None, None]
    time, apart = np.asarray(times)[:, None, None], 3.748 - 0.01085 * celsius
    spectrum = sum(share * np.exp(turn * (place - apart)) for place, share in lines)
    images = []
    for course in np.linspace(0, 1, frames):
        extra = {"field": 0, "fat_field": 0, "water_rate": 0, "fat_gain": 1, "receiver": 0}
        extra |= also(x, y, course)
        field = static + drift * course * (1 + (tilt[0] * x + tilt[1] * y) / 114) + extra["field"]
        of_water = water * np.exp(
            -0.01 * course * heat * (turn + 0.5) - time * (20 + extra["water_rate"])
        )
        of_fat = fat * extra["fat_gain"] * spectrum * np.exp(turn * extra["fat_field"] - time * 25)
        image = (of_water + of_fat) * np.exp(turn * field + 1j * (x / 200 + extra["receiver"]))
        images.append(image + noise(rng, image.shape, snr))
    series = Series.from_array(
        images,
        "time echo x y",
        echo_times=times,
        field_strength=tesla,
        phase_sign=sign,
        frame_times=5.0 * np.arange(frames),
    )
    return Emulsion(series, heat, np.where(inside, fraction, np.nan))
