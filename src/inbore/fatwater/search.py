"""How well water, fat or both explain each block, at every field on a grid."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from inbore.arrays import Complexes, Integers, Reals
from inbore.fatwater.blocks import Blocks, pairs
from inbore.fatwater.spectrum import Model
from inbore.numerics.jit import inlined, kernel
from inbore.numerics.threads import parallel_map

_RATES = np.array([0.0, 25.0, 60.0, 120.0, 240.0, 400.0, 700.0])
"""The values of R2* that are tried, 1/s: up to a liver's with much iron."""
_FINE_STEP, _FINE_FIELDS = 0.02, 3
"""Of R2* times the echoes' spread; and how many times closer the fields then lie."""
_WIDEST = 6.0
"""The greatest field tried with uneven echoes, ppm."""
_MOST_FIELDS = 400
_LANES, _BATCH = 128, 2048
"""Blocks: in a vectorised loop, and for a thread."""
_HALF, _LOWEST = np.float32(0.5), np.float32(-1e30)


@dataclass(frozen=True, eq=False)
class Candidates:
    """The fields at which a block's cost has a minimum. Each array is (..., choice)."""

    fields: Reals
    """Hz."""
    costs: Reals
    """The energy left unexplained, and the penalty; infinite where there is no such choice."""
    rates: Reals
    species: Reals
    """0 for water, 1 for fat and 2 for both."""
    residuals: Reals
    """(..., 3): the least with water, fat and both, at any field and with no penalty."""


class _Projections(NamedTuple):
    """What a model explains of a covariance is a Fourier series in the field, a term a lag."""

    powers: Reals
    """(species × rate, echo)."""
    products: Complexes
    """(species × rate, pair)."""
    lag_of_pair: Integers
    turns: Complexes
    """(field, lag)."""


@dataclass(frozen=True, eq=False)
class Search:
    model: Model
    penalty: float = 0.0
    """For a block that is not pure water, as a share of its signal's energy."""
    fine: bool = False
    """Far slower, on a grid that leaves a ten-thousandth of the energy unexplained."""

    @cached_property
    def rates(self) -> Reals:
        fastest = self.model.fastest_decay
        if self.fine:
            step = _FINE_STEP / self.model.times.std()
            return np.asarray(np.arange(0, min(_RATES[-2], fastest), step))
        return _RATES[fastest >= _RATES]

    @cached_property
    def fields(self) -> Reals:
        times, period = self.model.times, self.model.period
        count = max(32, 4 * len(times)) * (_FINE_FIELDS if self.fine else 1)
        if period:
            return (np.arange(count) / count - 0.5) * period
        rate = self.model.sampling_rate
        reach = max(_WIDEST * abs(self.model.hertz_per_ppm), rate / 2)
        return np.linspace(-reach, reach, min(int(2 * reach / rate * count), _MOST_FIELDS) | 1)

    @cached_property
    def _projections(self) -> _Projections:
        times = self.model.times
        decays = np.exp(-np.outer(self.rates, times - times[0]))
        water, fat = _unit(decays + 0j), _unit(decays * self.model.fat_signal)
        rest = _unit(fat - water * np.sum(water.conj() * fat, axis=1, keepdims=True))
        patterns, (earlier, later) = np.array([water, fat, rest]), pairs(len(times))
        powers = np.abs(patterns) ** 2
        products = 2 * patterns[..., earlier].conj() * patterns[..., later]
        powers[2] += powers[0]
        products[2] += products[0]
        lags, lag_of_pair = np.unique(
            np.round(times[later] - times[earlier], 9), return_inverse=True
        )
        return _Projections(
            np.ascontiguousarray(powers.reshape(-1, len(times)), np.float32),
            np.ascontiguousarray(products.reshape(-1, len(later)), np.complex64),
            lag_of_pair,
            np.exp(2j * np.pi * np.outer(self.fields, lags)).astype(np.complex64),
        )

    def explained(self, covariance: Reals) -> Reals:
        """From (block, echo²), the energy that each explains, as (species, rate, field, block)."""
        energies = _explained(np.ascontiguousarray(covariance.T), *self._projections)
        return energies.reshape(3, len(self.rates), -1, len(covariance))

    def penalties(self, blocks: Blocks) -> Reals:
        """(species, block). A second species also soaks up noise."""
        shares = np.array([[0], [self.penalty], [self.penalty]], np.float32)
        return shares * blocks.signal.ravel() + np.array([[0], [0], [blocks.floor]], np.float32)

    def candidates(self, blocks: Blocks) -> Candidates:
        shape, wraps = blocks.covariance.shape[:-1], bool(self.model.period)
        covariance = blocks.covariance.reshape(-1, blocks.echoes**2)
        inputs = (
            covariance,
            blocks.energy.ravel(),
            self.penalties(blocks),
            wraps,
            self.rates,
            *self._projections,
        )
        found = np.empty((4, len(covariance), 4 if wraps else 8), np.float32)
        residuals = np.empty((len(covariance), 3), np.float32)
        starts = range(0, len(covariance), _BATCH)
        parallel_map(lambda start: _minima(start, found, residuals, *inputs), starts)
        if len(self.model.lines) == 1:  # Then only the grid could tell fat from water.
            residuals[:, 1] = residuals[:, 0]
        fields = np.float32(self.fields[0]) + found[0] * np.float32(self.fields[1] - self.fields[0])
        return Candidates(
            *(a.reshape(*shape, a.shape[-1]) for a in (fields, *found[1:], residuals))
        )


