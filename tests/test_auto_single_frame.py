"""`auto` with no baseline: its accuracy, and what it refuses to show."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import ndimage

from inbore.errors import BackgroundModelError
from inbore.thermometry import estimate

from scenes import SHAPES, Gel, disc, last_map, rms, series_of
from studies import CELLS, errors_with_noise, geometric_mean


def mapped(image, axes="x y", **options):
    return last_map(estimate(series_of(image, axes), **options))


def test_auto_errs_six_times_less_than_reweighted_l1():
    errors = np.array([errors_with_noise(*cell, scenes=8, seed=2027) for cell in CELLS])
    gains = errors[:, :1] / errors[:, 1:]
    assert (geometric_mean(gains) >= 6).all()
    assert gains.min() >= 1.5


@pytest.mark.parametrize("order", [1, 2, 4, 6])
def test_it_finds_the_order(order):
    result = estimate(disc(20, order, 0.1, 50).series)
    assert result.parameters["order"].value == order
    assert "chosen" in result.parameters["order"].origin


@given(
    st.integers(0, 10**6), st.integers(48, 200), st.integers(1, 6), st.floats(0.03, 0.2),
    st.sampled_from(SHAPES), st.floats(6, 40), st.sampled_from([1, -1]),
)  # fmt: skip
def test_heating_and_cooling_are_recovered(seed, size, order, area, shape, peak, sign):
    scene = disc(seed, order, area, 40, shape, offset=0.3, size=size, peak=sign * peak)
    assert scene.error_under_spot(estimate(scene.series)) < 0.5


@pytest.mark.parametrize(
    "spots",
    [
        [(80, 0.12, (0.2, 0))],
        [(20, 0.02, (0.2, 0.3))],
        [(20, 0.12, (0.75, 0))],
        [(20, 0.1, (0.3, 0)), (-15, 0.08, (-0.35, 0.1))],
        [],
    ],
    ids=["two wraps", "one voxel wide", "near the edge", "hot and cold", "unheated"],
)
def test_every_voxel_is_mapped_to_within_noise(spots):
    gel = Gel(21)
    heat = sum((gel.spot(*spot) for spot in spots), np.zeros(gel.mask.shape))
    result = mapped(gel.image(heat, magnitude=np.exp(-0.01 * heat)))
    assert np.abs(result - heat)[gel.mask].max() < 1.2
    assert np.isnan(result[~gel.mask]).all()


def test_a_broad_low_spot_is_not_swallowed_by_a_high_order():
    errors = [
        (scene := disc(seed, 3, 0.3, 20, "flat", 0.2, peak=5)).error_under_spot(
            estimate(scene.series)
        )
        for seed in range(100, 106)
    ]
    assert max(errors) < 0.5


def test_coils_lower_the_noise_as_far_as_they_can():
    gel = Gel(22)
    heat = gel.spot()
    power = np.sum(np.abs(gel.through_coils(count=8, snr=np.inf)) ** 2, axis=-1)
    least = rms(1 / (20 * np.sqrt(power[gel.mask]))) / 0.1605
    assert (
        rms((mapped(gel.through_coils(heat, count=8, snr=20), "x y coil") - heat)[gel.mask])
        < 1.1 * least
    )


@pytest.mark.parametrize("feature", ["fat rim", "fat island", "dipole", "bubble", "sinus"])
def test_phase_that_is_not_heat_is_blanked_and_the_heat_kept(feature):
    gel = Gel(23, size=128)
    heat, rim, near = gel.spot(), gel.distance((0, 0)) > 0.82, gel.distance((-0.45, 0.1))
    phase, magnitude = {
        "fat rim": (2 * rim, 1 + 0.6 * rim),
        "fat island": (-2 * (near < 0.2), 1 + 0.5 * (near < 0.2)),
        "dipole": gel.dipole(),
        "bubble": (0.0008 / np.maximum(near, 0.06) ** 3, near > 0.06),
        "sinus": (0.15 / gel.distance((-1.2, 0)) ** 3, 1),
    }[feature]
    result = mapped(gel.image(heat, phase, magnitude))
    assert np.nanmax(np.abs(result - heat)) < 3
    assert rms((result - heat)[heat > 5]) < 0.5


def test_a_peak_at_the_edge_is_nan_rather_than_wrong():
    gel = Gel(24)
    heat = gel.spot(at=(0.95, 0))
    result = estimate(series_of(gel.image(heat)))
    assert np.isnan(last_map(result)[heat > 3]).all()
    assert np.nanmax(np.abs(last_map(result) - heat)) < 1
    assert result.blanked.extreme == pytest.approx(20, abs=2)
    assert result.blanked.voxels == np.isnan(last_map(result)[gel.mask]).sum()


def test_a_rough_field_is_refused_with_a_request_for_a_region():
    gel = Gel(25)
    with pytest.raises(BackgroundModelError, match="--region"):
        mapped(gel.image(phase=1.5 * np.sin(12 * gel.x) * np.sin(10 * gel.y)))


def test_smooth_random_fields_seldom_read_as_heat():
    false_heat = []
    for seed in range(500, 540):
        gel = Gel(seed, size=128)
        field = ndimage.gaussian_filter(gel.rng.normal(size=gel.mask.shape), 12)
        result = mapped(gel.image(phase=0.5 * field / field.std()))
        false_heat.append(np.mean(np.abs(result[gel.mask]) > 5))
    assert np.mean(false_heat) < 0.005


def test_one_bad_slice_is_nan_and_says_why():
    gel = Gel(26)
    rough = 1.5 * np.sin(12 * gel.x) * np.sin(10 * gel.y)
    slices = gel.image(gel.spot()), gel.image(phase=rough), gel.image(magnitude=0)
    result = estimate(series_of(np.stack(slices), "z x y"))
    frame = result.frames[0]
    assert frame.statuses == ("referenceless", "unusable", "unusable")
    assert frame.status == "referenceless"
    assert isinstance(frame.problems[1], BackgroundModelError)
    assert np.isnan(result.temperature_change[:, :, 1:]).all()


def test_air_beneath_the_stack_is_not_heat_but_a_spot_within_it_is():
    gel = Gel(60)
    air, heat = gel.distance((-0.3, 0.2)), gel.spot(at=(0.4, -0.3))
    slices = []
    for z in range(1, 9):
        squared = air**2 + (0.06 * z) ** 2
        field = 0.002 * (3 * (0.06 * z) ** 2 - squared) / squared**2.5
        slices.append(gel.image(heat * np.exp(-((z - 4) ** 2) / 4), field, squared > 0.01))
    result = estimate(series_of(np.stack(slices), "z x y")).temperature_change[..., 0]
    assert np.nanmax(np.abs(result[air < 0.2]), initial=0) < 3
    assert rms((result[..., 3] - heat)[heat > 5]) < 0.5


def test_slices_that_the_region_misses_are_no_problem():
    gel = Gel(61)
    region = np.zeros((*gel.mask.shape, 3), bool)
    region[..., 1] = True
    result = estimate(series_of(np.stack([gel.image(gel.spot())] * 3), "z x y"), region=region)
    assert result.frames[0].statuses == ("outside", "referenceless", "outside")
    assert not result.frames[0].problems
    assert result.hot_spot.peak == pytest.approx(20, abs=1)


@pytest.mark.parametrize("scale", [1e-15, 1e20 * np.exp(2j)])
def test_the_images_scale_and_constant_phase_do_not_matter(scale):
    gel = Gel(27)
    image = gel.image(gel.spot())
    assert_allclose(mapped(image * scale), mapped(image), atol=0.01)


def test_the_conjugate_with_the_other_sign_is_the_same_scan():
    gel = Gel(28)
    image = gel.image(gel.spot())
    flipped = estimate(series_of(image.conj(), phase_sign=-1))
    assert_allclose(last_map(flipped), mapped(image), atol=0.01)


def test_alpha_echo_time_and_field_scale_the_map():
    gel = Gel(29)
    series = series_of(gel.image(gel.spot()), echo_times=[0.025], field_strength=1.5)
    result = estimate(series, alpha=-0.0088)
    assert result.hot_spot.peak == pytest.approx(20 * 0.8 * 2 / 0.88, rel=0.03)
