"""Each voxel's field, R2* and amplitudes, by Gauss-Newton steps from its block's values."""

from dataclasses import dataclass

import numpy as np

from inbore.arrays import Complexes, Reals
from inbore.fatwater.spectrum import Model
from inbore.numerics.jit import inlined, kernel
from inbore.numerics.lanes import LANES, add, dot, exponential, get, power, product, put, scaled
from inbore.numerics.phase import phasor
from inbore.numerics.threads import parallel_map

STEPS = 3
LEEWAY = 0.4
"""How far a voxel may well lie from its block: radians, or nepers, over the echoes' spread."""
_BATCH = 2**15
# Rows. With d the demodulated echo, w its weight and c fat's signal: the sums of d and conj(c) d,
# times 1 and time; and of w + i w |c|² and w c, times 1, time and time².
_D0, _D1, _CD0, _CD1, _W0, _W1, _W2, _C0, _C1, _C2 = range(0, 20, 2)
_RATE, _START, _WATER_FAT, _VARIANCES, _ENERGY, _ROWS = 20, 22, 24, 26, 28, 30
_ONE, _TINY = np.float32(1), np.float32(1e-20)


@dataclass(frozen=True, eq=False)
class VoxelFit:
    """Each array is (z, y, x). Amplitudes are magnitudes at the first echo's time."""

    field: Reals
    """Hz."""
    rate: Reals
    """1/s."""
    water: Reals
    fat: Reals
    water_variance: Reals
    """For noise of 1."""
    fat_variance: Reals
    residual: Reals
    """The energy left unexplained."""


def fit_voxels(
    images: Complexes, model: Model, field: Reals, rate: Reals, noise: float
) -> VoxelFit:
    """`field` and `rate` are overwritten. In faint voxels they stay near where they began."""
    signals = images.reshape(len(images), -1)
    others = np.empty((5, signals.shape[1]), np.float32)
    # In units of the echoes' spread, so that single precision suffices.
    spread = float(model.times.std())
    times = ((model.times - model.times[0]) / spread).astype(np.float32)
    fat, ridge = model.fat_signal.astype(np.complex64), np.float32((noise / LEEWAY) ** 2)
    fastest = np.float32(model.fastest_decay * spread)
    starts = field.reshape(-1), rate.reshape(-1)

    def fit(start: int) -> None:
        _fit(signals, start, times, fat, np.float32(spread), ridge, fastest, *starts, others)

    parallel_map(fit, range(0, signals.shape[1], _BATCH))
    return VoxelFit(field, rate, *others.reshape(5, *field.shape))


@kernel
def _fit(
    signals: Complexes,
    first: int,
    times: Reals,
    fat: Complexes,
    spread: np.float32,
    ridge: np.float32,
    fastest: np.float32,
    field: Reals,
    rate: Reals,
    others: Reals,
) -> None:
    echoes, last = len(times), min(first + _BATCH, signals.shape[1])
    data, work = np.zeros(2 * echoes * LANES, np.float32), np.zeros(_ROWS * LANES, np.float32)
    radians = np.float32(2 * np.pi) * spread
    for start in range(first, last, LANES):
        lanes = min(LANES, last - start)
        for echo in range(echoes):
            row = signals[echo, start:]
            for i in range(lanes):
                put(data, 2 * echo, i, row[i])
        for i in range(lanes):
            begun = complex(rate[start + i] * spread, field[start + i] * radians)
            put(work, _RATE, i, begun)
            put(work, _START, i, begun)
        for step in range(STEPS + 1):
            work[: _RATE * LANES] = 0
            work[_ENERGY * LANES :] = 0
            for echo in range(echoes):
                _accumulate(work, data[2 * echo * LANES :], times[echo], fat[echo])
            _step(work, ridge, fastest, _ONE if step < STEPS else np.float32(0))
        for i in range(lanes):
            ended = get(work, _RATE, i)
            rate[start + i], field[start + i] = ended.real / spread, ended.imag / radians
            for row_index in range(5):
                others[row_index, start + i] = work[(_WATER_FAT + row_index) * LANES + i]


@inlined
def _accumulate(work: Reals, echo: Reals, time: np.float32, fat: np.complex64) -> None:
    for i in range(LANES):
        pole, signal = get(work, _RATE, i), get(echo, 0, i)
        decay = exponential(-pole.real * time)
        d = scaled(dot(phasor(pole.imag * time), signal), decay)
        weights, cross, cd = complex(_ONE, power(fat)), scaled(fat, decay * decay), dot(fat, d)
        weights = scaled(weights, decay * decay)
        add(work, _D0, i, d)
        add(work, _D1, i, scaled(d, time))
        add(work, _CD0, i, cd)
        add(work, _CD1, i, scaled(cd, time))
        add(work, _W0, i, weights)
        add(work, _W1, i, scaled(weights, time))
        add(work, _W2, i, scaled(weights, time * time))
        add(work, _C0, i, cross)
        add(work, _C1, i, scaled(cross, time))
        add(work, _C2, i, scaled(cross, time * time))
        work[_ENERGY * LANES + i] += power(signal)


@inlined
def _step(work: Reals, ridge: np.float32, fastest: np.float32, gain: np.float32) -> None:
    """Solves for the amplitudes, and moves the pole by variable projection."""
    for i in range(LANES):
        w0, w1, w2 = get(work, _W0, i), get(work, _W1, i), get(work, _W2, i)
        c0, c1, c2 = get(work, _C0, i), get(work, _C1, i), get(work, _C2, i)
        d0, cd0 = get(work, _D0, i), get(work, _CD0, i)
        over = _ONE / max(w0.real * w0.imag - power(c0), np.float32(1e-5))
        water = scaled(scaled(d0, w0.imag) - product(c0, cd0), over)
        fat = scaled(scaled(cd0, w0.real) - dot(c0, d0), over)

        # The model times time, on each species; and how much of it the amplitudes could mimic.
        on_water, on_fat = (
            scaled(water, w1.real) + product(c1, fat),
            dot(c1, water) + scaled(fat, w1.imag),
        )
        as_water = scaled(scaled(on_water, w0.imag) - product(c0, on_fat), over)
        as_fat = scaled(scaled(on_fat, w0.real) - dot(c0, on_water), over)
        curvature = power(water) * w2.real + power(fat) * w2.imag
        curvature += np.float32(2) * dot(water, product(c2, fat)).real
        curvature -= dot(on_water, as_water).real + dot(on_fat, as_fat).real
        freedom = _ONE / (max(curvature, np.float32(0)) + ridge + _TINY)
        slope = dot(water, get(work, _D1, i) - on_water) + dot(fat, get(work, _CD1, i) - on_fat)

        pole = get(work, _RATE, i)
        move = scaled(
            complex(-slope.real, slope.imag) - scaled(pole - get(work, _START, i), ridge), freedom
        )
        pole += scaled(move, gain / max(_ONE, np.float32(2) * np.sqrt(power(move))))
        put(work, _RATE, i, complex(min(max(pole.real, np.float32(0)), fastest), pole.imag))
        put(work, _WATER_FAT, i, complex(np.sqrt(power(water)), np.sqrt(power(fat))))
        variances = complex(
            w0.imag * over + power(as_water) * freedom, w0.real * over + power(as_fat) * freedom
        )
        put(work, _VARIANCES, i, variances)
        work[_ENERGY * LANES + i] -= dot(water, d0).real + dot(fat, cd0).real
