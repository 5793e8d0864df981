"""The unheated reference of a series, and a frame's change from it."""

from dataclasses import replace

import numpy as np

from inbore.arrays import Complexes, Mask, Reals
from inbore.numerics.cells import Box
from inbore.numerics.jit import kernel
from inbore.numerics.noise import Signal, refined_by_repeat
from inbore.thermometry.patch import Slab


class Baseline:
    """The complex mean of the frames added so far."""

    def __init__(self, first: Slab) -> None:
        images = np.nan_to_num(first.images, nan=0, posinf=0, neginf=0)
        self._first, self._frames = replace(first, images=images), 1
        dead = ~np.isfinite(first.images).any(axis=0)
        self.magnitude: Reals = np.where(dead, np.float32(np.nan), first.signal.magnitude)
        """The first frame's; NaN where that was not finite."""

    def add(self, slab: Slab, box: Box, usable: Mask, drift: Reals | None) -> None:
        """Average in the `usable` voxels of `box`, less their `drift`."""
        self._frames += 1
        mean, images = self._first.images[:, *box], slab.images[:, *box]
        usable = usable & np.isfinite(images)
        aligned = np.where(usable, images, 0) * (1 if drift is None else np.exp(-1j * drift))
        mean += usable * (aligned - mean) / self._frames

    def difference(self, slab: Slab) -> Slab:
        """One image whose phase is the change since the baseline and whose noise is 1."""
        now, then = refined_by_repeat(slab.signal, self._first.signal)
        support = replace(slab, signal=now).support & then.mask
        change, snr = _conjugate_product(
            slab.images, now.noise, self._first.images, then.noise / self._frames**0.5, support
        )
        # Fat's own phase cancels, so it is one more unheated reference.
        return Slab(change[None], Signal(snr, 1.0, support), None, replace(slab.priors, fat=None))


@kernel
def _conjugate_product(
    images: Complexes, noise: float, baseline: Complexes, baseline_noise: float, support: Mask
) -> tuple[Complexes, Reals]:
    """The sum over coils of image * conj(baseline), scaled to 1 / (its phase's noise)."""
    now, then = images.reshape(len(images), -1), baseline.reshape(len(images), -1)
    change, snr = np.zeros(support.size, np.complex64), np.zeros(support.size, np.float32)
    for i, inside in enumerate(support.ravel()):
        if not inside:
            continue
        total, variance = 0j, 0.0
        for coil in range(len(now)):
            a, b = np.complex128(now[coil, i]), np.complex128(then[coil, i])
            power = a.real**2 + a.imag**2
            if power < np.inf:
                total += a * np.conj(b)
                variance += power * baseline_noise**2 + (b.real**2 + b.imag**2) * noise**2
        if variance > 0:
            total *= 1 / np.sqrt(variance)
            change[i], snr[i] = total, np.sqrt(total.real**2 + total.imag**2)
    return change.reshape(support.shape), snr.reshape(support.shape)
