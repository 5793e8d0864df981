"""The tissue that a marker must be told from: its brightness, frequency and texture."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from inbore.arrays import Mask, Reals
from inbore.marker.acquisition import Acquisition, Box
from inbore.marker.calibration import Calibration
from inbore.marker.magnitudes import Noise
from inbore.marker.profile import Profile
from inbore.marker.texture import Texture
from inbore.numerics.resampling import resampled

DARK = 0.5
"""Below this share of the level round it, a voxel is taken for void."""
_SMOOTHING = 4.0
"""mm: the scale that parts the level from the texture."""
_BESIDE = 3.0
"""mm."""


@dataclass(frozen=True, eq=False)
class Tissue:
    """Maps are (slab, phase, readout)."""

    images: Reals
    """(bin, ...) magnitudes."""
    acquisition: Acquisition
    """With the receiver at the centre frequency, as the aligned bins seem to have had it."""
    noise: Noise
    frequency: float
    """Hz: the mean off-resonance."""
    level: Reals
    """The smooth brightness of tissue at a weight of 1, carried into voids."""
    brightness: Reals
    """Of each voxel, over the level."""
    snr: Reals
    """Of the level, with all bins combined."""
    mask: Mask
    """Tissue that is clear of voids and of the skin."""
    dim: Mask
    """The part of the tissue that is as dark as a void's edge, and has a level of its own."""
    missing: Mask
    """With no value in the scan."""
    beside: Mask
    """In or near the mask."""
    texture: Texture

    @classmethod
    def of(cls, calibration: Calibration, missing: Mask) -> Tissue | None:
        """None if next to nothing stands clear of the noise."""
        acquisition = calibration.acquisition.but(demodulation="centre")
        images, noise, frequency = calibration.images, calibration.noise, calibration.frequency
        weights = acquisition.slice_weights(frequency).astype(np.float32)
        norm = np.maximum(np.linalg.norm(weights, axis=0), 1e-6)[:, None, None]
        signal = noise.removed(images)
        amplitude = np.einsum("bz,bzyx->zyx", weights, signal) / norm**2
        smooth = ndimage.uniform_filter(amplitude, (1, 3, 3))
        lit = smooth * norm > 2 * noise.sigma + 0.15 * noise.floor**0.5
        lit &= smooth > 0.04 * np.percentile(smooth[lit] if lit.any() else smooth, 90)
        level = _level(amplitude, lit, acquisition.voxel)
        dim = lit & _dim(smooth / level, level * norm / noise.total)
        lit &= dim | ((smooth > DARK * level) & (amplitude > 0.5 * DARK * level))
        mask = ndimage.minimum_filter(lit, (1, 3, 3))
        if np.count_nonzero(mask) < 100:
            return None
        level = _level(amplitude, mask & ~dim, acquisition.voxel)
        if dim.any():
            total, count = ndimage.uniform_filter(
                np.array([amplitude * dim, dim], "f4"), (1, 3, 7, 7)
            )
            level = np.where(dim, np.maximum(total / np.maximum(count, 1e-3), 0.02 * level), level)
        return cls(
            images,
            acquisition,
            noise,
            frequency,
            level,
            amplitude / level,
            level * norm / noise.total,
            mask,
            dim,
            missing,
            ndimage.maximum_filter(mask, 2 * np.ceil(_BESIDE / acquisition.voxel).astype(int) + 1),
            Texture.of(signal, level, mask, acquisition, noise.sigma, frequency),
        )

    @cached_property
    def typical(self) -> float:
        """The median level."""
        return float(np.median(self.level[self.mask]))

    def transposed(self, acquisition: Acquisition) -> Tissue:
        """For an acquisition whose readout is this one's phase axis."""
        maps = {name: v.swapaxes(-1, -2) for name, v in vars(self).items() if np.ndim(v) > 2}
        return replace(self, acquisition=acquisition, **maps)

    def frequency_in(self, box: Box) -> float:
        """Hz: the mean off-resonance of the tissue in a box."""
        if not (mask := self.mask[box]).any():
            return self.frequency
        tried = self.frequency + np.linspace(-10, 10, 129) * self.acquisition.hertz_per_ppm
        return Profile.of(self.images[:, *box], mask, box[0]).fit(
            self.acquisition, self.noise.floor, tried
        )[0]


def _dim(brightness: Reals, snr: Reals) -> Mask:
    """Dark, but with signal throughout, as a haematoma is."""
    dark = brightness < DARK
    lit = dark & ~ndimage.maximum_filter(brightness < 0.1 + 1 / snr, (3, 5, 5))
    # A bubble between two slices is not black either, but it is small.
    wide = ndimage.minimum_filter(lit, (2, 3, 3))
    if not wide.any():
        return np.asarray(wide)
    dim = lit & ndimage.maximum_filter(wide, (5, 9, 9))
    # A marker in such tissue leaves a black spot, which must not part it from the rest.
    return np.asarray(
        dark & ndimage.minimum_filter(ndimage.maximum_filter(dim, (1, 9, 9)), (1, 9, 9))
    )


def _level(amplitude: Reals, mask: Mask, voxel: Reals) -> Reals:
    """A smooth mean of the masked voxels, which broader means take over where there are none."""
    step = np.maximum(np.round(_SMOOTHING / 2 / voxel), 1).astype(int)
    sums = np.array([amplitude * mask, mask], np.float32)
    for axis, (size, n) in enumerate(zip(mask.shape, step, strict=True), 1):
        if n > 1:
            sums = np.add.reduceat(sums, np.arange(0, size, n), axis)
    mean = np.full(sums.shape[1:], sums[0].sum() / max(sums[1].sum(), 1) or 1.0, np.float32)
    prior = 0.02 * int(step.prod())
    for scale in (3 * _SMOOTHING, _SMOOTHING):
        total, count = ndimage.gaussian_filter(sums, (0, *(scale / voxel / step)), truncate=3)
        mean = (total + prior * mean) / (count + prior)
    return resampled(
        mean,
        [(np.arange(size) - (n - 1) / 2) / n for size, n in zip(mask.shape, step, strict=True)],
    )