def _unit(vectors: Complexes) -> Complexes:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


@kernel
def _explained(
    covariance: Reals, powers: Reals, products: Complexes, lag_of_pair: Integers, turns: Complexes
) -> Reals:
    """From (echo², block), as (model, field, block)."""
    echoes, count, lanes = powers.shape[1], len(lag_of_pair), covariance.shape[1]
    energies = np.empty((len(powers), len(turns), lanes), np.float32)
    level, terms = np.empty(lanes, np.float32), np.empty((turns.shape[1], 2, lanes), np.float32)
    for model in range(len(powers)):
        level[:], terms[:] = 0, 0
        for echo in range(echoes):
            for i in range(lanes):
                level[i] += powers[model, echo] * covariance[echo, i]
        for pair in range(count):
            lag, a, b = lag_of_pair[pair], products[model, pair].real, products[model, pair].imag
            for i in range(lanes):
                x, y = covariance[echoes + pair, i], covariance[echoes + count + pair, i]
                terms[lag, 0, i] += a * x + b * y
                terms[lag, 1, i] += a * y - b * x
        for field in range(len(turns)):
            for i in range(lanes):
                energies[model, field, i] = level[i]
            for lag in range(len(terms)):
                cosine, sine = turns[field, lag].real, turns[field, lag].imag
                for i in range(lanes):
                    energies[model, field, i] += terms[lag, 0, i] * cosine + terms[lag, 1, i] * sine
    return energies


@inlined
def _summit(
    before: np.float32, here: np.float32, after: np.float32
) -> tuple[np.float32, np.float32]:
    """Of the parabola through three values: its offset from the middle one, and its height.

    The height is `_LOWEST` unless the middle one is the highest.
    """
    offset = _HALF * (after - before) / max(here + here - before - after, np.float32(1e-30))
    height = here + _HALF * _HALF * offset * (after - before)
    return offset, height if (here >= before) & (here > after) else _LOWEST


@kernel
def _minima(
    first: int,
    found: Reals,
    residuals: Reals,
    covariance: Reals,
    energy: Reals,
    penalties: Reals,
    wraps: bool,
    rates: Reals,
    powers: Reals,
    products: Complexes,
    lag_of_pair: Integers,
    turns: Complexes,
) -> None:
    """Fills `found` with each candidate's place on the grid, cost, rate and species."""
    count, last = len(turns), min(first + _BATCH, len(energy))
    for start in range(first, last, _LANES):
        lanes = min(_LANES, last - start)
        own = np.ascontiguousarray(covariance[start : start + lanes].T)
        explained = _explained(own, powers, products, lag_of_pair, turns)
        best = np.zeros((3, count, lanes), np.float32)
        for model in range(len(explained)):
            for field in range(count):
                row, tops = explained[model, field], best[model // len(rates), field]
                for i in range(lanes):
                    tops[i] = row[i] if row[i] > tops[i] else tops[i]

        # The summits of the best species at each field, less its penalty.
        net, summits = np.full((count, lanes), _LOWEST), np.full((count, lanes), _LOWEST)
        for kind in range(3):
            highest, penalty = np.zeros(lanes, np.float32), penalties[kind, start:]
            for field in range(count):
                before, after = _beside(field, count, wraps)
                lower, middle, upper = best[kind, before], best[kind, field], best[kind, after]
                for i in range(lanes):
                    height = _summit(lower[i], middle[i], upper[i])[1]
                    highest[i] = height if height > highest[i] else highest[i]
                    leads = middle[i] - penalty[i] > net[field, i]
                    summits[field, i] = height - penalty[i] if leads else summits[field, i]
                    net[field, i] = middle[i] - penalty[i] if leads else net[field, i]
            for i in range(lanes):
                residuals[start + i, kind] = energy[start + i] - highest[i]

        for choice in range(found.shape[2]):
            highest, places = np.full(lanes, _LOWEST / 2, np.float32), np.full(lanes, -1, np.int32)
            for field in range(count):
                for i in range(lanes):
                    places[i] = np.int32(field) if summits[field, i] > highest[i] else places[i]
                    highest[i] = summits[field, i] if summits[field, i] > highest[i] else highest[i]
            for i in range(lanes):
                block, field, kind, rate = start + i, places[i], 0, 0
                if field < 0:
                    found[0, block, choice] = found[2, block, choice] = found[3, block, choice] = 0
                    found[1, block, choice] = np.inf if choice else energy[block]
                    continue
                summits[field, i] = _LOWEST
                while kind < 2 and best[kind, field, i] - penalties[kind, block] < net[field, i]:
                    kind += 1
                while (
                    rate < len(rates) - 1
                    and explained[kind * len(rates) + rate, field, i] < best[kind, field, i]
                ):
                    rate += 1
                before, after = _beside(field, count, wraps)
                offset = _summit(best[kind, before, i], best[kind, field, i], best[kind, after, i])[
                    0
                ]
                found[0, block, choice], found[1, block, choice] = (
                    field + offset,
                    energy[block] - highest[i],
                )
                found[2, block, choice], found[3, block, choice] = rates[rate], kind


@inlined
def _beside(field: int, count: int, wraps: bool) -> tuple[int, int]:
    if wraps:
        return (field + count - 1) % count, (field + 1) % count
    return abs(field - 1), count - 1 - abs(count - 2 - field)
