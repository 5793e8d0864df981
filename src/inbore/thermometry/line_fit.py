"""How each species' echoes have changed in each voxel, by Gauss-Newton steps.

A voxel's signal is the sum over species of train × exp(gain + i turn + (-decay + i shift) × time),
where the train is that species' echoes in the first frame, and time is 1 at the last echo.
"""

from dataclasses import dataclass

import numpy as np

from inbore.arrays import Complexes, Integers, Reals
from inbore.numerics.jit import inlined, kernel
from inbore.numerics.lanes import LANES, add, dot, exponential, get, power, product, put, scaled
from inbore.numerics.phase import phasor
from inbore.numerics.threads import parallel_map

GAIN, TURN, DECAY, SHIFT = range(4)
_BATCH = 2**13
_ONE = np.float32(1)
# Rows of the scratch array: two species' four parameters, their modelled echoes, the residual and
# its energy, the sums for the step and for its matrix, and that system written out in reals.
_STATE, _MODEL, _RESIDUAL, _ENERGY, _PULL, _GRAM, _STEP, _MATRIX, _ROWS = (
    0,
    8,
    12,
    14,
    16,
    24,
    48,
    56,
    120,
)


@dataclass(frozen=True)
class LineFit:
    """Each array ends in the voxel. Of two species, water is the last."""

    state: Reals
    """(parameter, species, voxel)."""
    trains: Complexes
    """(species, echo, voxel): as fitted."""
    precision: Reals
    """(species, voxel): 1 / the shift's standard deviation. The last's is given the other's."""
    coupling: Reals
    """How far the last species' shift errs for each unit by which the other's does."""
    misfit: Reals
    """The residual's energy for each degree of freedom; 0 if there is none."""


def fit_lines(
    echoes: Complexes,
    trains: Complexes,
    times: Reals,
    start: Reals,
    priors: Reals,
    stages: Integers,
) -> LineFit:
    """`echoes` (echo, voxel) has noise of 1. `priors` is the precision about 0 of each parameter.

    Each of `stages` is a step that uses so many of the first echoes. Early echoes cannot wrap, and
    so lead the late ones to the right turn.
    """
    species, count, voxels = trains.shape
    state, fitted = start.astype(np.float32), np.empty_like(trains)
    others = np.zeros((4, voxels), np.float32)
    arguments = echoes, trains, times.astype(np.float32), priors.astype(np.float32), stages

    def fit(first: int) -> None:
        _fit(*arguments, first, state.reshape(4 * species, -1), fitted, others)

    parallel_map(fit, range(0, voxels, _BATCH))
    freedom = 2 * count - species * int(np.count_nonzero(priors < 1e4))
    misfit = others[3] / freedom if freedom > 1 else np.zeros(voxels, np.float32)
    return LineFit(state, fitted, others[2 - species : 2], others[2], misfit)


