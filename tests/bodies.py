"""Abdomens for Dixon scans, made without the package's own model."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from inbore import Series

from scenes import noise

MEGAHERTZ_PER_TESLA = 42.577478
PLACES = np.array([-3.80, -3.40, -2.60, -1.94, -0.39, 0.60])
SHARES = np.array([0.087, 0.693, 0.128, 0.004, 0.039, 0.048])


@dataclass
class Body:
    series: Series
    fat_fraction: np.ndarray
    field: np.ndarray
    r2star: np.ndarray
    tissue: np.ndarray

    def score(self, result):
        """The percentage of the tissue within 0.1 of the true fat fraction."""
        error = np.abs(result.fat_fraction[..., 0] - self.fat_fraction)
        return 100 * np.mean(error[self.tissue] < 0.1)


def signal(water, fat, field, r2star, times, tesla, places=PLACES, shares=SHARES):
    """With phase sign +1, as (..., echo)."""
    spectrum = np.exp(2j * np.pi * np.outer(times, places) * MEGAHERTZ_PER_TESLA * tesla) @ shares
    water, fat, pole = (np.asarray(a)[..., None] for a in (water, fat, 2j * np.pi * field - r2star))
    return (water + fat * spectrum) * np.exp(pole * times)


def smooth_noise(rng, shape, width):
    values = gaussian_filter(rng.normal(size=shape), (width, width, width / 3), mode="wrap")
    return (values - values.mean()) / values.std()


def body(
    times_ms=(1.2, 3.2, 5.2, 7.2),
    tesla=1.5,
    *,
    shape=(128, 112, 2),
    snr=40,
    field_ppm=0.7,
    liver=None,
    lean=None,
    ramp=None,
    coils=1,
    sign=1,
    stated=True,
    seed=0,
):
    """`ramp` is the bipolar phase: at the middle, and its change across x and y, in rad.

    `lean` is the share of the radius that lies inside the skin's fat.
    """
    rng, times = np.random.default_rng(seed), np.array(times_ms) / 1000
    x, y, z = (index / size - 0.5 for index, size in zip(np.indices(shape), shape, strict=True))
    radius = np.hypot(x / 0.36, y / 0.42) + 0.03 * smooth_noise(rng, shape, 10)
    arms = np.hypot(np.abs(x) - 0.445, y / 1.6) / 0.05
    organs, gas = smooth_noise(rng, shape, 3), smooth_noise(rng, shape, 4) > 1.5
    in_liver = (np.hypot(x + 0.1, y / 1.3) < 0.17) & (radius < (lean or 1))
    skin = rng.uniform(0.8, 0.92) if lean is None else lean
    fraction = np.select(
        [(radius > skin) & (arms > 0.75), arms <= 0.75, in_liver, organs > 0.7],
        [0.92, 0.03, rng.choice([0.02, 0.02, 0.12, 0.3]) if liver is None else liver, 0.85],
        0.02,
    )
    density = ((radius < 1) & ~(gas & ~in_liver & (radius < 0.7))) | (arms < 1)
    water, fat = (
        gaussian_filter(density * part, (0.6, 0.6, 0)) for part in (1 - fraction, 1.5 * fraction)
    )
    # Smooth shim errors, and sharper ones round the gas and the skin.
    near_air = gaussian_filter(density * 1.0, (3, 3, 0)) - gaussian_filter(density * 1.0, (9, 9, 0))
    ppm = field_ppm * (smooth_noise(rng, shape, 22) + 1.5 * near_air + rng.normal() + 0.3 * z)
    field, r2star = ppm * MEGAHERTZ_PER_TESLA * tesla, tesla * (15 + 15 * in_liver + 10 * fraction)
    # Every fat differs a little from the textbook's.
    places, shares = PLACES + rng.normal(0, 0.02), SHARES * rng.lognormal(0, 0.1, 6)
    images = signal(water, fat, field, r2star, times, tesla, places, shares / shares.sum())
    if ramp:
        images[..., 1::2] *= np.exp(1j * (ramp[0] + ramp[1] * x + ramp[2] * y))[..., None]
    angles = 2 * np.pi * np.arange(coils) / coils
    distances = np.hypot(x[..., None] - np.cos(angles) / 2, y[..., None] - np.sin(angles) / 2)
    pickup = np.exp(-distances * (3 if coils > 1 else 1) + 1j * (6 * distances + angles))
    pickup /= np.median(np.linalg.norm(pickup, axis=-1))
    data = images[..., None] * pickup[..., None, :] + noise(rng, (*images.shape, coils), snr)
    series = Series.from_array(
        data if sign > 0 else data.conj(),
        "x y z echo coil",
        echo_times=times,
        field_strength=tesla,
        phase_sign=sign if stated else None,
    )
    tissue = water + fat > 0.6
    return Body(series, fat / np.maximum(water + fat, 1e-9), field, r2star, tissue)
