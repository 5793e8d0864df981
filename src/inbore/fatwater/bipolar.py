"""Bipolar readouts, which give every other echo a phase that ramps along the readout."""

from dataclasses import dataclass

import numpy as np

from inbore.arrays import Complexes, Reals
from inbore.fatwater.blocks import SIDE
from inbore.fatwater.sample import Sample
from inbore.fatwater.search import Search
from inbore.fatwater.spectrum import Model
from inbore.numerics.phase import wrap

_PADDING = 3
_REWEIGHTS = 5


@dataclass(frozen=True, eq=False)
class Ramp:
    """The phase of the second, fourth and later even echoes, less that of the rest."""

    coefficients: Reals
    """Of `_terms`, rad."""
    shape: tuple[int, ...]
    """(z, y, x)."""

    def at(self, z: Reals, y: Reals, x: Reals) -> Reals:
        terms = _terms((z, y, x), self.shape)
        return np.asarray(sum(c * term for c, term in zip(self.coefficients, terms, strict=True)))

    def remove(self, images: Complexes) -> None:
        _, y, x = np.indices(self.shape, np.float32, sparse=True)
        for z in range(self.shape[0]):
            phase = self.at(np.array(z), y[0], x[0]).astype(np.float32)
            images[1::2, z] *= np.cos(phase) - 1j * np.sin(phase)

    def reversed(self) -> Ramp:
        """Half a turn on."""
        return Ramp(self.coefficients + np.pi * np.eye(len(self.coefficients))[0], self.shape)

    def plus(self, other: Ramp) -> Ramp:
        return Ramp(self.coefficients + other.coefficients, self.shape)


def searches_for(*models: Model) -> list[Search]:
    """They prefer water, since with few echoes two free species would absorb any phase."""
    return [Search(model, penalty=0.01) for model in models]


def fit_ramp(
    sample: Sample, searches: list[Search], shape: tuple[int, ...], curved: bool = False
) -> Ramp:
    """Each block's phase is the one at which any of `searches` explains it best."""
    phases, weights = _block_phases(sample, searches)
    # Half a turn is much the same as half a period of field, so the phase is fitted doubled.
    terms = np.column_stack(np.broadcast_arrays(*_terms(tuple(sample.places.T), shape)))
    coefficients = np.zeros(terms.shape[1])
    coefficients[2:4] = _steepest(sample, np.multiply(weights, np.exp(2j * phases)), shape) / 2
    free = terms[:, : len(coefficients) if curved else 4]
    left = np.exp(2j * (phases - terms @ coefficients))
    coefficients[0] = np.angle(weights @ left) / 2
    for _ in range(_REWEIGHTS):
        misses = wrap(2 * (phases - terms @ coefficients)) / 2
        trust = weights / (1 + (misses / (2 * np.median(np.abs(misses)) + 1e-3)) ** 2) ** 2
        # The ridge holds at zero a term that the object is too thin to show.
        normal = free.T * trust @ free + 1e-4 * trust.sum() * np.eye(free.shape[1])
        coefficients[: free.shape[1]] += np.linalg.solve(normal, free.T @ (trust * misses))
    return Ramp(coefficients, shape)


def _terms(place: tuple[Reals, ...], shape: tuple[int, ...]) -> list[Reals | float]:
    z, y, x = ((index - (size - 1) / 2) / size for index, size in zip(place, shape, strict=True))
    return [1.0, z, y, x, y * y, x * x, x * y]


def _block_phases(sample: Sample, searches: list[Search]) -> tuple[Reals, Reals]:
    """What a model explains is a sinusoid in the phase, so three values give its peak."""
    none, half, quarter = (
        sample.turned(phase).blocks.covariance for phase in (0, np.pi, np.pi / 2)
    )
    steady = (none + half) / 2
    parts = steady, none - steady, quarter - steady
    rows = np.arange(len(sample))
    best, phasors = np.full(len(sample), -np.inf), np.zeros(len(sample), complex)
    for search in searches:
        level, cosine, sine = (search.explained(part) for part in parts)
        level += np.sqrt(cosine**2 + sine**2) - search.penalties(sample.blocks)[:, None, None]
        peaks = level.reshape(-1, len(sample)).argmax(axis=0)
        height, x, y = (a.reshape(-1, len(sample))[peaks, rows] for a in (level, cosine, sine))
        best, phasors = np.maximum(best, height), np.where(height > best, x + 1j * y, phasors)
    return np.angle(phasors), np.abs(phasors) * sample.weights + 1e-12


def _steepest(sample: Sample, phasors: Complexes, shape: tuple[int, ...]) -> Reals:
    """The phasors' main slope along y and x, in radians across the image."""
    sizes = [_PADDING * -(-size // SIDE) for size in shape[1:]]
    grid = np.zeros(sizes, np.complex64)
    np.add.at(grid, tuple((sample.places[:, 1:] // SIDE).astype(int).T), phasors)
    spectrum = np.abs(np.fft.fft2(grid))
    peak = np.unravel_index(spectrum.argmax(), spectrum.shape)
    turns = [np.fft.fftfreq(size)[index] for size, index in zip(sizes, peak, strict=True)]
    return np.asarray(2 * np.pi * np.multiply(turns, shape[1:]) / SIDE)
