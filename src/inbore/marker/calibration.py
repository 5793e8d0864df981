"""What the tissue itself shows of the scan: its noise, its frequency, and if the protocol holds."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import fft, ndimage

from inbore.arrays import Mask, Reals
from inbore.errors import InputError
from inbore.marker.acquisition import Acquisition
from inbore.marker.magnitudes import Noise
from inbore.marker.profile import Profile
from inbore.marker.protocol import WORDS
from inbore.numerics.noise import MEDIAN_OF_NORMAL

_MODEL_ERROR = 0.02
"""Of the tissue's signal."""
_MOST_MISFIT = 0.12
"""Between the tissue's profile and the protocol's."""
_DECISIVE_SHIFT = 6.0
"""Standard errors."""
_SMOOTHED = 2.2
"""The noise at two voxels over that at one, above which the images were interpolated."""
_SAMPLES = 20_000
_UNSHARED = "The signal is not shared among the bins and slices as the protocol says."


@dataclass(frozen=True, eq=False)
class Calibration:
    images: Reals
    """With the bins aligned."""
    acquisition: Acquisition
    """As the images bear it out."""
    noise: Noise
    frequency: float
    """Hz: the tissue's mean off-resonance."""
    settled: Collection[str]
    """The keys that the images decided."""


def calibrate(
    images: Reals, acquisition: Acquisition, open_keys: Collection[str]
) -> Calibration | None:
    """None if there is only noise. Keys that are not open are refused if the images deny them."""
    bright = _bright(images)
    profile = Profile.of(images, bright)
    if not bright.any() or profile.is_flat:
        return None
    shifted, settled = _demodulation(images, bright, acquisition, open_keys)
    images = _aligned(images, shifted.bin_shifts)
    level = float(np.sqrt(profile.power.max()))
    sigma = _sigma(images, bright, profile, level)
    floors = 2 * sigma**2 * _coil_counts(images, sigma)
    chosen, floor, frequency = _excitation(profile, shifted, floors, open_keys)
    if level**2 < floor + (2 * sigma) ** 2:
        return None
    noise = Noise(sigma, floor, _MODEL_ERROR * float(np.sqrt(level**2 - floor)))
    return Calibration(images, chosen, noise, frequency, {*settled, "SlabDirection", "RFProfile"})


def _bright(images: Reals) -> Mask:
    smooth = ndimage.uniform_filter(images.sum(axis=0), (1, 3, 3))
    return np.asarray(smooth > 0.5 * np.percentile(smooth, 97, axis=(1, 2), keepdims=True))


