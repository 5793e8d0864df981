"""The simulated sonication, against the heat equation and the PRF shift."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from inbore.errors import InputError
from inbore.simulate import hifu
from inbore.simulate.pennes import GEL


def test_cooling_follows_the_heat_equation():
    scan = hifu(size=96, slices=21, frames=10, frame_interval=10.0)
    heat = np.nan_to_num(scan.temperature_change)
    widths = np.sqrt(2 * GEL.diffusivity * 30) / np.diag(scan.series.affine)[:3]
    assert heat.max() == heat[..., 6].max() == pytest.approx(25)
    assert not heat[..., :2].any()
    assert_allclose(heat[..., 9], ndimage.gaussian_filter(heat[..., 6], widths), atol=0.03)


def test_heating_lowers_the_phase_by_the_prf_shift():
    scan = hifu(size=32, frames=4, drift=0, snr=np.inf, peak=10, echo_time=0.02, field_strength=1.5)
    images = scan.series.data[..., 0, 0]
    shift = np.angle(images * images[..., :1].conj())
    gel = np.isfinite(scan.temperature_change)
    assert_allclose(shift[gel], -0.1 / 1.246 * scan.temperature_change[gel], atol=1e-3)


def test_a_seed_fixes_the_scan():
    first, again, other = (hifu(size=16, frames=2, seed=seed).series.data for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    "options", [{"size": 10**5}, {"frames": 1}, {"snr": 0}, {"frame_interval": 0}]
)
def test_impossible_scenes_are_refused(options):
    with pytest.raises(InputError):
        hifu(**options)
