"""A frame's echoes as one phase for water and one for fat, each tracked from the last frame's."""

from dataclasses import dataclass, field

import numpy as np

from inbore.arrays import Complexes, Integers, Mask, Reals
from inbore.fatwater.result import Label
from inbore.numerics.cells import smooth
from inbore.numerics.jit import kernel
from inbore.numerics.lanes import dot
from inbore.numerics.noise import median
from inbore.numerics.phase import angle, modulus, wrap
from inbore.thermometry.line_fit import DECAY, GAIN, SHIFT, LineFit, fit_lines
from inbore.thermometry.species import Species

WATER, FAT = 0, 1
_FAT_TO_WATER = 3.748, 0.01085
"""How far water lies from fat's main line at 0 °C, ppm, and how much less for each °C."""
_ECHOES_FOR_ABSOLUTE = 6
_LEAST_ABSOLUTE_PRECISION = 3.0
"""°C."""
_SPECTRUM_ERROR = 0.1
"""Of the fat's amplitude."""
_LIKELY_RATE_CHANGE = 50.0
"""1/s. It matters only to echoes too close together to measure one."""
_LEAST_OFFSET = 0.05
"""rad."""
_SMOOTHED_NOISE = 0.15
_MOST_SNR = 1000.0
"""The fit is in single precision."""
_FIXED, _FREE = 1e9, 0.0


@dataclass(frozen=True)
class Reading:
    """One frame since the first. Arrays are (species, z, y, x): water and, if there is any, fat."""

    phase: Reals
    """At the reference echo time, rad."""
    size: Reals
    """The magnitude of one echo that would give as precise a phase; 0 where there is none."""
    is_unwrapped: bool = False
    coupling: Reals | None = None
    """(z, y, x): how far water's phase errs with fat's."""
    gain: Reals | None = None
    """The log of the amplitude, over the first frame's."""
    rate: Reals | None = None
    """The change in R2*, 1/s."""
    fits: list[LineFit] = field(default_factory=list)


class OneEcho:
    absolute = None

    def __init__(self, first: Complexes) -> None:
        self._origin = angle(first)

    def read(self, echoes: Complexes, noise: float) -> Reading:
        return Reading(angle(echoes) - self._origin, modulus(echoes))

    def keep(self, reading: Reading, good: Mask, fat: Reals | None = None) -> None:
        """There is nothing to track."""


@dataclass
class _Group:
    """The voxels that hold the same species."""

    kinds: list[int]
    voxels: Integers
    trains: Complexes
    state: Reals


