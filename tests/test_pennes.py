"""The bioheat solver and the true dose, against closed forms and finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, ndimage, special

from inbore.simulate import hifu, prostate
from inbore.simulate.pennes import LIVER, Heating, Medium, Source

WIDTH = 4.0
BALL = [Source((0, 0, 0), (WIDTH,) * 3)]
RADII = np.linspace(0.5, 25, 50)
RAY = tuple(share * RADII.reshape(-1, 1, 1) for share in (2 / 7, 3 / 7, 6 / 7))


def test_a_short_pulse_spreads_as_the_greens_function():
    variance = WIDTH**2 + 2 * LIVER.diffusivity * 60
    spread = (WIDTH**2 / variance) ** 1.5 * np.exp(-(RADII**2) / (2 * variance))
    rise = Heating(LIVER, BALL, -0.005, 0.005).rise(RAY, 60).ravel()
    assert_allclose(rise, 0.01 * spread * np.exp(-60 * LIVER.perfusion), rtol=1e-4)


def test_the_steady_state_is_a_screened_potential():
    screening = np.sqrt(LIVER.perfusion / LIVER.diffusivity)
    inner, outer = (
        np.exp(sign * screening * RADII)
        * special.erfc((screening * WIDTH + sign * RADII / WIDTH) / np.sqrt(2))
        for sign in (-1, 1)
    )
    power = (2 * np.pi) ** 1.5 * WIDTH**3 * np.exp((screening * WIDTH) ** 2 / 2)
    steady = power * (inner - outer) / (8 * np.pi * LIVER.diffusivity * RADII)
    assert_allclose(Heating(LIVER, BALL, 0, 1e6).rise(RAY, 1e5).ravel(), steady, rtol=1e-3)


def test_two_sources_heat_and_cool_as_finite_differences_do():
    medium, step = Medium(0.2, 0.02), 0.25
    sources = [Source((-3, 1, 0), (3, 4, 5), 1.0), Source((4, -2, 2), (4, 3, 3), 0.5)]
    points = np.ix_(*[np.arange(-22.0, 23)] * 3)
    grid = np.stack(np.broadcast_arrays(*points), axis=-1)
    power = sum(
        s.rate * np.exp(-(((grid - s.centre) / s.widths) ** 2).sum(-1) / 2) for s in sources
    )
    rise = np.zeros(power.shape)
    for time in np.arange(0, 30, step):
        change = medium.diffusivity * ndimage.laplace(rise) - medium.perfusion * rise
        rise += step * (change + power * (2 <= time < 20))
    assert_allclose(Heating(medium, sources, 2, 20).rise(points, 30), rise, atol=0.01 * rise.max())


def test_the_dose_of_even_warming_has_its_closed_form():
    scan = prostate(size=32, echoes=1, frames=7, baseline_frames=2, peak=0, warming=16)
    baseline, slope = 4.0, 16 / 20
    seconds = baseline / 4**6 + ((1 - 4.0**-6) / np.log(4) + (2**10 - 1) / np.log(2)) / slope
    body = np.isfinite(scan.temperature_change[..., 0])
    assert_allclose(scan.dose_cem43[body], seconds / 60, rtol=2e-3)
    assert np.isnan(scan.dose_cem43[~body]).all()


def test_the_dose_does_not_depend_on_the_frames():
    sparse = hifu(size=32, frames=10, frame_interval=10.0)
    dense = hifu(size=32, frames=500, frame_interval=0.2)
    celsius = 37 + dense.temperature_change[..., :451].astype(float)
    rates = np.where(celsius < 43, 0.25, 0.5) ** (43 - celsius)
    assert np.nanmax(sparse.dose_cem43) > 240
    assert sparse.dose_cem43 == pytest.approx(
        integrate.trapezoid(rates, dx=0.2 / 60), rel=0.01, nan_ok=True
    )
