"""`auto` against a baseline, and the `Thermometer` that `estimate` loops over."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from inbore.errors import InputError
from inbore.simulate import hifu
from inbore.thermometry import Thermometer, estimate

from scenes import RADIANS_PER_DEGREE, Gel, last_map, random_polynomial, rms, series_of, timed

NOISE = np.sqrt(2) / 40 / abs(RADIANS_PER_DEGREE)
"""Of one subtraction, °C."""


@pytest.mark.parametrize("order", [0, 1, 2, 3, 4])
@pytest.mark.parametrize("peak", [20, -12])
def test_drift_is_removed_whatever_the_static_phase(order, peak):
    gel = Gel(30 + order)
    static, heat = gel.rng.uniform(-3, 3, gel.mask.shape), gel.spot(peak)
    drift = random_polynomial(gel.rng, gel.x, gel.y, order)
    result = estimate(timed(gel.image(phase=static), gel.image(heat, static + drift)))
    assert rms((last_map(result) - heat)[gel.mask]) < 1.1 * NOISE
    assert [frame.status for frame in result.frames] == ["baseline", "subtracted"]


def test_diffuse_heat_is_not_taken_for_drift():
    gel = Gel(35)
    heat = gel.spot(10, 0.3)
    result = last_map(estimate(timed(gel.image(), gel.image(heat, 0.5 + 0.3 * gel.x))))
    assert abs(np.mean((result - heat)[heat > 5])) < 0.3


@pytest.mark.parametrize("method", ["auto", "baseline"])
def test_a_walled_vial_is_followed_through_two_wraps(method):
    gel = Gel(36)
    vial, wall = gel.distance((0.3, 0)) < 0.2, np.abs(gel.distance((0.3, 0)) - 0.25) < 0.05
    degrees = [0, 12, 25, 40, 55, 70, 80, 65]
    result = estimate(timed(*(gel.image(rise * vial, magnitude=~wall) for rise in degrees)), method)
    means = result.temperature_change[vial & ~wall][:, 0].mean(axis=0)
    assert means == pytest.approx(degrees, abs=0.1)


def test_a_sharp_edged_change_keeps_every_voxel():
    gel = Gel(69, size=48)
    heat = 15.0 * (gel.distance((0.1, 0)) < 0.3)
    result = estimate(timed(*(gel.image(on * heat, 0.4 * on) for on in (0, 1, 1, 0))))
    error = result.temperature_change[:, :, 0] - heat[..., None] * (0, 1, 1, 0)
    assert np.abs(error[gel.mask]).max() < 5 * NOISE


def test_a_warm_vial_apart_from_its_references_is_mapped():
    gel = Gel(37)
    vials = [gel.distance(at) < 0.22 for at in [(0, 0), (0.6, 0), (-0.6, 0), (0, 0.6), (0, -0.6)]]
    images = gel.image(magnitude=sum(vials)), gel.image(10 * vials[0], 1 + gel.x, sum(vials))
    assert np.mean(last_map(estimate(timed(*images)))[vials[0]]) == pytest.approx(10, abs=0.1)


def test_a_jump_past_a_wrap_is_unwrapped_in_space():
    gel = Gel(38)
    heat = gel.spot(60)
    result = last_map(estimate(timed(gel.image(), gel.image(heat, 1.0))))
    assert np.abs(result - heat)[gel.mask].max() < 5 * NOISE


def test_a_vessel_of_random_phase_is_soon_blanked():
    gel = Gel(39, size=64)
    vessel = gel.distance((0, 0)) < 0.05
    frames = [gel.image(phase=vessel * gel.rng.uniform(-np.pi, np.pi)) for _ in range(80)]
    later = estimate(timed(*frames)).temperature_change[:, :, 0, 40:]
    assert np.isnan(later[vessel]).all()
    assert np.abs(later[gel.mask & ~vessel]).max() < 6 * NOISE


@pytest.mark.parametrize("method", ["auto", "baseline"])
@pytest.mark.parametrize("width", [0.5, 0.7])
def test_a_focus_one_voxel_wide_may_jump(method, width):
    gel, degrees = Gel(62, size=65), [0, 8, 16, 27, 38, 49, 49, 36, 24, 12]
    spot = gel.spot(1, width / 32, (0, 0))
    result = estimate(timed(*(gel.image(rise * spot, snr=100) for rise in degrees)), method)
    assert result.hot_spot.voxel == (32, 32, 0)
    assert result.hot_spot.curve == pytest.approx(degrees, abs=0.5)


def test_broad_heat_never_reads_as_cooling_down():
    gel = Gel(63, size=128)
    spot, degrees = gel.spot(1, 0.36, (0.1, 0)), np.linspace(0, 15, 11)
    result = estimate(timed(*(gel.image(rise * spot, 0.02 * rise) for rise in degrees)))
    curve = result.temperature_change[spot > 0.97][:, 0].mean(axis=0) / 0.985
    mapped = np.isfinite(curve)
    assert mapped[:5].all()
    assert (curve >= 0.85 * degrees)[mapped].all()


def test_a_bowl_of_drift_is_not_heat():
    gel = Gel(64)
    heat = gel.spot(at=(0, 0))
    result = last_map(estimate(timed(gel.image(), gel.image(heat, gel.x**2 + gel.y**2))))
    assert rms((result - heat)[gel.mask]) < 1.1 * NOISE


@pytest.mark.parametrize("air", ["noisy", "blank"])
def test_anatomy_is_not_mistaken_for_noise(air):
    gel = Gel(65)
    heat, texture = gel.spot(), gel.rng.uniform(0.4, 1.6, gel.mask.shape)
    static = gel.rng.normal(0, 0.3, gel.mask.shape)
    frames = [gel.image(on * heat, static, texture, 60) for on in (0, 1)]
    result = last_map(estimate(timed(*(frame * (gel.mask | (air == "noisy")) for frame in frames))))
    assert np.array_equal(np.isfinite(result), gel.mask)


def test_air_is_not_mapped_when_the_magnitude_hides_it():
    gel = Gel(66)
    heat, frames = gel.spot(15), [gel.image(rise * gel.spot(1)) for rise in (0, 5, 10, 15)]
    result = estimate(timed(*np.exp(1j * np.angle(frames))))
    assert np.isfinite(last_map(result)[~gel.mask]).mean() < 0.01
    assert rms((last_map(result) - heat)[heat > 5]) < 1.2 * NOISE
    assert result.hot_spot.peak == pytest.approx(15, abs=1)


def test_plain_subtraction_recovers_from_a_scrambled_frame():
    gel = Gel(67)
    scrambled = gel.image(phase=gel.rng.uniform(-np.pi, np.pi, gel.mask.shape))
    result = estimate(timed(gel.image(), scrambled, gel.image(gel.spot())), "baseline")
    assert np.abs(last_map(result) - gel.spot())[gel.mask].max() < 5 * NOISE


def test_dead_voxels_in_the_baseline_are_not_motion():
    gel = Gel(68)
    frames = [gel.image(), gel.image(), gel.image(gel.spot())]
    frames[0][gel.rng.random(gel.mask.shape) < 0.05] = np.nan
    frames[1][40, 40] = np.inf
    result = estimate(timed(*frames), baseline_frames=2)
    assert [frame.status for frame in result.frames] == ["baseline", "baseline", "subtracted"]


def test_more_baselines_lower_the_noise_despite_drift_among_them():
    gel = Gel(40)
    heat = gel.spot()
    series = timed(*(gel.image(heat * (frame == 8), frame * (1 + gel.x)) for frame in range(9)))
    result = estimate(series, baseline_frames=8)
    assert rms((last_map(result) - heat)[gel.mask]) == pytest.approx(NOISE * 0.75, rel=0.05)


def test_coils_are_combined_by_the_conjugate_product():
    gel = Gel(41)
    heat = gel.spot()
    result = last_map(estimate(timed(gel.through_coils(), gel.through_coils(heat, 1 + gel.y))))
    assert rms((result - heat)[gel.mask]) < 0.9 * NOISE


def test_fat_is_a_reference_and_nan():
    gel = Gel(42)
    fat, heat = gel.distance((0, 0)) > 0.6, gel.spot(at=(0, 0))
    series = timed(gel.image(phase=2 * fat), gel.image(heat, 2 * fat + gel.x))
    result = last_map(estimate(series, fat_mask=fat))
    assert rms((result - heat)[~fat]) < 1.1 * NOISE
    assert np.isnan(result[fat]).all()


@pytest.mark.parametrize("change", ["bubble", "magnet outside", "order 6"])
def test_a_change_of_field_is_blanked_and_the_heat_kept(change):
    gel = Gel(43, size=128)
    heat = gel.spot()
    phase, magnitude = {
        "bubble": gel.dipole(),
        "magnet outside": (0.1 / gel.distance((-1.2, 0)) ** 3, 1),
        "order 6": (2.5 * np.real((gel.x + 1j * gel.y) ** 6), 1),
    }[change]
    result = estimate(timed(gel.image(), gel.image(heat, phase, magnitude)))
    assert np.nanmax(np.abs(last_map(result) - heat)) < 3
    assert rms((last_map(result) - heat)[heat > 5]) < 0.5
    assert result.frames[1].status == "screened"


def test_heat_beside_a_cooling_earlier_spot_is_kept():
    gel = Gel(44)
    heat = gel.spot(20, 0.06, (0.1, 0)) + gel.spot(-10, 0.08, (-0.1, 0))
    assert (
        rms((last_map(estimate(timed(gel.image(), gel.image(heat)))) - heat)[gel.mask])
        < 1.1 * NOISE
    )


@pytest.mark.parametrize("voxels", [1, 4])
def test_a_shift_is_undone(voxels):
    gel = Gel(45, order=6)
    heat = gel.spot()
    result = estimate(timed(gel.image(), np.roll(gel.image(heat), voxels, axis=1)))
    error = last_map(result) - heat
    assert result.frames[1].motion == pytest.approx(voxels, abs=0.02)
    assert np.nanmax(np.abs(error)) < 5 * NOISE
    assert np.isfinite(error).sum() > 0.9 * gel.mask.sum()


@pytest.mark.parametrize("fault", ["blank", "nan", "scrambled"])
def test_a_bad_frame_is_unusable_and_harms_no_other(fault):
    gel = Gel(46)
    heat = gel.spot(50)
    frames = [gel.image(heat * step / 4, 0.3 * step) for step in range(5)]
    scrambled = np.exp(1j * gel.rng.uniform(-np.pi, np.pi, heat.shape))
    frames[2] = frames[2] * {"blank": 0, "nan": np.nan, "scrambled": scrambled}[fault]
    result = estimate(timed(*frames))
    assert result.frames[2].status == "unusable"
    assert np.isnan(result.temperature_change[..., 2]).all()
    assert rms((last_map(result) - heat)[gel.mask]) < 1.1 * NOISE


def test_a_hot_frame_never_stands_in_for_a_blank_baseline():
    gel = Gel(47)
    with pytest.raises(InputError, match="baseline"):
        estimate(timed(gel.image(magnitude=0), gel.image(gel.spot()), gel.image(gel.spot())))


def test_a_method_of_one_echo_takes_the_one_with_the_best_temperature_snr():
    gel, times = Gel(48), [0.004, 0.02, 0.08]
    heat = gel.spot(8)
    frames = [
        [gel.image(on * heat * te / 0.02, magnitude=np.exp(-te / 0.02), snr=200) for te in times]
        for on in (0, 1)
    ]
    series = series_of(frames, "time echo x y", echo_times=times)
    for echo, used in ((None, 1), (0, 0)):
        result = estimate(series, "baseline", echo=echo)
        assert result.parameters["echo_time"].value == times[used]
        assert rms((last_map(result) - heat)[gel.mask]) < 0.3


@pytest.mark.parametrize("sign", [1, -1])
def test_the_simulated_sonication_is_recovered(sign):
    scan = hifu(size=96, slices=3, frames=12, peak=60, phase_sign=sign, seed=5)
    result = estimate(scan.series)
    error = result.temperature_change - scan.temperature_change
    assert np.array_equal(np.isnan(result.temperature_change), np.isnan(scan.temperature_change))
    assert rms(error[np.isfinite(error)]) < 0.3
    assert abs(np.mean(error[scan.temperature_change > 20])) < 0.2


def test_estimate_is_a_loop_over_the_thermometer():
    series = hifu(size=48, slices=2, frames=6).series
    thermometer, seen = Thermometer(baseline_frames=2, keep_maps=True), []
    for count, frame in enumerate(series.frames(), 1):
        maps = thermometer.update(frame).temperature_change
        seen.append(maps.copy())
        maps += 37
        assert thermometer.result().temperature_change.shape[3] == count
    batch = estimate(series, baseline_frames=2)
    assert_array_equal(np.stack(seen, axis=-1), batch.temperature_change)
    assert_array_equal(thermometer.result().temperature_change, batch.temperature_change)
    assert_array_equal(batch.frame_times, series.frame_times)


def test_the_input_is_left_as_it_was():
    series = hifu(size=48, frames=5).series
    before = series.data.copy()
    estimate(series, baseline_frames=3)
    assert_array_equal(series.data, before)


def test_the_thread_count_changes_nothing():
    script = """
import hashlib, inbore
series = inbore.simulate.hifu(size=64, slices=4, frames=3).series
for method in "auto", "reweighted-l1":
    maps = inbore.thermometry.estimate(series, method).temperature_change
    print(hashlib.sha256(maps.tobytes()).hexdigest())
"""
    digests = {
        subprocess.check_output(
            [sys.executable, "-c", script],
            env=os.environ | dict.fromkeys(["NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS"], threads),
        )
        for threads in ("1", "3")
    }
    assert len(digests) == 1
