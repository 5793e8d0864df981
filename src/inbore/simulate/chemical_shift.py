"""Lin and Taylor's phantom: discs of fat, and of fat mixed with water, in a disc of water."""

from dataclasses import dataclass, replace

import numpy as np

from inbore.arrays import Integers, Reals
from inbore.errors import InputError
from inbore.physics import hertz_per_ppm
from inbore.series import Series

SIZE, WATER_RADIUS = 256, 114
FAT_DISCS = ((-44, -44, 35), (30, -62, 11), (-72, 34, 7), (12, -14, 3), (-88, 8, 1))
"""(x, y, radius), in voxels from the centre. The mixed discs lie opposite.

The paper gives the radii alone. These places put fat as far out as its figure 5 implies.
"""
FIELD_STRENGTH, FLIP_ANGLE, REPETITION_TIME = 1.5, np.radians(17), 0.07
ECHO_TIMES = 0.002 + 0.0033 * np.arange(16)
# Table 1.
WATER_DENSITY, WATER_T2STAR = 10_000, 0.05
FAT_DENSITY, FAT_T1, FAT_T2STAR, FAT_FREQUENCY = 2500, 0.25, 0.04, -224.0


@dataclass(frozen=True, eq=False)
class Phantom:
    """The truth is (x, y, z, time), as a result's maps are."""

    series: Series
    labels: Integers
    """0 none, 1 water, 2 fat, 3 both."""
    fat_fraction: Reals
    """Of the T1-weighted amplitudes; NaN outside."""
    field_map: Reals
    """Hz."""


def csi(
    *,
    snr: float = 20.0,
    radial_shift: float = 1.7,
    uniform_shift: float = 0.0,
    water_fraction: float = 0.8,
    water_t1: float = 0.5,
    phase_sign: int = -1,
    seed: int = 0,
) -> Phantom:
    """Sixteen echoes, 3.3 ms apart, at 1.5 T.

    `snr` is pure water's amplitude at an echo time of zero over the noise of one real channel.
    `radial_shift` (ppm) is reached at the image's corners, and `uniform_shift` is added to it. As
    in the paper, they shift the frequency of the stored phase on a scanner of sign −1, so they
    lower the field. `water_fraction` is of the mixed discs' protons, and `water_t1` is in s.
    """
    sound = snr > 0 and 0 <= water_fraction <= 1 and 0 < water_t1 < np.inf and seed >= 0
    if not (sound and np.isfinite([radial_shift, uniform_shift]).all()):
        raise InputError(
            "Simulate a positive SNR and T1, finite shifts, a water fraction from 0 to 1, and a "
            "seed from 0."
        )
    x, y = np.indices((SIZE, SIZE)) - (SIZE - 1) / 2
    inside = np.hypot(x, y) <= WATER_RADIUS
    is_fat, is_mixed = (
        sum(np.hypot(side * x - a + 0.5, side * y - b + 0.5) <= r for a, b, r in FAT_DISCS) > 0
        for side in (1, -1)
    )
    protons = WATER_DENSITY + FAT_DENSITY
    water = np.select([is_mixed, is_fat, inside], [water_fraction * protons, 0, WATER_DENSITY])
    fat = np.select([is_mixed, is_fat], [(1 - water_fraction) * protons, FAT_DENSITY])
    water, fat = water * _spoiled(water_t1), fat * _spoiled(FAT_T1)

    shift = uniform_shift + radial_shift * np.hypot(x, y) / np.hypot(x, y).max()
    field = -shift * hertz_per_ppm(FIELD_STRENGTH, 1)
    turns = 2j * np.pi * np.sign(phase_sign) * ECHO_TIMES
    signal = water[..., None] * np.exp(-ECHO_TIMES / WATER_T2STAR) + fat[..., None] * np.exp(
        FAT_FREQUENCY * turns - ECHO_TIMES / FAT_T2STAR
    )
    noise = np.random.default_rng(seed).normal(size=(*signal.shape, 2)).view(complex)[..., 0]
    affine = np.diag([1.0, 1.0, 5.0, 1.0])
    affine[:2, 3] = x.min()
    series = Series.from_array(
        signal * np.exp(field[..., None] * turns)
        + noise * WATER_DENSITY * _spoiled(water_t1) / snr,
        "x y echo",
        echo_times=ECHO_TIMES,
        field_strength=FIELD_STRENGTH,
        phase_sign=phase_sign,
        affine=affine,
    )
    labels = ((water > 0) + 2 * (fat > 0)).astype(np.uint8)
    truths = labels, fat / np.where(labels, water + fat, np.nan), np.where(labels, field, np.nan)
    origins = dict.fromkeys(series.origins, "simulation")
    return Phantom(replace(series, origins=origins), *(truth[..., None, None] for truth in truths))


def _spoiled(t1: float) -> float:
    """The steady state of a spoiled gradient echo, for each proton."""
    recovery = np.exp(-REPETITION_TIME / t1)
    return float(np.sin(FLIP_ANGLE) * (1 - recovery) / (1 - np.cos(FLIP_ANGLE) * recovery))