class Lines:
    """Several echoes, in order of time, as (echo, z, y, x)."""

    def __init__(
        self,
        first: Complexes,
        noise: float,
        times: Reals,
        reference_time: float,
        tissue: Mask,
        species: Species | None,
    ) -> None:
        self._shape, self._last_time = tissue.shape, float(times[-1])
        self._times, self._to_phase = times / times[-1], reference_time / float(times[-1])
        self._unit = max(noise, float(np.abs(first[0]).max()) / _MOST_SNR)
        early = (int(np.count_nonzero(self._times <= share)) or 1 for share in (0.25, 0.25, 0.5))
        self._stages = np.array([*early, *[len(times)] * 3])
        self._priors = np.array([1, _FIXED, 1 / (_LIKELY_RATE_CHANGE * times[-1]) ** 2, _FREE])
        self._expected = self._scaled(first)
        self.absolute: Reals | None = None
        """The first frame's temperature where fat and water give it, °C."""

        labels = np.full(tissue.shape, Label.WATER) if species is None else species.labels
        self._groups = []
        for kinds, own in (
            ([WATER], labels <= Label.WATER),
            ([FAT], labels == Label.FAT),
            ([FAT, WATER], labels == Label.BOTH),
        ):
            if len(voxels := np.flatnonzero(own & tissue)):
                echoes = self._expected.take(voxels, axis=1)
                trains = (
                    self._split(echoes, voxels, species) if species and kinds[1:] else echoes[None]
                )
                self._groups.append(
                    _Group(kinds, voxels, trains, np.zeros((4, len(kinds), len(voxels))))
                )
        self._count = 1 + any(FAT in group.kinds for group in self._groups)

    def read(self, echoes: Complexes, noise: float) -> Reading:
        flat = self._scaled(echoes)
        step, offset = self._rough_change(flat)
        if abs(offset) > _LEAST_OFFSET:
            flat *= np.complex64(np.exp(-1j * offset))
        phase, size, gain, rate = np.zeros((4, self._count, step.size))
        coupling, fits = np.zeros(step.size), []
        for group in self._groups:
            start, own = group.state.copy(), np.ix_(np.array(group.kinds), group.voxels)
            start[SHIFT] += step[group.voxels]
            fit = fit_lines(
                flat.take(group.voxels, axis=1),
                group.trains,
                self._times,
                start,
                self._priors,
                self._stages,
            )
            fits.append(fit)
            # Echoes that follow no change of their lines, as flowing blood's, count as more noise.
            usual = 4 * max(median(fit.misfit[::7]), (noise / self._unit) ** 2)
            precision = np.sqrt(
                np.maximum(fit.precision**2 - 1, 0) / np.maximum(fit.misfit / usual, 1)
            )
            if len(group.kinds) == 2:
                precision[0] /= _with_spectrum_error(group.trains)
            phase[own], size[own] = fit.state[SHIFT] * self._to_phase, precision
            gain[own], rate[own] = fit.state[GAIN], fit.state[DECAY] / self._last_time
            coupling[group.voxels] = fit.coupling
        size *= self._unit / self._to_phase
        phase, size, gain, rate = (a.reshape(-1, *self._shape) for a in (phase, size, gain, rate))
        return Reading(phase, size, True, coupling.reshape(self._shape), gain, rate, fits)

    def keep(self, reading: Reading, good: Mask, fat: Reals | None = None) -> None:
        """Start the next frame's `good` voxels from this one's, and faint fat from `fat`."""
        for group, fit in zip(self._groups, reading.fits, strict=True):
            own, state = good.ravel()[group.voxels], fit.state.copy()
            if fat is not None and len(group.kinds) == 2:
                faint = fit.precision[0] < 3
                state[SHIFT, 0, faint] = fat.ravel()[group.voxels[faint]] / self._to_phase
            np.copyto(group.state, state, where=own)
            _keep_sum(self._expected, fit.trains, group.voxels, own)

    def _scaled(self, echoes: Complexes) -> Complexes:
        return np.asarray(echoes.reshape(len(echoes), -1) * np.float32(1 / self._unit))

    def _rough_change(self, echoes: Complexes) -> tuple[Reals, float]:
        """Since the last frame: each voxel's shift where that is plainly large, from the turn
        between neighbouring echoes; and the receiver's phase, which is the same for all echoes."""
        pairs, first = _pulse_pairs(echoes, self._expected)
        real, imag = (smooth(part.reshape(self._shape)).ravel() for part in pairs)
        gaps = len(echoes) - 1
        spacing = (1 - self._times[0]) / gaps
        step = angle((real + 1j * imag).astype(np.complex64)) / spacing
        variance = _SMOOTHED_NOISE / (np.sqrt(np.hypot(real, imag) * gaps) + 1e-9) / spacing**2
        offset = np.sum(first[::5] * np.exp(-1j * self._times[0] * step[::5]))
        return step * (step**2 > np.maximum(16 * variance, 0.25)), float(wrap(np.angle(offset)))

    def _split(self, echoes: Complexes, voxels: Integers, species: Species) -> Complexes:
        """Into fat and water, which add up to `echoes`: what no model follows goes with each in
        proportion to its power."""
        trains = species.trains(voxels, echoes)
        if len(echoes) >= _ECHOES_FOR_ABSOLUTE:
            priors, stages = np.array([0.1, _FREE, self._priors[DECAY], 0.1]), self._stages[-3:]
            error, start = _with_spectrum_error(trains), np.zeros((4, 2, len(voxels)))
            fit = fit_lines(echoes / error, trains / error, self._times, start, priors, stages)
            trains, self.absolute = fit.trains * error, self._temperature(fit, voxels, species)
        powers = np.sum(np.abs(trains) ** 2, axis=1, keepdims=True) + np.float32(1e-12)
        return np.asarray(trains + (echoes - trains.sum(axis=0)) * (powers / powers.sum(axis=0)))

    def _temperature(self, fit: LineFit, voxels: Integers, species: Species) -> Reals:
        model, (at_zero, per_degree) = species.model, _FAT_TO_WATER
        ppm = 1 / (2 * np.pi * self._last_time * model.hertz_per_ppm)
        apart = (
            fit.state[SHIFT, 1] - fit.state[SHIFT, 0]
        ) * ppm - model.fat_frequency / model.hertz_per_ppm
        error = np.hypot((1 - fit.coupling) / fit.precision[0], 1 / fit.precision[1])
        error *= np.sqrt(np.maximum(fit.misfit, 1)) * abs(ppm) / per_degree
        celsius = np.full(self._shape, np.nan, np.float32)
        sure = (error < _LEAST_ABSOLUTE_PRECISION) & species.is_reference.ravel()[voxels]
        celsius.ravel()[voxels[sure]] = (at_zero - apart[sure]) / per_degree
        return celsius


def _with_spectrum_error(trains: Complexes) -> Reals:
    """Of mixed voxels: the noise, 1, with the error of the fat's spectrum."""
    return np.asarray(np.hypot(1, _SPECTRUM_ERROR * np.abs(trains[0, 0])))


@kernel
def _pulse_pairs(echoes: Complexes, expected: Complexes) -> tuple[Reals, Complexes]:
    """With d = echo × conj(expected): the sum of d(next) conj(d), in two parts, and the first d."""
    pairs = np.zeros((2, echoes.shape[1]))
    first = echoes[0] * expected[0].conjugate()
    before = first.copy()
    for echo in range(1, len(echoes)):
        for i in range(len(first)):
            change = dot(expected[echo, i], echoes[echo, i])
            pair, before[i] = dot(before[i], change), change
            pairs[0, i] += pair.real
            pairs[1, i] += pair.imag
    return pairs, first


@kernel
def _keep_sum(expected: Complexes, trains: Complexes, voxels: Integers, good: Mask) -> None:
    for echo in range(len(expected)):
        for i in range(len(voxels)):
            if good[i]:
                other = trains[1, echo, i] if len(trains) > 1 else np.complex64(0)
                expected[echo, voxels[i]] = trains[0, echo, i] + other
