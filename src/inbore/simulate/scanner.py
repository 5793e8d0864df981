"""From tissue on a fine grid to images: the magnet, the coils, k-space and noise."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import fft

from inbore.arrays import Complexes, Mask, Reals
from inbore.series import Series
from inbore.simulate.imaging import Imaging
from inbore.simulate.limits import check_numbers
from inbore.simulate.textures import polynomial

FINE = 2
"""Points of tissue to a voxel, along x and along y."""
_FIELD_ORDER, _FIELD_SPREAD = 4, 0.2
"""The magnet's polynomial, and its standard deviation in ppm over the inscribed disc."""
_TILT = 0.5
"""Of the drift: its change from the centre of the view to the edge, over its value there."""
_SCALE = 1000.0


@dataclass(frozen=True, eq=False)
class Scanner:
    """What stays with the scanner while tissue moves, on the fine grid."""

    imaging: Imaging
    field: Reals
    """ppm."""
    drift: Reals
    """By the last frame, ppm."""
    sensitivities: Complexes
    """(coil, x, y, z)."""
    snr: float
    noise: np.random.Generator

    @classmethod
    def random(
        cls, imaging: Imaging, drift: float, snr: float, random: np.random.Generator
    ) -> Scanner:
        check_numbers(drift=(drift, -5, 5), snr=(snr, 0.1, np.inf))
        # Apart, so that the count of coils changes nothing else.
        magnet, coils, noise = random.spawn(3)
        u, v, w = (along / (imaging.field_of_view / 2) for along in imaging.points(FINE))
        field = polynomial(u, v, _FIELD_ORDER, magnet)
        within = field[u**2 + v**2 <= 1]
        field = _FIELD_SPREAD * ((field - within.mean()) / within.std() + magnet.normal() * w)
        tilt = _TILT * ((u + 1j * v) * phasor(magnet.uniform(0, 2 * np.pi))).real
        sensitivities = _sensitivities(u + 1j * v, imaging.coils, coils)
        return cls(imaging, field, drift * (1 + tilt), sensitivities, snr, noise)

    def acquire(self, frames: Iterable[Complexes], body: Mask) -> Series:
        """Image each frame's magnetisation, which is (echo, x, y, z) on the fine grid.

        `snr` is the first frame's median over the `body` of the coils' root sum of squares at the
        first echo, over the noise of one real channel.
        """
        imaging = self.imaging
        data = np.empty(imaging.shape, np.complex64, order="F")
        for frame, echoes in enumerate(frames):
            field = self.field + self.drift * (frame / (imaging.frames - 1))
            for echo, radians in enumerate(imaging.radians_per_ppm):
                spins = echoes[echo] * phasor(radians * field)
                for coil, sensitivity in enumerate(self.sensitivities):
                    data[..., frame, echo, coil] = _cut_down(spins * sensitivity, imaging.size)
        data *= _SCALE / np.median(np.linalg.norm(data[..., 0, 0, :], axis=-1)[body])
        for channel in np.ndindex(data.shape[3:]):
            noise = self.noise.standard_normal((*data.shape[:3], 2), np.float32)
            data[..., *channel] += _SCALE / self.snr * noise.view(np.complex64)[..., 0]
        return imaging.series(data)


def phasor(phase: Reals | float) -> Complexes:
    """exp(i × phase) as complex64, several times faster than by `np.exp`."""
    result = np.empty(np.shape(phase), np.complex64)
    result.real, result.imag = np.cos(phase), np.sin(phase)
    return result


def _sensitivities(places: Complexes, count: int, random: np.random.Generator) -> Complexes:
    """Of loops round the view, whose edges are at ±1. The more there are, the smaller each is."""
    reach = max(2 / count**0.5, 0.8)
    angles = (
        2 * np.pi * (random.random() + (np.arange(count) + random.normal(0, 0.1, count)) / count)
    )
    loops = []
    for angle in angles:
        offsets = places - 1.5 * phasor(angle)
        distance = np.abs(offsets)
        # A loop's field turns round it, and lags with distance.
        lag = phasor(random.uniform(0, 2 * np.pi) + random.uniform(0.5, 1.5) * distance)
        gain = random.uniform(0.8, 1.2) / (1 + (distance / reach) ** 2)
        loops.append(gain * lag * offsets / distance)
    return np.array(loops, np.complex64)


def _cut_down(fine: Complexes, size: int) -> Complexes:
    """The image from the middle of k-space, with its partial volumes and ringing."""
    kept = np.r_[: (size + 1) // 2, -(size // 2) : 0]
    spectrum = fft.fft(fft.fft(fine, axis=1)[:, kept], axis=0)[kept]
    return np.asarray(fft.ifft2(spectrum, axes=(0, 1)))
