"""Each species' own line: its frequency, T2* and amplitude."""

import numpy as np

from inbore.arrays import Complexes, Integers, Mask, Reals
from inbore.fatwater.poles import Lines, steiglitz_mcbride
from inbore.fatwater.result import Label, Maps
from inbore.fatwater.spectrum import Model

ECHOES_FOR_LINES = 8
SPECIES = {"water": Label.WATER, "fat": Label.FAT}
_FURTHEST = 0.4
"""From where the model puts it, ppm."""


def blank_lines(shape: tuple[int, ...]) -> Maps:
    return {
        f"{species}_{quantity}": np.full(shape, np.nan, np.float32)
        for species in SPECIES
        for quantity in ("frequency", "t2star", "amplitude")
    }


def fit_lines(images: Complexes, voxels: Integers, times: Reals, poles: int) -> Lines:
    """`voxels` are flat indices into `images`, which is (echo, z, y, x)."""
    return steiglitz_mcbride(images.reshape(len(images), -1).take(voxels, axis=1).T, times, poles)


def record(maps: Maps, species: str, voxels: Integers, lines: Lines, chosen: Mask) -> None:
    """`chosen` is (voxel, pole), with at most one pole for each voxel."""
    rows, poles = np.nonzero(chosen)
    places, t2star = voxels[rows], lines.t2star[rows, poles]
    maps[f"{species}_frequency"].ravel()[places] = lines.frequency[rows, poles]
    maps[f"{species}_t2star"].ravel()[places] = np.where(t2star > 0, t2star, np.nan)
    maps[f"{species}_amplitude"].ravel()[places] = np.abs(lines.amplitude[rows, poles])


def measure_lines(images: Complexes, labels: Integers, field: Reals, model: Model) -> Maps:
    """A line is the pole nearest to where the field puts it, and is given unaliased."""
    maps = blank_lines(labels.shape)
    for poles, kinds in ((1, (Label.WATER, Label.FAT)), (2, (Label.BOTH, Label.BOTH))):
        voxels = np.flatnonzero((labels == kinds[0]) | (labels == kinds[1]))
        lines = fit_lines(images, voxels, model.times, poles)
        for (species, label), offset in zip(SPECIES.items(), (0, model.fat_frequency), strict=True):
            expected = field.ravel()[voxels, None] + np.float32(offset)
            miss = model.wrapped(lines.frequency - expected)
            chosen = np.abs(miss) <= _FURTHEST * abs(model.hertz_per_ppm)
            chosen &= (labels.ravel()[voxels, None] & label) > 0
            chosen[:, 1:] &= ~chosen[:, :1]  # The stronger, if both are near.
            unaliased = Lines(expected + miss, lines.t2star, lines.amplitude, lines.strength)
            record(maps, species, voxels, unaliased, chosen)
    return maps
