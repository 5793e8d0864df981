"""The Steiglitz-McBride fit."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from inbore.errors import InputError
from inbore.fatwater import steiglitz_mcbride

import real_scans
from spectra import TIMES, each_line, error_over_bound


@given(
    frequency=st.floats(-150, 150),
    gap=st.floats(40, 260),
    t2stars=st.tuples(st.floats(0.01, 0.2), st.floats(0.01, 0.2)),
    phase=st.floats(-3, 3),
    scale=st.sampled_from([1e-9, 1, 1e9]),
    echoes=st.integers(4, 16),
)
def test_two_lines_without_noise_are_exact(frequency, gap, t2stars, phase, scale, echoes):
    times, frequencies = TIMES[:echoes], frequency + np.array([0, gap])
    amplitudes = scale * np.array([1, 0.3 * np.exp(1j * phase)])
    lines = amplitudes * np.exp(np.outer(times, 2j * np.pi * frequencies - 1 / np.array(t2stars)))
    fit = steiglitz_mcbride(lines.sum(axis=1), times)
    order = np.argsort(-np.abs(fit.amplitude))
    turns = np.exp(2j * np.pi * 0.0033 * (fit.frequency[order] - frequencies))
    assert turns == pytest.approx([1, 1], abs=1e-4)
    assert fit.t2star[order] == pytest.approx(t2stars, rel=1e-3)
    assert np.abs(fit.amplitude[order]) == pytest.approx(np.abs(amplitudes), rel=1e-3)


@pytest.mark.parametrize("poles", [1, 2])
@pytest.mark.parametrize("iterations", [0, 1, 5])
def test_each_iteration_is_the_textbooks(poles, iterations):
    signal = each_line().sum(axis=1) + np.random.default_rng(1).normal(0, 0.1, (16, 2)) @ [1, 1j]

    def delayed(values, lag):
        return np.concatenate([np.zeros(lag), values[: 16 - lag]])

    denominator = [1]
    for _ in range(iterations + 1):
        u, h = (lfilter([1], denominator, values) for values in (signal, np.eye(16)[0]))
        columns = [-delayed(u, lag + 1) for lag in range(poles)]
        columns += [delayed(h, lag) for lag in range(poles)]
        denominator = [1, *np.linalg.lstsq(np.transpose(columns), u)[0][:poles]]
    expected = np.angle(np.roots(denominator)) / (2 * np.pi * 0.0033)
    found = steiglitz_mcbride(signal, TIMES, poles, iterations).frequency
    assert np.sort(found) == pytest.approx(np.sort(expected), abs=1e-3)


@pytest.mark.parametrize("poles", [1, 2])
def test_it_is_within_a_tenth_of_the_cramer_rao_bound(poles):
    assert np.abs(error_over_bound(20, poles) - 1).max() < 0.1


def test_it_agrees_with_hlsvdpropy_on_real_voxels(real_data):
    differences, ratios = real_scans.against_hlsvdpropy()
    # A fiftieth of the spectrum's resolution for water, and a tenth for fat's several lines.
    resolution = 1 / np.ptp(real_scans.dixon("phantom").echo_times)
    assert (differences.max(axis=0) < resolution / np.array([50, 10])).all()
    assert np.median(ratios, axis=0) == pytest.approx([1, 1], abs=0.03)


@pytest.mark.parametrize("order", "CF")
def test_each_voxel_keeps_its_place_and_an_empty_one_is_nan(order):
    frequencies = np.linspace(-100, 100, 70 * 90).reshape(70, 90)
    signals = np.array(np.exp(2j * np.pi * frequencies[..., None] * TIMES), order=order)
    signals[3, 4], frequencies[3, 4] = 0, np.nan
    found = steiglitz_mcbride(signals, TIMES, 1).frequency[..., 0]
    np.testing.assert_allclose(found, frequencies, atol=1e-3)


@pytest.mark.parametrize(
    ("shape", "times", "poles", "reason"),
    [
        (3, TIMES[:3], 2, "need 4 echoes"),
        (4, [1e-3, 2e-3, 4e-3, 5e-3], 2, "evenly spaced"),
        ((16, 5), TIMES, 2, "last axis"),
        (16, TIMES, 3, "1 or 2 poles"),
    ],
)
def test_bad_input_is_refused(shape, times, poles, reason):
    with pytest.raises(InputError, match=reason):
        steiglitz_mcbride(np.ones(shape, complex), times, poles)
