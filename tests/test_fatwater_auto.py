"""The default fat-water method."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inbore import Series, VoxelBall
from inbore.errors import InputError, MissingParameterError
from inbore.fatwater import Label, scores, separate
from inbore.simulate import csi

import real_scans
from bodies import body, signal
from scenes import noise

SIX = 1.2 + 2 * np.arange(6)
UNEVEN = (1.3, 2.1, 3.6, 4.5, 6.1)


def disc(fraction, times_ms=SIX, field=30.0, snr=40, sign=1, tesla=1.5):
    x, y = np.indices((64, 64)) - 32
    inside, times = np.hypot(x, y) < 24, np.array(times_ms) / 1000
    images = signal(inside * (1 - fraction), inside * fraction, field + 0.5 * x, 30, times, tesla)
    images += noise(np.random.default_rng(5), images.shape, snr)
    known = {"echo_times": times, "field_strength": tesla, "phase_sign": sign}
    return Series.from_array(images, "x y echo", **known), inside


@pytest.mark.parametrize(("snr", "least"), [(10, 0.995), (5, 0.95)])
@pytest.mark.parametrize("kind", ["radial_shift", "uniform_shift"])
@pytest.mark.parametrize("shift", [-3.54, -2.27, -1.42, 1.7, 2.83])
def test_no_shift_flips_the_phantoms_labels(snr, least, kind, shift):
    phantom = csi(snr=snr, seed=21, **({"radial_shift": 0} | {kind: shift}))
    found = scores(separate(phantom.series).labels, phantom.labels)
    assert min(found["water"].dice, found["fat"].dice) >= least


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("times", [(1.2, 2.8, 4.4), UNEVEN, SIX])
def test_the_maps_match_the_closed_form(times, sign):
    x, y = np.indices((64, 48))
    fraction, field, rate = np.array([0, 0.25, 1, 0.6])[x // 16], 0.8 * y - 0.5 * x, 20 + y
    images = signal(500 * (1 - fraction), 500 * fraction, field, rate, np.divide(times, 1000), 1.5)
    known = {"echo_times": np.divide(times, 1000), "field_strength": 1.5, "phase_sign": sign}
    result = separate(Series.from_array(images if sign > 0 else images.conj(), "x y echo", **known))
    assert result.fat_fraction[..., 0, 0] == pytest.approx(fraction, abs=0.005)
    assert result.water[..., 0, 0] == pytest.approx(500 * (1 - fraction), abs=3)
    assert result.fat[..., 0, 0] == pytest.approx(500 * fraction, abs=3)
    assert result.field_map[..., 0, 0] == pytest.approx(field, abs=0.5)
    assert result.r2star[..., 0, 0] == pytest.approx(rate, abs=2)
    assert (result.labels[..., 0, 0] == np.array([1, 3, 2, 3])[x // 16]).all()
    assert result.water_frequency is None


@pytest.mark.parametrize(
    "scan",
    [
        {"times_ms": (1.2, 2.8, 4.4)},
        {"times_ms": (1.2, 2.0, 2.8), "tesla": 3},
        {"times_ms": UNEVEN, "tesla": 3},
        {"times_ms": SIX, "coils": 6},
        {"times_ms": SIX, "sign": -1, "stated": False},
        {"times_ms": SIX, "shape": (70, 61, 7)},
        {"times_ms": SIX, "lean": 0.55},
    ],
    ids=str,
)
def test_an_abdomen_does_not_swap(scan):
    one = body(**scan, field_ppm=0.5, seed=31)
    result = separate(one.series)
    assert one.score(result) > 97
    assert result.parameters["readout"].value == "monopolar"


@pytest.mark.parametrize("ramp", [(0, 2, 0), (0.5, 0, -3), (0.4, 0, 0)])
def test_a_bipolar_readout_is_found_and_corrected(ramp):
    one = body(SIX, ramp=ramp, field_ppm=0.5, seed=32)
    result = separate(one.series)
    assert result.parameters["readout"].value == "bipolar"
    assert one.score(result) > 97
    assert one.score(separate(one.series, readout="monopolar", trust_sign=True)) < 90


@settings(max_examples=8)
@given(power=st.integers(-12, 12), phase=st.floats(-3, 3), order=st.permutations(range(6)))
def test_scale_phase_and_the_echoes_order_change_nothing(power, phase, order):
    one = body(SIX, shape=(64, 64, 1), field_ppm=0.3)
    data = one.series.data[..., order, :] * np.complex64(10.0**power * np.exp(1j * phase))
    before = separate(one.series)
    after = separate(replace(one.series, data=data, echo_times=one.series.echo_times[order]))
    np.testing.assert_allclose(
        after.water[one.tissue] / 10.0**power, before.water[one.tissue], atol=0.01
    )


def test_each_frame_of_a_series_is_separated_and_the_scan_is_untouched():
    frames = [body(SIX, ramp=(0, 2, 0), field_ppm=0.5, seed=seed) for seed in (33, 34)]
    data = np.concatenate([frame.series.data for frame in frames], axis=3)
    kept, done = data.copy(), []
    result = separate(replace(frames[0].series, data=data), progress=done.append)
    for index, frame in enumerate(frames):
        assert frame.score(replace(result, fat_fraction=result.fat_fraction[..., [index]])) > 97
    assert done == [0, 1]
    assert np.array_equal(data, kept)


def test_a_region_and_missing_voxels_are_nan():
    one = body(SIX, field_ppm=0.5, seed=35)
    data = one.series.data.copy()
    data[40, 56, 0, 0, 2] = np.nan
    result = separate(replace(one.series, data=data), region=VoxelBall((40, 56), 30))
    x, y, _ = np.indices(one.tissue.shape)
    inside = np.hypot(x - 40, y - 56) <= 30
    inside[40, 56, 0] = False
    assert np.isnan(result.fat_fraction[~inside]).all()
    assert not result.labels[~inside].any()
    assert replace(one, tissue=one.tissue & inside).score(result) > 97


def test_confidence_falls_where_the_map_is_wrong():
    one = body((1.2, 2.8, 4.4), snr=10, field_ppm=0.5, seed=36)
    result = separate(one.series)
    is_right = np.abs(result.fat_fraction[..., 0] - one.fat_fraction)[one.tissue] < 0.1
    confidence = result.confidence[one.tissue, 0]
    assert 0 <= np.nanmin(confidence) <= np.nanmax(confidence) <= 1
    high = confidence > np.nanmedian(confidence)
    assert is_right[high].mean() > is_right[~high].mean()
    assert np.nanmean(confidence) == pytest.approx(is_right.mean(), abs=0.15)


@pytest.mark.parametrize(("fraction", "label"), [(0, Label.WATER), (1, Label.FAT)])
@pytest.mark.parametrize("field", [-90, 0, 110])
@pytest.mark.parametrize("snr", [15, 200])
def test_one_species_alone_is_named(fraction, label, field, snr):
    series, inside = disc(fraction, field=field, snr=snr)
    assert np.mean(separate(series).labels[inside] == label) > 0.99


def test_one_line_alone_at_fats_frequency_is_refused():
    series = csi(radial_shift=0).series
    with pytest.raises(InputError, match="cannot tell whether that is water or fat"):
        separate(replace(series, data=series.data[64:104, 64:104]))


def test_one_line_that_could_be_either_is_refused():
    with pytest.raises(InputError, match="cannot tell whether that is water or fat"):
        separate(disc(1, (1.2, 2.0, 2.8), snr=10)[0])


@pytest.mark.parametrize("level", [0, 1])
def test_noise_alone_is_nothing(level):
    series, _ = disc(0)
    data = (level * noise(np.random.default_rng(6), series.data.shape, 1)).astype(np.complex64)
    result = separate(replace(series, data=data))
    assert not result.labels.any()
    assert np.isnan(result.fat_fraction).all()


def test_a_sign_that_the_data_cannot_show_is_asked_for():
    with pytest.raises(MissingParameterError, match="--phase-sign"):
        separate(disc(0, sign=None)[0])


@pytest.mark.parametrize(("times", "tesla"), [((1.2, 2.8, 4.4), 1.5), (SIX, 0.55)])
def test_a_uniform_emulsion_does_not_pass_for_the_other_sign(times, tesla):
    series, inside = disc(0.3, times, field=5, snr=100, tesla=tesla)
    assert np.median(separate(series).fat_fraction[inside]) == pytest.approx(0.3, abs=0.01)
    with pytest.raises(MissingParameterError):
        separate(replace(series, phase_sign=None))


def test_three_echoes_never_vouch_for_a_lone_emulsion():
    result = separate(disc(0.3, (1.2, 2.8, 4.4), field=5, snr=100)[0])
    assert np.nanmax(result.confidence) < 0.8


def test_fast_decay_does_not_swap():
    one = body((1.1, 2.2, 3.3, 4.4), 3, snr=100, field_ppm=0.5, seed=38)
    decay = np.exp(-250 * one.series.echo_times, dtype=np.float32)[:, None]
    result = separate(replace(one.series, data=one.series.data * decay))
    assert one.score(result) > 97
    added = result.r2star - separate(one.series).r2star
    assert np.median(added[one.tissue]) == pytest.approx(250, abs=5)


@pytest.mark.parametrize("shift", np.linspace(0, 0.07, 8))
def test_a_level_field_between_the_grids_points_does_not_tear(shift):
    phantom = csi(snr=1e6, radial_shift=0, uniform_shift=shift)
    assert np.array_equal(separate(phantom.series).labels, phantom.labels)


def test_fat_of_one_line_is_found_with_no_mixed_voxel():
    phantom = csi(water_fraction=1, radial_shift=-3.54)
    assert scores(separate(phantom.series).labels, phantom.labels)["fat"].dice > 0.995


def test_a_sign_that_the_data_contradict_is_refused_unless_trusted():
    series = replace(body(SIX, seed=37).series, phase_sign=-1)
    with pytest.raises(InputError, match=r"shows that it is \+1"):
        separate(series)
    assert separate(series, trust_sign=True).parameters["phase_sign"].value == -1


@pytest.mark.parametrize(
    ("times", "reason"),
    [
        ((1.2, 3.2), "at least 3 echoes"),
        ((4.6, 9.2, 13.8), "fat aliases on to water"),
        ((2.3, 6.9, 11.5, 16.1), "fat aliases on to water"),
        ((1.2, 1.25, 1.3), "barely parts"),
    ],
)
def test_echoes_that_cannot_separate_are_refused(times, reason):
    with pytest.raises(InputError, match=reason):
        separate(disc(0.3, times)[0])


def test_magnitudes_are_refused():
    series, _ = disc(0.3)
    with pytest.raises(InputError, match="magnitude only"):
        separate(replace(series, data=np.abs(series.data).astype(np.complex64)))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"method": "ideal"}, "Unknown method"),
        ({"blocks": 8}, "Unknown option"),
        ({"block_size": 16}, "does not use block_size"),
        ({"method": "kmeans", "expansion": -1}, "Cannot use expansion"),
    ],
)
def test_bad_options_are_refused(options, reason):
    with pytest.raises(InputError, match=reason):
        separate(disc(0.3)[0], **options)


def test_a_volume_needs_under_four_times_its_size():
    series = body(SIX, shape=(128, 128, 16)).series
    separate(series)  # Compiling has its own memory.
    tracemalloc.start()
    separate(series)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak + series.data.nbytes < 4 * series.data.nbytes


def each_way(name, sign):
    """As stored and conjugated, with the sign stated and not."""
    series = real_scans.dixon(name)
    for data, own in [(series.data, sign), (series.data.conj(), -sign)]:
        for stated in (own, None):
            result = separate(replace(series, data=data, phase_sign=stated))
            assert result.parameters["phase_sign"].value == own
            yield result


@pytest.mark.parametrize(("case", "least"), [(12, 97.0), (17, 98.8)])
def test_the_ismrm_cases(real_data, case, least):
    for result in each_way(f"case{case}", 1):
        assert real_scans.challenge_score(case, result.fat_fraction) >= least


def test_the_bipolar_liver_is_lean(real_data):
    for result in each_way("liver", 1):
        assert np.median(result.fat_fraction[real_scans.LIVER]) == pytest.approx(0.04, abs=0.015)


def test_a_region_reads_as_it_does_in_the_whole_scan(real_data):
    liver = real_scans.dixon("liver")
    whole, part = (
        separate(liver, region=r).fat_fraction for r in (None, VoxelBall((140, 200), 12))
    )
    np.testing.assert_array_equal(part[135:145, 195:205], whole[135:145, 195:205])


def test_a_small_crop_of_three_echoes_is_not_taken_for_bipolar(real_data):
    series = real_scans.dixon("case17")
    result = separate(replace(series, data=series.data[50:75, 50:75]))
    assert result.parameters["readout"].value == "monopolar"


def test_real_fat_is_not_taken_for_one_line(real_data):
    liver, bottles = (real_scans.dixon(name, phase_sign=1) for name in ("liver", "phantom"))
    for series in (
        replace(liver, data=liver.data[..., :6, :], echo_times=liver.echo_times[:6]),
        replace(bottles, data=bottles.data[64:, :64]),
    ):
        assert separate(series).parameters["fat_lines"].value == 6


def test_the_bottles(real_data):
    for result in each_way("phantom", 1):
        fractions = [np.median(result.fat_fraction[box]) for box in real_scans.BOTTLES]
        assert fractions == pytest.approx([0.25, 0, 0], abs=0.025)
    with pytest.raises(InputError, match="the fat's spectrum shows"):
        separate(real_scans.dixon("phantom", phase_sign=-1))


def test_the_thorax_has_lean_organs_inside_its_fat(real_data):
    heart, muscle, liver, skin = (
        np.s_[130:180, 100:170],
        np.s_[48:62, 40:75],
        np.s_[105:125, 25:60],
        np.s_[218:221, 105:120],
    )
    for result in each_way("thorax", -1):
        for organ in (heart, muscle, liver):
            assert np.mean(result.fat_fraction[organ] < 0.4) > 0.99
        assert np.median(result.fat_fraction[skin]) > 0.6
        # The field truly jumps at the diaphragm. What swaps there must not be trusted.
        dome = np.s_[66:90, 18:64]
        assert (result.confidence[dome][result.fat_fraction[dome] > 0.6] < 0.8).all()
