"""The Steiglitz-McBride fit of one or two damped exponentials, for many voxels at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from inbore.arrays import Complexes, Reals
from inbore.errors import InputError
from inbore.fatwater.spectrum import even_spacing, uneven_echoes
from inbore.numerics.jit import inlined, kernel
from inbore.numerics.lanes import LANES, add, dot, get, power, product, put, scaled
from inbore.numerics.phase import angle
from inbore.numerics.threads import parallel_map

_BATCH = 4096
# Rows: the denominator A and numerator B; the echoes (U) and an impulse (H) through 1/A, one and
# two steps ago; and their sums of products, named by the lags of the two factors.
_A1, _A2, _B0, _B1, _U1, _U2, _H1, _H2 = range(0, 16, 2)
_POWERS, _U1U0, _U2U0, _H1H0, _H0U0, _H1U0, _H0U1, _H0U2 = range(16, 32, 2)
_ROWS = 32


@dataclass(frozen=True, eq=False)
class Lines:
    """Each array is (..., pole), with the strongest line first. A voxel with no signal is NaN."""

    frequency: Reals
    """Hz, within half the sampling rate, with the sign of the stored phase."""
    t2star: Reals
    """s. Noise can make it negative."""
    amplitude: Complexes
    """At an echo time of zero."""
    strength: Reals
    """The root of the energy that only this line explains. Over the noise, it is its SNR."""


def steiglitz_mcbride(
    signals: ArrayLike, echo_times: ArrayLike, poles: int = 2, iterations: int = 5
) -> Lines:
    """Fit complex `signals`, (..., echo), at evenly spaced `echo_times` (s).

    It starts from Prony's linear prediction. Then, `iterations` times, it filters the echoes and
    an impulse by 1/A(z), and solves again for A and B. It needs two echoes for each pole.

    >>> t = 0.002 + 0.0033 * np.arange(16)
    >>> lines = steiglitz_mcbride(100 * np.exp((2j * np.pi * 40 - 1 / 0.05) * t), t, poles=1)
    >>> [round(float(x[0]), 3) for x in (lines.frequency, lines.t2star, abs(lines.amplitude))]
    [40.0, 0.05, 100.0]
    """
    values, times = np.asarray(signals), np.asarray(echo_times, float)
    spacing = _checked_spacing(values, times, poles, iterations)
    values = values if values.dtype == np.complex64 else values.astype(np.complex128)
    order: Any = "F" if values.flags.f_contiguous else "C"
    voxels = values.reshape(-1, len(times), order=order)
    frequency, t2star, strength = np.empty((3, poles, len(voxels)), np.float32)
    amplitude = np.empty((poles, len(voxels)), np.complex64)

    @np.errstate(divide="ignore", over="ignore", invalid="ignore")  # Voxels with no signal.
    def fit(start: int) -> None:
        batch = slice(start, start + _BATCH)
        roots, residues, strength[:, batch] = _fit(voxels[batch].T.copy(), poles, iterations)
        turned, lost = angle(roots), -np.log(np.abs(roots), dtype=np.float32)
        frequency[:, batch] = turned / (2 * np.pi * spacing)
        t2star[:, batch] = spacing / lost
        steps = np.float32(times[0] / spacing)
        back = turned.astype(np.float32) * steps
        residues *= np.exp(lost * steps)
        amplitude[:, batch] = residues * (np.cos(back) - 1j * np.sin(back))

    parallel_map(fit, range(0, len(voxels), _BATCH))
    shape = (*values.shape[:-1], poles)
    arrays: list[Any] = [frequency, t2star, amplitude, strength]
    return Lines(*(array.T.reshape(shape, order=order) for array in arrays))


def _checked_spacing(values: Complexes, times: Reals, poles: int, iterations: int) -> float:
    if poles not in (1, 2) or not isinstance(iterations, int) or iterations < 0:
        raise InputError("Fit 1 or 2 poles, with a whole number of iterations from 0.")
    if values.dtype.kind not in "iufc" or times.ndim != 1 or values.shape[-1:] != times.shape:
        raise InputError(
            f"The signals have shape {values.shape}, and there are {times.size} echo times. Put "
            "the echoes on the last axis of a numeric array."
        )
    if len(times) < 2 * poles:
        raise InputError(f"{poles} poles need {2 * poles} echoes, and there are {len(times)}.")
    if (spacing := even_spacing(times)) is None:
        raise uneven_echoes("A pole fit needs evenly spaced, rising echoes", times)
    return spacing


@kernel
def _fit(signals: Complexes, poles: int, iterations: int) -> tuple[Complexes, Complexes, Reals]:
    """From (echo, voxel): the roots of A, the first echo's share of each, and their strengths."""
    echoes, count = signals.shape
    roots, residues = np.empty((poles, count), np.complex64), np.empty((poles, count), np.complex64)
    strengths = np.empty((poles, count), np.float32)
    data, work = np.zeros(2 * echoes * LANES), np.empty(_ROWS * LANES)
    for start in range(0, count, LANES):
        lanes = min(LANES, count - start)
        for echo in range(echoes):
            for i in range(lanes):
                put(data, 2 * echo, i, signals[echo, start + i])
        work[:] = 0  # With A = 1, the first step is linear prediction.
        for _ in range(iterations + 1):
            work[_U1 * LANES :] = 0
            for echo in range(echoes):
                _filter(work, data[2 * echo * LANES :], 1.0 if echo == 0 else 0.0)
            _solve(work, poles - 1.0)
        _factorise(work, echoes, poles - 1.0)
        for i in range(lanes):
            first = (
                0
                if poles == 1 or work[_POWERS * LANES + i] >= work[(_POWERS + 1) * LANES + i]
                else 1
            )
            for pole in range(poles):
                which = pole ^ first
                roots[pole, start + i] = get(work, _A1 + 2 * which, i)
                residues[pole, start + i] = get(work, _B0 + 2 * which, i)
                strengths[pole, start + i] = work[(_POWERS + which) * LANES + i]
    return roots, residues, strengths