def _demodulation(
    images: Reals, bright: Mask, stated: Acquisition, open_keys: Collection[str]
) -> tuple[Acquisition, list[str]]:
    """A receiver that follows the bins displaces each one's anatomy, one way or the other."""
    by_bin = stated.but(demodulation="bin")
    rivals = [stated.but(demodulation="centre"), by_bin, by_bin.reversed("readout_direction")]
    lines = np.argwhere(bright.any(axis=2))
    z, y = lines[:: len(lines) * images.shape[3] // (4 * _SAMPLES) | 1].T
    order = np.argsort(stated.protocol.bin_offsets)

    def agreement(acquisition: Acquisition) -> Reals:
        rows = _aligned(images[:, z, y], acquisition.bin_shifts)[order]
        detail = rows - ndimage.uniform_filter1d(rows, 5)
        return np.asarray(np.sum(detail[1:] * detail[:-1], axis=(0, 2)))

    own, others = agreement(stated), list(map(agreement, rivals))

    def lead(one: Reals, other: Reals) -> float:
        return float(np.sum(one - other) / (np.linalg.norm(one - other) + 1e-30))

    best = int(np.argmax([each.sum() for each in others]))
    leads = [lead(others[best], each) for n, each in enumerate(others) if n != best]
    settled = ["Demodulation", "ReadoutDirection"][: 1 + (best > 0)] * (
        min(leads) > _DECISIVE_SHIFT
    )
    if lead(others[best], own) <= _DECISIVE_SHIFT:
        return stated, settled
    require_open(stated, rivals[best], open_keys, "The anatomy lines up from bin to bin only")
    return rivals[best], settled


def _aligned(images: Reals, shifts: Reals) -> Reals:
    if not shifts.any():
        return images
    width = images.shape[-1]
    spectra = fft.rfft(np.concatenate([images, images[..., ::-1]], axis=-1))
    turns = np.exp(2j * np.pi * np.outer(shifts, fft.rfftfreq(2 * width))).astype(np.complex64)
    spectra *= np.expand_dims(turns, tuple(range(1, images.ndim - 1)))
    return np.asarray(np.abs(fft.irfft(spectra)[..., :width]))


def _sigma(images: Reals, bright: Mask, profile: Profile, level: float) -> float:
    """From the difference of each slice's two strongest bins, in which anatomy cancels."""
    slices = np.arange(images.shape[1])
    second, first = np.argsort(profile.power, axis=0)[-2:]
    one, other = (
        np.sqrt(profile.power[b, slices], dtype="f4")[:, None, None] for b in (first, second)
    )
    difference = (other * images[first, slices] - one * images[second, slices]) / (
        np.hypot(one, other) + 1e-30
    )
    # Where a bin is faint its noise is lower.
    inner = ndimage.minimum_filter(bright & (other > 0.6 * other.max()), (1, 5, 5), mode="constant")
    if not inner.any():
        inner[1:-1, 2:-2, 2:-2] = True
    z, y, x = np.argwhere(inner)[:: np.count_nonzero(inner) // _SAMPLES | 1].T

    def roughness(lag: int) -> float:
        taps = (-lag, 1), (0, -2), (lag, 1)
        bends = sum(a * b * difference[z, y + i, x + j] for (i, a), (j, b) in product(taps, taps))
        return float(np.median(np.abs(bends)) / MEDIAN_OF_NORMAL / 6)

    # Scanners filter the finest detail, so the noise is taken two voxels apart.
    sigma = roughness(2)
    if sigma > max(_SMOOTHED * roughness(1), _MODEL_ERROR * level):
        raise InputError(
            "The images were interpolated or smoothed, so their pixel is not the one that "
            "PixelBandwidth describes. Give them at the acquired matrix, with no ZIP or filter."
        )
    return max(sigma, 1e-4 * level)


def _coil_counts(images: Reals, sigma: float) -> Reals:
    """Those whose floor the darkest parts of the scan allow."""
    height, width = (size // 4 for size in images.shape[2:])
    blocks = images[..., : 4 * height, : 4 * width].reshape(-1, 4, width, 4)
    power = np.einsum("aibj,aibj->ab", blocks, blocks) / 16
    darkest = np.percentile(power[power > 0], 2) / (2 * sigma**2)
    counts = 1.25 ** np.arange(22)
    return np.asarray(counts[counts <= max(darkest + 0.7 * darkest**0.5, 1)])


def _excitation(
    profile: Profile, stated: Acquisition, floors: Reals, open_keys: Collection[str]
) -> tuple[Acquisition, float, float]:
    """The slab's sign and the RF profile; and the noise floor and frequency that go with them."""
    widest = 3.6 * stated.hertz_per_ppm + 250
    frequencies = np.linspace(-widest, widest, 97)

    def fitted(acquisition: Acquisition) -> tuple[float, float, float]:
        fits = [(*profile.fit(acquisition, floor, frequencies)[::-1], floor) for floor in floors]
        # One coil, unless more explain the faint bins much better.
        return fits[0] if fits[0][0] < 1.5 * min(fits)[0] + 0.003 else min(fits)

    rivals = [
        one.but(rf_profile=word)
        for one in (stated, stated.reversed("slab_direction"))
        for word in WORDS["RFProfile"]
    ]
    fits = list(map(fitted, rivals))
    chosen, fit = stated, fits[WORDS["RFProfile"].index(stated.protocol.rf_profile)]
    if fit[0] > 2 * min(fits)[0] + 0.02:
        chosen, fit = rivals[fits.index(min(fits))], min(fits)
    misfit, frequency, floor = fit
    if misfit > _MOST_MISFIT or abs(frequency) >= widest:
        raise InputError(
            f"{_UNSHARED} Check SpectralBinOffsets and their order and sign, SlabGradient, "
            "SlabDirection and the bandwidths. A cropped scan needs SlabCentre."
        )
    require_open(stated, chosen, open_keys, f"{_UNSHARED} It is")
    return chosen, float(floor), frequency


def require_open(
    stated: Acquisition, found: Acquisition, open_keys: Collection[str], so: str
) -> None:
    own = stated.protocol.as_keys()
    changed = {key: value for key, value in found.protocol.as_keys().items() if value != own[key]}
    if changed.keys() - open_keys:
        listed = " and ".join(
            f"{key} {value!r}, not {own[key]!r}" for key, value in changed.items()
        )
        raise InputError(f"{so} with {listed}. Correct the protocol.")
