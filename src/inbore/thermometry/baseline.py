"""The unheated reference of one scan, and a frame's change from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inbore.arrays import Complexes, Mask, Reals
from inbore.numerics.jit import inlined, kernel
from inbore.numerics.noise import (
    above_with_a_neighbour,
    least_magnitude,
    noise_by_repeat,
    root_sum_of_squares,
)
from inbore.numerics.phase import modulus, phasor
from inbore.thermometry.coils import Coils
from inbore.thermometry.echoes import FAT, WATER, Lines, OneEcho, Reading
from inbore.thermometry.library import Library, Model, Prediction
from inbore.thermometry.motion import Aligned, Anatomy, early_magnitude
from inbore.thermometry.patch import Patch, Priors, Slab
from inbore.thermometry.setup import Setup

_DIMMEST_TISSUE, _DIMMEST_READING, _FAINTEST = 0.6, 0.5, 0.25
"""Shares of the least SNR: for the baseline's mean, for a voxel's surroundings, and for itself."""
_FADED, _GONE = 0.3, 0.1
"""Shares of the baseline's magnitude. A faded voxel needs the whole of the least SNR."""
_RIM = 0.4
"""Of the brightest neighbour's magnitude."""
_COMPRESSION = 16.0
_FAINTER_FAT = 0.35
"""The share of the least SNR that fat needs, since many voxels of it are fitted at once."""
_AIR_SAMPLES = 8000


@dataclass(frozen=True)
class Change:
    """A frame against the baseline. Arrays are (species, z, y, x), or (z, y, x) for water."""

    reading: Reading
    prediction: Prediction
    snr: Reals
    """1 / the phase's noise; 0 where there is no measurement."""
    lost: Mask
    """Water that the baseline has and this frame has not."""
    loss: Reals
    """The magnitude, over the baseline's."""
    noise: float
    priors: Priors

    @cached_property
    def phase(self) -> Reals:
        return self.reading.phase - self.prediction.phase

    @property
    def compression(self) -> float:
        """A fit takes phase that is already unwrapped divided by this, lest it wrap it again."""
        return _COMPRESSION if self.reading.is_unwrapped else 1.0

    def patch(self, species: int = WATER, left_out: Mask | None = None) -> Patch:
        """For a background fit."""
        phase, snr, hot_spot = self.phase[species], self.snr[species], self.priors.hot_spot
        if self.reading.is_unwrapped:
            phase, snr = phase / _COMPRESSION, snr * np.float32(_COMPRESSION)
        if left_out is not None:
            hot_spot = left_out if hot_spot is None else hot_spot | left_out
        # Where one echo cannot tell fat, its own phase cancels, so it is one more reference.
        priors = Priors(hot_spot, None, self.priors.basis)
        box = tuple(slice(0, size) for size in snr.shape)
        return Patch(box, _image(phase, snr)[None], 1.0, snr, snr > 0, priors)


