"""Coils combined for the least noise, with weights that the first frame fixes.

Whatever phase the weights have is the same in every frame, and so cancels.
"""

from dataclasses import dataclass

import numpy as np

from inbore.arrays import Complexes, Reals
from inbore.numerics.patterns import local_patterns, weighted_sum

_UNEVEN = 1.5
"""The ratio of the noise's greatest and least power, beyond chance, that is worth undoing."""
_QUIETEST_AIR = 0.1
"""Of the noise in the object."""
_LEAST_AIR = 50
"""Voxels for each coil."""


@dataclass(frozen=True)
class Coils:
    weights: Complexes | None
    """(coil, z, y, x). None for one coil."""
    noise: float | None = None
    """Of the combined images, if it is not that of the coils."""

    @classmethod
    def of(cls, first: Complexes, air: Complexes, noise: float) -> Coils:
        """`first` is (coil, echo, z, y, x), and `air` (coil, sample)."""
        if len(first) == 1:
            return cls(None)
        whitener, level = _whitener(air)
        if level < _QUIETEST_AIR * noise:  # It was blanked or filtered, and says nothing of noise.
            whitener = None
        if whitener is not None:
            first, noise = np.einsum("dc,c...->d...", whitener, first), level
        scaled = first * np.float32(1 / noise)
        weights = np.stack(
            [_weights(scaled[:, :, z].copy()) for z in range(first.shape[2])], axis=1
        )
        if whitener is None:
            return cls(weights)
        return cls(np.einsum("dc,d...->c...", whitener.conj(), weights, order="C"), level)

    def combined(self, images: Complexes) -> Complexes:
        """(coil, echo, z, y, x) into (echo, z, y, x)."""
        return images[0] if self.weights is None else weighted_sum(self.weights, images)


def _whitener(air: Complexes) -> tuple[Complexes | None, float]:
    """The matrix that makes the coils' noise independent and equal, and that noise."""
    coils, samples = air.shape
    if samples < _LEAST_AIR * coils:
        return None, 0.0
    wide = air.astype(complex)
    covariance = np.einsum("cs,ds->cd", wide, wide.conj()) / (2 * samples)
    powers, modes = np.linalg.eigh(covariance)
    typical = float(np.median(covariance.diagonal().real))
    chance = ((1 + (coils / samples) ** 0.5) / (1 - (coils / samples) ** 0.5)) ** 2
    if not typical > 0 or powers[-1] < _UNEVEN * chance * powers[0]:
        return None, 0.0
    # A dead or repeated coil has a mode with no noise, and no signal either.
    gains = np.sqrt(typical / np.maximum(powers, 0.01 * typical))
    return (gains[:, None] * modes.conj().T).astype(np.complex64), typical**0.5


def _weights(coils: Complexes) -> Complexes:
    """For (coil, echo, y, x) with noise of 1: the pattern round each voxel, which has little
    noise, unless the voxel's own plainly differs."""
    count, echoes = coils.shape[:2]
    shared = local_patterns(coils)
    seen = weighted_sum(shared, coils)
    missed: Reals = np.sum(np.abs(coils) ** 2, axis=(0, 1)) - np.sum(np.abs(seen) ** 2, axis=0)
    freedom = 2 * (count - 1) * echoes
    differs = missed > freedom + 6 * (2 * freedom) ** 0.5 + 0.05 * np.sum(np.abs(seen) ** 2, axis=0)
    own = np.einsum("cev,ev->cv", coils[..., differs], np.sign(seen[:, differs]).conj())
    shared[:, differs] = own / (np.linalg.norm(own, axis=0) + 1e-30)
    return shared
