"""Two damped lines in noise, and the least error that any unbiased fit of them can have."""

import numpy as np

from inbore.fatwater import steiglitz_mcbride

TIMES = 0.002 + 0.0033 * np.arange(16)
# A mixed voxel of the paper's phantom, with pure water's amplitude as 1.
AMPLITUDES, FREQUENCIES, T2STARS = np.array([[1.0, 0.284], [20.0, -59.0], [0.05, 0.04]])


def each_line(count=2):
    poles = 2j * np.pi * FREQUENCIES - 1 / T2STARS
    return (AMPLITUDES * np.exp(np.outer(TIMES, poles)))[:, :count]


def cramer_rao(snr, count=2):
    """Standard deviations of amplitude, frequency and R2*, as (quantity, line)."""
    lines, t = each_line(count), TIMES[:, None]
    slopes = np.hstack([lines / AMPLITUDES[:count], 2j * np.pi * t * lines, -t * lines, 1j * lines])
    information = snr**2 * (slopes.conj().T @ slopes).real
    return np.sqrt(np.diag(np.linalg.inv(information))).reshape(4, count)[:3]


def error_over_bound(snr, count=2, seed=0, voxels=20_000):
    """The RMS error, with bias and outliers in it."""
    noise = np.random.default_rng(seed).normal(size=(voxels, len(TIMES), 2)) @ [1, 1j]
    fit = steiglitz_mcbride(each_line(count).sum(axis=1) + noise / snr, TIMES, count)
    found = np.array([np.abs(fit.amplitude), fit.frequency, 1 / fit.t2star])
    truth = np.array([AMPLITUDES, FREQUENCIES, 1 / T2STARS])[:, None, :count]
    return np.sqrt(np.mean((found - truth) ** 2, axis=1)) / cramer_rao(snr, count)