class Baseline:
    def __init__(self, first: Slab, aligned: Aligned, anatomy: Anatomy, setup: Setup) -> None:
        self.anatomy, box, signal = anatomy, anatomy.box, first.signal
        self._echoes, self._least_snr = len(setup.echo_times), setup.options.min_snr
        self._priors = first.priors.within(box)
        self._coils = Coils.of(self._by_coil(aligned.images), self._air(first), signal.noise)
        self._noise = self._coils.noise or signal.noise
        self._least_noise = self._coils.noise or signal.least_noise

        echoes = self._coils.combined(self._by_coil(aligned.images))
        self._magnitude = modulus(echoes[0]).astype(np.float32)
        self._offered = (
            self._magnitude > 0
            if first.region is None
            else first.region[box] & (self._magnitude > 0)
        )
        self.species = first.species and first.species.mapped(lambda m: anatomy.carried(m, aligned))
        self._reader: OneEcho | Lines = OneEcho(echoes)
        self._clear_of: Reals | None = None
        """The noise up to which each voxel's echoes stand clear of it."""
        if self._echoes > 1:
            strength = root_sum_of_squares(echoes)
            self._clear_of = strength / least_magnitude(self._least_snr, self._echoes)
            self._offered &= strength > least_magnitude(0, self._echoes) * self._least_noise
            self._reader = Lines(
                echoes, self._noise, setup.echo_times, setup.echo_time, self._offered, self.species
            )
        self._library = Library(aligned.state, self._reader.read(echoes, self._noise).size)
        self._mean_anatomy = early_magnitude(aligned.images, self._echoes)
        self._placed = len(aligned.place)
        self._model: Model | None = None

    @property
    def frames(self) -> int:
        return self._library.count

    @property
    def water(self) -> Mask:
        """Where the baseline itself has a measurement."""
        return np.asarray(self._tissue(self._noise)[WATER])

    @property
    def fat(self) -> Mask:
        return np.asarray(self._tissue(self._noise)[FAT:].any(axis=0))

    @property
    def snr(self) -> Reals:
        return np.asarray(self._library.size[WATER] / np.float32(self._noise) * self.water)

    def add(self, change: Change, aligned: Aligned, phase: Reals) -> None:
        """`phase` is the frame's since the first, unwrapped and less its drift."""
        self._reader.keep(change.reading, change.snr.sum(axis=0) > 0)
        self._library.add(aligned.state, phase, change.reading.size)
        weight = np.float32(1 / self.frames)
        magnitude = early_magnitude(aligned.images, self._echoes)
        self._mean_anatomy += (magnitude > 0) * weight * (magnitude - self._mean_anatomy)
        self._magnitude *= 1 + (change.loss > 0) * weight * (change.loss - 1)
        self._noise += min(change.noise - self._noise, 0) / (self.frames - 1)

    def close(self) -> Model:
        """No more frames will be added."""
        self._model = self._library.model(self._noise, self._placed)
        if self._model.has_motion:
            self._offered &= ~_rim(self._magnitude, self.water | self.fat)
        if self.frames > 1:
            self.renew_anatomy()
        return self._model

    def renew_anatomy(self) -> None:
        self.anatomy.renew(self._mean_anatomy, self._noise)

    def guide(self, change: Change, shift: Reals, good: Mask, field: Reals) -> None:
        """Let a frame's `good` voxels, with their `shift` and the `field`, lead the next frame."""
        self.anatomy.expect(shift, change.snr[WATER] * good, change.loss, change.lost)
        if len(change.phase) > FAT:
            good = good | ((change.snr[FAT] > 0) & (change.snr[WATER] == 0))
            field = field + change.prediction.phase[FAT]
        self._reader.keep(change.reading, good, field)

    def less_fat_mask(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self._priors.fat is None else values * ~self._priors.fat

    def species_maps(self, change: Change | None) -> dict[str, Reals]:
        """Of a frame, or with None of the baseline. Absolute temperature lacks the change."""
        if self._echoes == 1:
            return {}
        measured = self._tissue(self._noise) if change is None else change.snr > 0
        blank = np.where(measured, np.float32(0), np.float32(np.nan))
        maps = (
            {} if self._reader.absolute is None else {"absolute_temperature": self._reader.absolute}
        )
        gain = rate = blank
        if change and change.reading.gain is not None and change.reading.rate is not None:
            gain, rate = blank + np.expm1(change.reading.gain), blank + change.reading.rate
        for name, own_gain, own_rate in zip(("water", "fat"), gain, rate, strict=False):
            maps |= {f"{name}_r2star_change": own_rate, f"{name}_amplitude_change": own_gain}
        return maps

    def change(self, slab: Slab, aligned: Aligned) -> Change:
        echoes = self._coils.combined(self._by_coil(aligned.images))
        magnitude = modulus(echoes[0])
        spread, gain = noise_by_repeat(
            magnitude, self._magnitude, self._least_snr * self._least_noise
        )
        noise = max(
            gain * self._least_noise, min(spread / (1 + 1 / self.frames) ** 0.5, slab.signal.noise)
        )
        reading = self._reader.read(echoes, noise)
        if self._model:
            prediction = self._model.predict(aligned.state)
        else:
            nearest = self._library.nearest(aligned.state)
            prediction = Prediction(nearest, 1.0, np.zeros_like(nearest), True)
        then = min(noise / gain, self._noise)
        tissue = self._tissue(then)
        shared = np.empty(tissue.shape, np.float32)
        np.multiply(prediction.noise, (gain * then / noise) ** 2, shared, casting="unsafe")
        sizes = reading.size / noise, self._library.size * np.float32(gain / noise)
        leasts = float(self._least_snr), _FAINTER_FAT * self._least_snr
        snr = np.array([_snr(*each) for each in zip(*sizes, tissue, shared, leasts, strict=False)])
        loss = magnitude / (gain * self._magnitude + 1e-30)
        return Change(
            reading, prediction, snr, tissue[WATER] & (snr[WATER] == 0), loss, noise, self._priors
        )

    def _tissue(self, noise: float) -> Mask:
        """(species, z, y, x). More frames make dimmer tissue sure."""
        floor = self._least_snr * max(self.frames**-0.5, _DIMMEST_TISSUE) * noise
        floors = zip(
            self._library.size, (floor, _FAINTER_FAT * self._least_snr * noise), strict=False
        )
        tissue = np.array([above_with_a_neighbour(size, least) for size, least in floors])
        tissue &= self._offered
        if self._clear_of is not None:  # A fit to noise finds a line too, and trusts it.
            tissue[WATER] &= self._clear_of > noise
        if self.species:
            tissue[WATER] &= ~self.species.is_fat
        return tissue

    def _by_coil(self, images: Complexes) -> Complexes:
        return images.reshape(-1, self._echoes, *images.shape[1:])

    def _air(self, first: Slab) -> Complexes:
        """(coil, sample), from voxels that are as dark as noise and have no tissue beside them."""
        signal, images = first.signal, self._by_coil(first.finite_images)[:, -1]
        lit = signal.with_noise(0).mask
        for axis in (1, 2):
            lit = lit | np.roll(lit, 3, axis) | np.roll(lit, -3, axis)
        dark = np.flatnonzero(~lit & (signal.magnitude > 0))
        return np.asarray(
            images.reshape(len(images), -1)[:, dark[:: len(dark) // _AIR_SAMPLES + 1]]
        )


def _rim(magnitude: Reals, tissue: Mask) -> Mask:
    """The faint voxels of the outline, which motion fills and empties."""
    beside = [(step, axis) for step in (-1, 1) for axis in (1, 2)]
    brightest = np.max([np.roll(magnitude, *each) for each in beside], axis=0)
    is_inner = np.all([np.roll(tissue, *each) for each in beside], axis=0)
    return np.asarray(~is_inner & (magnitude < _RIM * brightest))


@kernel
def _image(phase: Reals, size: Reals) -> Complexes:
    image, phases, sizes = np.empty(phase.size, np.complex64), phase.ravel(), size.ravel()
    for i in range(len(image)):
        turn = phasor(phases[i])
        image[i] = complex(sizes[i] * turn.real, sizes[i] * turn.imag)
    return image.reshape(phase.shape)


@kernel
def _snr(now: Reals, then: Reals, tissue: Mask, shared: Reals, least: float) -> Reals:
    """Of the difference, from the frame's SNR and the baseline's; 0 where the signal is lost.

    `shared` is the baseline's variance over the frame's. Noise alone takes some voxels of dim
    tissue low, so a low one stays if its surroundings do.
    """
    snr, low = np.empty(now.size, np.float32), np.empty(now.size, np.bool_)
    owns, befores, inside, shares = now.ravel(), then.ravel(), tissue.ravel(), shared.ravel()
    for i in range(len(snr)):
        value = owns[i] * befores[i] / np.sqrt(befores[i] ** 2 + shares[i] * owns[i] ** 2)
        snr[i], low[i] = (
            value if inside[i] else 0,
            inside[i] & (owns[i] < _floor(befores[i], least)),
        )
        snr[i] = snr[i] if owns[i] > 0 else 0
    height, width = now.shape[1:]
    for i in range(len(low)):
        if not low[i]:
            continue
        around = before = 0.0
        for row in range(-min(i // width % height, 1), min(height - i // width % height, 2)):
            for column in range(-min(i % width, 1), min(width - i % width, 2)):
                around += owns[i + row * width + column]
                before += befores[i + row * width + column]
        expected = befores[i] * around / before
        if expected < _floor(befores[i], least) or owns[i] < max(expected - 3.5, _FAINTEST * least):
            snr[i] = 0
    return snr.reshape(now.shape)


@inlined
def _floor(before: float, least: float) -> float:
    return max(_DIMMEST_READING * least, min(least, _FADED * before), _GONE * before)