@kernel
def _fit(
    echoes: Complexes,
    trains: Complexes,
    times: Reals,
    priors: Reals,
    stages: Integers,
    first: int,
    state: Reals,
    fitted: Complexes,
    others: Reals,
) -> None:
    species, count, voxels = trains.shape
    unknowns, last = 4 * species, min(first + _BATCH, voxels)
    data, work = np.zeros((count, 6 * LANES), np.float32), np.zeros(_ROWS * LANES, np.float32)
    rows = work.reshape(_ROWS, LANES)
    for start in range(first, last, LANES):
        lanes = min(LANES, last - start)
        for echo in range(count):
            _load(data[echo], echoes[echo, start : start + lanes])
            for own in range(species):
                _load(data[echo, (2 + 2 * own) * LANES :], trains[own, echo, start : start + lanes])
        for index in range(unknowns):
            for i in range(lanes):
                rows[index // species + 4 * (index % species), i] = state[index, start + i]
        for stage in stages:
            work[_ENERGY * LANES : _STEP * LANES] = 0
            for echo in range(stage):
                _model(work, data[echo], times[echo], species)
                _accumulate(work, times[echo], species)
            _write_out(rows, priors, species)
            _solve(rows, unknowns)
            for index in range(unknowns):
                value, step = rows[index // species + 4 * (index % species)], rows[_STEP + index]
                most = np.float32(2) / (times[stage - 1] if index // species == SHIFT else _ONE)
                for i in range(LANES):
                    value[i] += min(max(step[i], -most), most)

        work[_ENERGY * LANES : _PULL * LANES] = 0
        for echo in range(count):
            _model(work, data[echo], times[echo], species)
            for own in range(species):
                out = fitted[own, echo, start : start + lanes]
                for i in range(lanes):
                    out[i] = complex(rows[_MODEL + 2 * own, i], rows[_MODEL + 2 * own + 1, i])
        for i in range(lanes):
            for index in range(unknowns):
                state[index, start + i] = rows[index // species + 4 * (index % species), i]
            # The factor's diagonal holds reciprocals.
            corner = _MATRIX + 9 * (unknowns - 1)
            before, final = 1 / rows[corner - 9, i], 1 / rows[corner, i]
            shared = rows[corner - 1, i] * (species - 1)
            given = np.sqrt(final**2 + shared**2)
            others[0, start + i], others[1, start + i] = before * final / given, given
            others[2, start + i] = -before * shared / given**2
            others[3, start + i] = rows[_ENERGY, i]


@inlined
def _load(lanes: Reals, values: Complexes) -> None:
    for i in range(len(values)):
        put(lanes, 0, i, values[i])


@inlined
def _echo_of(work: Reals, data: Reals, time: np.float32, own: int, i: int) -> np.complex64:
    offset, slope = get(work, _STATE + 4 * own, i), get(work, _STATE + 4 * own + 2, i)
    size = exponential(min(offset.real - slope.real * time, np.float32(4)))
    return scaled(product(get(data, 2 + 2 * own, i), phasor(offset.imag + slope.imag * time)), size)  # type: ignore[no-any-return]


@kernel
def _model(work: Reals, data: Reals, time: np.float32, species: int) -> None:
    for i in range(LANES):
        value = _echo_of(work, data, time, 0, i)
        put(work, _MODEL, i, value)
        put(work, _RESIDUAL, i, get(data, 0, i) - value)
    if species == 2:
        for i in range(LANES):
            value = _echo_of(work, data, time, 1, i)
            put(work, _MODEL + 2, i, value)
            add(work, _RESIDUAL, i, -value)
    for i in range(LANES):
        work[_ENERGY * LANES + i] += power(get(work, _RESIDUAL, i))


@inlined
def _add_moments(work: Reals, row: int, one: int, other: int, time: np.float32, count: int) -> None:
    """conj(one) × other, times 1, time and perhaps time²."""
    for i in range(LANES):
        moment = dot(get(work, one, i), get(work, other, i))
        add(work, row, i, moment)
        add(work, row + 2, i, scaled(moment, time))
        if count == 3:
            add(work, row + 4, i, scaled(moment, time * time))


@kernel
def _accumulate(work: Reals, time: np.float32, species: int) -> None:
    _add_moments(work, _PULL, _MODEL, _RESIDUAL, time, 2)
    _add_moments(work, _GRAM, _MODEL, _MODEL, time, 3)
    if species == 2:
        _add_moments(work, _PULL + 4, _MODEL + 2, _RESIDUAL, time, 2)
        _add_moments(work, _GRAM + 6, _MODEL + 2, _MODEL, time, 3)
        _add_moments(work, _GRAM + 12, _MODEL + 2, _MODEL + 2, time, 3)


@kernel
def _write_out(rows: Reals, priors: Reals, species: int) -> None:
    """The lower triangle, by parameter and then species, so that the shifts come last."""
    for j in range(4 * species):
        p, s = j // species, j % species
        sign = np.float32(-1 if p == DECAY else 1)
        out, pull, value = rows[_STEP + j], rows[_PULL + 4 * s + p], rows[_STATE + 4 * s + p]
        for i in range(LANES):
            out[i] = sign * pull[i] - priors[p] * value[i]
        for k in range(j + 1):
            q, t = k // species, k % species
            # Of conj(column j) × column k. The columns of turn and shift have a factor of i.
            mixed = (p + q) % 2
            factor = sign * np.float32(-1 if q == DECAY else 1)
            if mixed:
                factor *= np.float32((1 if p % 2 else -1) * (s - t or 1))
            out, moment = (
                rows[_MATRIX + 8 * j + k],
                rows[_GRAM + 6 * (s + t) + 2 * (p // 2 + q // 2) + mixed],
            )
            # Damping, which holds a step to about a radian unless the echoes insist.
            diagonal = (priors[p] + _ONE) * np.float32(j == k)
            for i in range(LANES):
                out[i] = factor * moment[i] * np.float32(1 + 1e-6 * (j == k)) + diagonal


@kernel
def _solve(rows: Reals, size: int) -> None:
    """By Cholesky's factor, in place."""
    for j in range(size):
        for k in range(j + 1):
            entry, pivot = rows[_MATRIX + 8 * j + k], rows[_MATRIX + 9 * k]
            for m in range(k):
                _take_product(entry, rows[_MATRIX + 8 * j + m], rows[_MATRIX + 8 * k + m])
            if k < j:
                _scale(entry, pivot)
                _take_product(rows[_STEP + j], entry, rows[_STEP + k])
            else:
                for i in range(LANES):
                    entry[i] = _ONE / np.sqrt(max(entry[i], _ONE))
                _scale(rows[_STEP + j], entry)
    for j in range(size - 1, -1, -1):
        _scale(rows[_STEP + j], rows[_MATRIX + 9 * j])
        for k in range(j):
            _take_product(rows[_STEP + k], rows[_MATRIX + 8 * j + k], rows[_STEP + j])


@inlined
def _take_product(total: Reals, one: Reals, other: Reals) -> None:
    for i in range(LANES):
        total[i] -= one[i] * other[i]


@inlined
def _scale(values: Reals, factors: Reals) -> None:
    for i in range(LANES):
        values[i] *= factors[i]
