"""From the voxels' fits to `auto`'s maps: labels, fat fraction and confidence."""

import numpy as np

from inbore.arrays import Integers, Mask, Reals
from inbore.fatwater.blocks import SIDE
from inbore.fatwater.presence import present
from inbore.fatwater.result import Maps
from inbore.fatwater.spectrum import Model
from inbore.fatwater.voxel_fit import VoxelFit
from inbore.numerics.threads import parallel_map

LEAST_FRACTION = 0.05
"""A species with a smaller share is left out of the label."""
RIM = 2
"""Voxels this near to labelled ones keep their values, though they are too faint for a label."""
TOLERANCE = 0.1
"""Of the fat fraction, for the confidence."""


def finished_maps(fit: VoxelFit, certainty: Reals, model: Model, noise: float) -> Maps:
    """`certainty` is each block's, that it is not swapped. The fit's arrays become the maps."""
    labels = np.empty(fit.water.shape, np.uint8)
    maps = {
        "water": fit.water,
        "fat": fit.fat,
        "fat_fraction": fit.fat_variance,
        "field_map": fit.field,
        "r2star": fit.rate,
        "confidence": fit.residual,
    }

    def finish(z: int) -> None:
        water, fat = fit.water[z], fit.fat[z]
        with np.errstate(invalid="ignore", divide="ignore"):
            fraction = fat / (water + fat)
            labels[z] = _labels(fit, z, fraction, noise)
            confidence = _within_tolerance(fit, z, noise, len(model.times))
        height, width = confidence.shape
        confidence *= certainty[z].repeat(SIDE, 0)[:height].repeat(SIDE, 1)[:, :width]
        maps["fat_fraction"][z], maps["confidence"][z] = fraction, confidence
        at_time_zero = np.exp(fit.rate[z] * np.float32(model.times[0]))
        water *= at_time_zero
        fat *= at_time_zero
        is_blank = ~_near(labels[z] > 0) | np.isnan(fraction)
        labels[z][is_blank] = 0
        blank = np.where(is_blank, np.float32(np.nan), np.float32(0))
        for values in maps.values():
            values[z] += blank

    parallel_map(finish, range(len(labels)), labels.size > 2**16)
    return {**maps, "labels": labels}


def _labels(fit: VoxelFit, z: int, fraction: Reals, noise: float) -> Integers:
    has_water, has_fat = (
        present(amplitude[z] ** 2 / (variance[z] * np.float32(noise**2)))
        for amplitude, variance in ((fit.water, fit.water_variance), (fit.fat, fit.fat_variance))
    )
    is_water = has_water & ((fraction <= 1 - LEAST_FRACTION) | ~has_fat)
    is_fat = has_fat & ((fraction >= LEAST_FRACTION) | ~has_water)
    return np.asarray(is_water.view(np.uint8) + 2 * is_fat.view(np.uint8))


def _within_tolerance(fit: VoxelFit, z: int, noise: float, echoes: int) -> Reals:
    """The chance that noise has moved the fat fraction by less than `TOLERANCE`."""
    water, fat = fit.water[z], fit.fat[z]
    # A poor fit counts as more noise, once it exceeds what noise could leave.
    variance = np.maximum(np.float32(noise**2), fit.residual[z] / (2 * echoes - 3))
    variance *= water**2 * fit.fat_variance[z] + fat**2 * fit.water_variance[z]
    deviations = TOLERANCE * (water + fat) ** 2 / np.sqrt(variance)
    return np.asarray(np.tanh(0.85 * deviations))  # The normal's two-sided integral, within 0.02.


def _near(mask: Mask) -> Mask:
    for _ in range(2):
        grown = mask.copy()
        for step in range(1, RIM + 1):
            grown[step:] |= mask[:-step]
            grown[:-step] |= mask[step:]
        mask = grown.T
    return mask
