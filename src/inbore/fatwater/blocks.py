"""Blocks of 4 × 4 voxels, on which the field is chosen.

A block keeps the covariance of its echoes and not their sum, so its voxels may differ in phase and
in fat fraction.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from math import isqrt

import numpy as np

from inbore.arrays import Complexes, Integers, Mask, Reals
from inbore.numerics.jit import kernel
from inbore.numerics.threads import parallel_map

SIDE = 4


@dataclass(frozen=True, eq=False)
class Blocks:
    covariance: Reals
    """(..., echo²): the powers; then the real, and the imaginary, part of each pair's product."""
    noise: float
    """Of one real channel of one voxel."""

    @classmethod
    def of(cls, images: Complexes, noise: float) -> Blocks:
        """`images` is (echo, z, y, x)."""
        echoes, depth, height, width = images.shape
        covariance = np.empty((depth, -(-height // SIDE), -(-width // SIDE), echoes**2), np.float32)
        slices = range(depth)
        parallel_map(lambda z: _products(images, z, covariance[z]), slices, images.size > 2**19)
        return cls(covariance, noise)

    @property
    def echoes(self) -> int:
        return isqrt(self.covariance.shape[-1])

    @property
    def floor(self) -> float:
        """The energy of a block's noise along any one pattern of echoes."""
        return 2 * SIDE**2 * self.noise**2

    @cached_property
    def energy(self) -> Reals:
        return np.asarray(self.covariance[..., : self.echoes].sum(axis=-1))

    @cached_property
    def signal(self) -> Reals:
        """The energy above the noise's."""
        return np.asarray(np.maximum(self.energy - self.echoes * self.floor, 0))

    @cached_property
    def scatter(self) -> Reals:
        """How far noise, and a share that no model is trusted with, may move a misfit."""
        return np.asarray(self.floor * self.echoes**0.5 / SIDE + 0.001 * self.signal, np.float32)

    @cached_property
    def has_signal(self) -> Mask:
        """By five standard deviations of the noise's energy."""
        return np.asarray(self.signal > 5 * self.floor * self.echoes**0.5 / SIDE)


@cache
def pairs(echoes: int) -> tuple[Integers, Integers]:
    """The earlier and the later echo of each product, which is later × conj(earlier)."""
    earlier, later = np.triu_indices(echoes, 1)
    return earlier, later


@kernel
def _products(images: Complexes, z: int, covariance: Reals) -> None:
    echoes, _, height, width = images.shape
    columns, pair_count = covariance.shape[1], echoes * (echoes - 1) // 2
    # Each block's voxels a row of blocks apart, so that the sums run along whole rows.
    real = np.zeros((echoes, SIDE * SIDE, columns), np.float32)
    imag = np.zeros((echoes, SIDE * SIDE, columns), np.float32)
    along, across = np.empty(columns, np.float32), np.empty(columns, np.float32)
    for row in range(len(covariance)):
        if (row + 1) * SIDE > height:
            real[:], imag[:] = 0, 0
        for echo in range(echoes):
            for j in range(min(SIDE, height - row * SIDE)):
                for x in range(width):
                    value = images[echo, z, row * SIDE + j, x]
                    real[echo, j * SIDE + x % SIDE, x // SIDE] = value.real
                    imag[echo, j * SIDE + x % SIDE, x // SIDE] = value.imag
        pair = echoes
        for one in range(echoes):
            for other in range(one, echoes):
                along[:], across[:] = 0, 0
                for voxel in range(SIDE * SIDE):
                    a, b, c, d = (
                        real[one, voxel],
                        imag[one, voxel],
                        real[other, voxel],
                        imag[other, voxel],
                    )
                    for i in range(columns):
                        along[i] += a[i] * c[i] + b[i] * d[i]
                        across[i] += a[i] * d[i] - b[i] * c[i]
                for i in range(columns):
                    covariance[row, i, one if other == one else pair] = along[i]
                    if other > one:
                        covariance[row, i, pair + pair_count] = across[i]
                pair += other > one