@inlined
def _filter(work: Reals, echo: Reals, impulse: float) -> None:
    for i in range(LANES):
        a1, a2 = get(work, _A1, i), get(work, _A2, i)
        u1, u2, h1, h2 = get(work, _U1, i), get(work, _U2, i), get(work, _H1, i), get(work, _H2, i)
        u0, h0 = (
            get(echo, 0, i) - product(a1, u1) - product(a2, u2),
            complex(impulse, 0) - product(a1, h1) - product(a2, h2),
        )
        put(work, _U1, i, u0)
        put(work, _U2, i, u1)
        put(work, _H1, i, h0)
        put(work, _H2, i, h1)
        add(work, _POWERS, i, complex(power(u0), power(h0)))
        add(work, _U1U0, i, dot(u1, u0))
        add(work, _U2U0, i, dot(u2, u0))
        add(work, _H1H0, i, dot(h1, h0))
        add(work, _H0U0, i, dot(h0, u0))
        add(work, _H1U0, i, dot(h1, u0))
        add(work, _H0U1, i, dot(h0, u1))
        add(work, _H0U2, i, dot(h0, u2))


@inlined
def _solve(work: Reals, second: float) -> None:
    """Least squares of U0 + a1 U1 + a2 U2 = b0 H0 + b1 H1, with the H projected out first.

    `second` is 1 for two poles, and 0 for one. A sum at later lags is one at earlier lags, less its
    last term.
    """
    for i in range(LANES):
        u1, u2, h1 = get(work, _U1, i), get(work, _U2, i), get(work, _H1, i)
        powers, h1h0, u1u0 = get(work, _POWERS, i), get(work, _H1H0, i), get(work, _U1U0, i)
        p0, p1, p2 = get(work, _H0U0, i), get(work, _H0U1, i), get(work, _H0U2, i)
        over_p = 1 / powers.imag
        lean = scaled(h1h0, over_p)
        over_q = second / (powers.imag - power(h1) - power(h1h0) * over_p)
        q0 = get(work, _H1U0, i) - product(lean, p0)
        q1, q2 = p0 - dot(h1, u1) - product(lean, p1), p1 - dot(h1, u2) - product(lean, p2)

        r1 = u1u0 - scaled(dot(p1, p0), over_p) - scaled(dot(q1, q0), over_q)
        r2 = get(work, _U2U0, i) - scaled(dot(p2, p0), over_p) - scaled(dot(q2, q0), over_q)
        g21 = u1u0 - dot(u2, u1) - scaled(dot(p2, p1), over_p) - scaled(dot(q2, q1), over_q)
        g11 = powers.real - power(u1) - power(p1) * over_p - power(q1) * over_q
        g22 = powers.real - power(u1) - power(u2) - power(p2) * over_p - power(q2) * over_q
        # One noise-free line leaves the second pole free, and a trace of ridge pins it.
        g22 = second * (g22 + 1e-13 * powers.real) + (1 - second)
        g11, g21, r2 = g11 + 1e-13 * powers.real, scaled(g21, second), scaled(r2, second)
        over = 1 / (g11 * g22 - power(g21))
        a1, a2 = (
            scaled(dot(g21, r2) - scaled(r1, g22), over),
            scaled(product(g21, r1) - scaled(r2, g11), over),
        )
        b1 = scaled(q0 + product(a1, q1) + product(a2, q2), over_q)
        put(work, _A1, i, a1)
        put(work, _A2, i, a2)
        put(work, _B0, i, scaled(p0 + product(a1, p1) + product(a2, p2), over_p) - dot(lean, b1))
        put(work, _B1, i, b1)


@inlined
def _factorise(work: Reals, echoes: int, second: float) -> None:
    """Turns the rows of A into roots, those of B into residues, and the powers into strengths."""
    for i in range(LANES):
        a1, b0 = get(work, _A1, i), get(work, _B0, i)
        square = product(a1, a1) - scaled(get(work, _A2, i), 4.0)
        long = np.sqrt((np.sqrt(power(square)) + abs(square.real)) / 2)
        short = square.imag / (2 * long)
        gap = complex(long if square.real > 0 else short, short if square.real > 0 else long)
        gap = scaled(gap, -1.0 if dot(a1, gap).real > 0 else 1.0)
        root = scaled(gap - a1, 0.5)
        residue = scaled(dot(gap, product(b0, root) + get(work, _B1, i)), 1 / power(gap))
        put(work, _A1, i, root)
        put(work, _A2, i, root - gap)
        put(work, _B0, i, residue)
        put(work, _B1, i, b0 - residue)
        put(work, _POWERS, i, 0j)
        put(work, _U1U0, i, 0j)
    for _ in range(echoes):  # Geometric sums, by Horner's rule.
        for i in range(LANES):
            one, other, sums = get(work, _A1, i), get(work, _A2, i), get(work, _POWERS, i)
            put(work, _POWERS, i, complex(1 + sums.real * power(one), 1 + sums.imag * power(other)))
            put(work, _U1U0, i, complex(1, 0) + product(get(work, _U1U0, i), dot(one, other)))
    for i in range(LANES):
        sums = get(work, _POWERS, i)
        apart = max(1 - second * power(get(work, _U1U0, i)) / (sums.real * sums.imag), 0.0)
        one, other = power(get(work, _B0, i)) * sums.real, power(get(work, _B1, i)) * sums.imag
        put(work, _POWERS, i, complex(np.sqrt(one * apart), np.sqrt(other * apart)))
