"""Thermometry of a body that breathes, deforms, or rides on a table."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import inbore
from inbore.numerics.registration import Template
from inbore.numerics.warping import Displacement, warped
from inbore.thermometry import Thermometer, estimate

from breathing import breathing, waves
from scenes import Gel, last_map, noise, rms, series_of, timed


def mapped(scene, **options):
    return estimate(scene.series, baseline_frames=scene.baseline_frames, **options)


def with_images(scene, change):
    images = scene.series.data[:, :, 0, :, 0].copy()
    change(images)
    scene.series = series_of(images, "x y time coil", frame_times=scene.series.frame_times)
    return scene


@pytest.mark.parametrize("sampled", ["points", "fourier"])
def test_breathing_deeper_than_the_baseline(sampled):
    scene = breathing(101, sampled=sampled)
    result = mapped(scene)
    scores = scene.scores(result)
    assert scores["hot"] <= 0.5
    assert scores["body"] <= 0.38
    assert scores["dice"] >= 0.95
    assert 0.9 <= scores["covered"] <= 0.99
    assert {frame.status for frame in result.frames[16:]} <= {"subtracted", "screened"}
    assert 5.5 < max(frame.motion for frame in result.frames) < 6.2


def test_the_lesion_and_the_uncertainty_hold_in_twice_the_noise():
    scene = breathing(102, snr=12)
    scores = scene.scores(mapped(scene))
    assert scores["dice"] >= 0.9
    assert 0.9 <= scores["covered_hot"] <= 0.99


def test_a_smooth_deformation_is_followed():
    scene = breathing(103, deformation=3)
    assert scene.scores(mapped(scene))["hot"] <= 1


def test_the_packages_own_liver():
    scan = inbore.simulate.liver(size=96, frames=50, seed=104)
    heat = estimate(scan.series, baseline_frames=scan.baseline_frames)
    error = heat.temperature_change - scan.temperature_change
    assert rms(error[scan.temperature_change > 5]) <= 0.5
    true = scan.dose_cem43 >= 240
    assert 2 * np.sum(true & heat.lesion) / (true.sum() + heat.lesion.sum()) >= 0.95


def test_the_hot_spot_rides_on_the_table():
    scan = inbore.simulate.table(frames=60, frame_interval=1.0, snr=60, seed=105)
    heat = estimate(scan.series, baseline_frames=scan.baseline_frames)
    assert np.abs(scan.displacement_mm).max() > 70
    assert heat.hot_spot.peak == pytest.approx(20, abs=1)
    assert np.abs(heat.hot_spot.curve - scan.temperature_change[heat.hot_spot.voxel]).max() <= 1


def test_an_unheated_breathing_body_has_no_lesion():
    result = mapped(breathing(106, snr=12, peak=0, size=64))
    assert not result.lesion.any()
    assert np.nanmax(result.dose_cem43) < 1


def test_a_breath_beyond_the_library_is_mapped_without_it_and_says_so():
    scene = breathing(107, deeper=1.2, local_field=0, size=64, breath=3)
    result = mapped(scene)
    far = [frame.status for frame in result.frames if frame.motion > 6]
    assert set(far) == {"referenceless"}
    error = (result.temperature_change[:, :, 0] - scene.heat)[scene.heat > 5]
    assert rms(error[np.isfinite(error)]) <= 1


SPOILERS = {
    "noise": lambda rng, image: noise(rng, image.shape, 2),
    "random phase": lambda rng, image: image * np.exp(2j * np.pi * rng.random((64, 64, 1))),
    "blank": lambda rng, image: 0,
    "NaN": lambda rng, image: np.nan,
    "another body": lambda rng, image: image.transpose(1, 0, 2) * (np.arange(64) < 36)[:, None],
}


@pytest.mark.parametrize("spoiler", SPOILERS)
@pytest.mark.parametrize("bad", [5, 28])
def test_one_bad_frame_never_corrupts_the_rest(spoiler, bad):
    def spoil(images):
        images[:, :, bad] = SPOILERS[spoiler](np.random.default_rng(0), images[:, :, bad])

    scene = with_images(breathing(108, size=64, sampled="fourier"), spoil)
    result = mapped(scene)
    assert [index for index, f in enumerate(result.frames) if f.status == "unusable"] == [bad]
    assert np.isnan(result.temperature_change[..., bad]).all()
    error = np.delete(result.temperature_change[:, :, 0] - scene.heat, bad, axis=-1)
    assert rms(error[scene.body]) < 0.38


@pytest.mark.parametrize("spoiler", ["noise", "random phase", "blank"])
def test_a_bad_first_frame_is_passed_over(spoiler):
    def spoil(images):
        images[:, :, 0] = SPOILERS[spoiler](np.random.default_rng(0), images[:, :, 0])

    scene = with_images(breathing(109, size=64, breath=0, local_field=0), spoil)
    error = mapped(scene).temperature_change[:, :, 0] - scene.heat
    assert rms(error[scene.body][:, 16:]) < 0.38


def test_noisy_and_correlated_coils_are_weighted_for_the_least_noise():
    def add_noise(images):
        shared = noise(np.random.default_rng(0), images.shape[:3], 6)
        images[..., :2] += shared[..., None] * [1, 0.5]

    clean = breathing(110, breath=0, local_field=0)
    best = clean.scores(mapped(clean))["body"]
    scene = with_images(clean, add_noise)
    scores = scene.scores(mapped(scene))
    assert scores["body"] < 1.35 * best
    assert 0.9 <= scores["covered"] <= 0.99


def test_a_thermometer_gives_what_estimate_does():
    scene, thermometer = breathing(111, size=48, frames=24), Thermometer(baseline_frames=16)
    maps = [thermometer.update(frame).temperature_change for frame in scene.series.frames()]
    whole = mapped(scene)
    np.testing.assert_array_equal(np.stack(maps, axis=-1), whole.temperature_change)
    np.testing.assert_array_equal(thermometer.result().dose_cem43, whole.dose_cem43)


@given(st.floats(-14, 14), st.floats(-14, 14), st.integers(0, 99))
def test_registration_finds_any_shift(down, across, seed):
    rng, (y, x) = np.random.default_rng(seed), np.indices((96, 96)) - 47.5
    texture, box = waves(rng, 20, 7, 40), np.s_[16:80, 16:80]

    def image(y, x):
        outline = 0.5 + np.tanh(28 - np.hypot(y, 1.2 * x)) / 2
        return np.abs(outline * np.exp(0.2 * texture(y, x)) + noise(rng, x.shape, 60)).astype("f4")

    template = Template(image(y, x), box, 1 / 60)
    found = template.displacement(template.match(image(y - down, x - across)), box)
    assert rms(np.hypot(found.y - down, found.x - across)[12:-12, 12:-12]) < 0.08


@given(st.floats(-3, 3), st.floats(-0.04, 0.04))
def test_warping_resamples_a_wave(shift, stretch):
    y, x = np.indices((48, 48))

    def wave(y, x):
        return np.exp(0.9j * y - 0.6j * x).astype(np.complex64)

    box = np.s_[10:38, 10:38]
    down, across = shift + stretch * x[box], -shift + stretch * y[box]
    result = warped(wave(y, x)[None], Displacement(10, 10, down, across))[0]
    assert np.abs(result - wave(y[box] + down, x[box] + across)).max() < 0.03


def test_a_first_frame_of_random_phase_still_sets_the_anatomy():
    def spoil(images):
        images[:, :, 0] = SPOILERS["random phase"](np.random.default_rng(0), images[:, :, 0])

    scene = with_images(breathing(112, size=64, sampled="fourier"), spoil)
    result = mapped(scene)
    assert scene.scores(result)["hot"] <= 0.5
    assert "first frame disagreed" in result.doubts[0]


def test_broad_heat_survives_a_move_beyond_the_baseline():
    gel = Gel(113)
    texture = np.exp(0.15 * waves(gel.rng, 20, 0.15, 0.8)(gel.x, gel.y)) * (
        gel.distance((0, 0)) < 0.85
    )
    heat = gel.spot(25, 0.24, (0.1, 0))
    images = [gel.image(share * heat, magnitude=texture) for share in (0, 0.3, 0.6, 1)]
    result = estimate(timed(*images[:2], *(np.roll(image, 3, 0) for image in images[2:])))
    assert result.frames[-1].status == "referenceless"
    assert rms((last_map(result) - heat)[heat > 5]) < 0.5


def test_coils_with_no_noise():
    scene = breathing(
        114, snr=np.inf, size=48, frames=24, sampled="fourier", breath=0, local_field=0
    )
    assert scene.scores(mapped(scene))["body"] < 0.05
