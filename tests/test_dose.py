"""Dose, lost signal, doubtful turns, and treatments of several scans."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

import inbore
from inbore.errors import InputError
from inbore.thermometry import Flag, Thermometer, estimate

from breathing import cem43
from scenes import RADIANS_PER_DEGREE, Gel, series_of, timed

TURN = 2 * np.pi / abs(RADIANS_PER_DEGREE)
FOCUS = (60, 43, 0)


def evenly_heated(rises, times, **options):
    """With no noise and no drift, so that the dose has a closed form."""
    images = np.exp(1j + 1j * RADIANS_PER_DEGREE * np.multiply.outer(rises, np.ones((12, 12))))
    return estimate(series_of(images, "time x y", frame_times=times), "baseline", **options)


def sonication(peaks, start=0.0, seed=0, magnitudes=None, width=0.12):
    gel = Gel(0)
    gel.rng = np.random.default_rng(seed)
    heat = np.stack([gel.spot(peak, width) for peak in peaks], axis=-1)
    images = [
        gel.image(heat[..., i], magnitude=1 if magnitudes is None else magnitudes[i], snr=80)
        for i in range(len(peaks))
    ]
    return timed(*images, frame_times=start + 3.0 * np.arange(len(peaks))), heat


@pytest.mark.parametrize(("celsius", "minutes"), [(43, 1), (44, 2), (50, 128), (41, 1 / 16)])
def test_a_minute_at_one_temperature(celsius, minutes):
    result = evenly_heated([0, 0, 0, 0], [0, 10, 35, 60], body_temperature=celsius)
    assert result.dose_cem43 == pytest.approx(minutes, rel=1e-5)
    rate = 3.1e98 * np.exp(-6.28e5 / 8.314462618 / (celsius + 273.15))
    assert result.arrhenius_damage == pytest.approx(60 * rate, rel=1e-5)
    assert result.peak_temperature == pytest.approx(celsius)


@given(
    st.lists(st.tuples(st.floats(-8, 12), st.floats(0.1, 20)), min_size=1, max_size=5),
    st.floats(0.3, 0.7),
)
def test_dose_is_the_integral_along_straight_lines(steps, r_above):
    rises, times = np.cumsum([(0, 0), *steps], axis=0).T
    rises = np.maximum(rises, -5)
    result = evenly_heated(rises, times, r_above=r_above)

    def integral(rate):
        def at(time):
            return rate(37 + np.interp(time, times, rises))

        return quad(at, 0, times[-1], points=times[1:-1], limit=200, epsabs=0, epsrel=1e-6)[0]

    minutes = integral(lambda t: (r_above if t >= 43 else 0.25) ** (43 - t)) / 60
    damage = integral(lambda t: 3.1e98 * np.exp(-6.28e5 / 8.314462618 / (t + 273.15)))
    assert result.dose_cem43 == pytest.approx(minutes, rel=1e-3)
    assert result.arrhenius_damage == pytest.approx(damage, rel=1e-3)


def test_a_long_gap_counts_at_its_cooler_end_as_a_lower_bound():
    before = evenly_heated([0, 7, 13], [0, 1, 2])
    after = evenly_heated([0, 7, 13, 7], [0, 1, 2, 122])
    assert after.dose_cem43 - before.dose_cem43 == pytest.approx(4, rel=1e-3)
    assert after.dose_is_lower_bound.all()
    assert not before.dose_is_lower_bound.any()


def test_no_frame_times_no_dose():
    gel = Gel()
    result = estimate(timed(gel.image(), gel.image(gel.spot())))
    assert result.dose_cem43 is None
    assert "--frame-interval" in result.why_no_dose


def test_the_lesion_has_a_volume_only_with_a_voxel_size():
    series, heat = sonication([0, 10, 20, 25, 20, 10])
    true = cem43(37 + heat, series.frame_times) >= 240
    assert estimate(series).dose.lesion_volume is None
    sized = series_of(
        series.data,
        "x y z time echo coil",
        frame_times=series.frame_times,
        affine=np.diag([2, 2, 5, 1]),
    )
    assert estimate(sized).dose.lesion_volume == pytest.approx(20 * true.sum(), rel=0.03)


def test_a_core_that_loses_its_signal_keeps_its_dose_and_stays_in_the_lesion():
    core = Gel().distance((0.25, -0.1)) < 0.05
    peaks = [0, 8, 16, 24, 32, 32, 24]
    result = estimate(sonication(peaks, magnitudes=[1, 1, 1, ~core, ~core, ~core, ~core])[0])
    assert np.isnan(result.temperature_change[core, 0, 3:]).all()
    assert (result.flags[core, 0, 3:] == Flag.LOST).all()
    assert (result.dose_cem43[core] > 1).all()
    assert (result.dose_cem43[core] < 240).all()
    assert result.lesion[core].all()
    np.testing.assert_array_equal(result.dose_is_lower_bound[:, :, 0], core)


def test_a_core_stays_in_the_lesion_though_the_fibres_track_leads_out():
    gel = Gel()
    core, track = gel.distance((0.25, -0.1)) < 0.05, (abs(gel.x - 0.25) < 0.02) & (gel.y < -0.1)
    magnitudes = [~track] * 3 + [~track & ~core] * 4
    result = estimate(sonication([0, 8, 16, 24, 32, 32, 24], magnitudes=magnitudes)[0])
    assert result.lesion[core & ~track].all()
    assert not result.lesion[track].any()


def test_cold_tissue_that_loses_its_signal_is_no_lesion():
    patch = Gel().distance((-0.5, 0.3)) < 0.08
    result = estimate(sonication([0, 10, 20, 25], magnitudes=[1, 1, ~patch, ~patch])[0])
    assert not (result.lesion | result.dose_is_lower_bound)[patch].any()


def test_a_step_of_over_half_a_turn_is_settled_from_its_neighbours():
    series, heat = sonication([0, 0.7 * TURN, 1.5 * TURN, 0.6 * TURN])
    result = estimate(series)
    assert np.nanmax(np.abs(result.temperature_change[:, :, 0] - heat)) < 1
    assert not result.flags.any()


def test_a_step_that_no_neighbour_settles_is_flagged():
    gel = Gel()
    disc = gel.distance((0.25, -0.1)) < 0.1
    result = estimate(timed(gel.image(), gel.image(0.52 * TURN * disc), frame_times=[0, 3]))
    assert np.isin(result.flags[disc, 0, 1], [Flag.AMBIGUOUS, Flag.BLANKED]).all()
    assert not (result.uncertainty[disc, 0, 1] < TURN / 2 - 0.01).any()


def test_dose_adds_up_over_scans_and_none_is_counted_in_the_pause():
    peaks = [0, 6, 12, 14, 8, 2, 0]
    scans = [sonication(peaks, start, seed)[0] for seed, start in enumerate((0, 100, 400))]
    whole, each = estimate(scans), [estimate(scan).dose_cem43[FOCUS] for scan in scans]
    assert whole.dose_cem43[FOCUS] == pytest.approx(sum(each), rel=0.02)
    assert [scan.pause for scan in whole.scans] == [None, 82, 282]
    assert not any(scan.ended_hot for scan in whole.scans)
    assert [frame.status for frame in whole.frames].count("baseline") == 3


def test_a_scan_that_ends_hot_says_so_and_its_dose_is_a_lower_bound():
    result = estimate([sonication([0, 6, 12])[0], sonication([0, 5, 0], 60, 1)[0]])
    assert [scan.ended_hot for scan in result.scans] == [True, False]
    assert result.scans[0].heat_left == pytest.approx(12, abs=0.5)
    assert result.dose_is_lower_bound[FOCUS]


def test_a_new_baseline_keeps_the_heat_and_the_dose():
    series, heat = sonication([0, 6, 12, 12, 15, 10])
    thermometer = Thermometer(keep_maps=True)
    for index, frame in enumerate(series.frames()):
        if index == 3:
            thermometer.new_baseline()
        thermometer.update(frame)
    result = thermometer.result()
    assert result.frames[3].status == "baseline"
    assert result.temperature_change[FOCUS] == pytest.approx(heat[FOCUS[:2]], abs=0.5)
    assert result.dose_cem43[FOCUS] == pytest.approx(estimate(series).dose_cem43[FOCUS], rel=0.2)


def test_frames_out_of_order_are_refused_and_change_nothing():
    series, thermometer = sonication([0, 6, 12])[0], Thermometer()
    for index in (0, 1):
        thermometer.update(series.frame(index))
    with pytest.raises(InputError, match="in order"):
        thermometer.update(series.frame(1))
    thermometer.update(series.frame(2))
    np.testing.assert_array_equal(thermometer.result().dose_cem43, estimate(series).dose_cem43)


def test_curves_of_the_users_regions():
    series, heat = sonication([0, 6, 12])
    near = Gel().distance((0.25, -0.1)) < 0.1
    curves = estimate(series, curves={"near": near, "far": inbore.VoxelBall((20, 48), 4)}).curves
    assert curves["near"].mean == pytest.approx(heat[near].mean(axis=0), abs=0.1)
    assert curves["near"].greatest == pytest.approx([0, 6, 12], abs=0.4)
    assert curves["far"].mean == pytest.approx(0, abs=0.1)


def test_a_thermometer_keeps_no_maps():
    gel, thermometer = Gel(size=64), Thermometer()

    def run(times):
        for time in times:
            thermometer.update(timed(gel.image(gel.spot(time % 7)), frame_times=[time]))
        return tracemalloc.get_traced_memory()[0]

    run(range(10))
    tracemalloc.start()
    early, late = run(range(10, 40)), run(range(40, 140))
    tracemalloc.stop()
    assert (late - early) / 100 < 1000
