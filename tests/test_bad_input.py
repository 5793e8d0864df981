"""Each mistake gets an error that names its cause and its remedy."""

import numpy as np
import pytest

import inbore
from inbore import Series, VoxelBall, WorldBall
from inbore.errors import InputError, MissingParameterError, RegionError
from inbore.thermometry import Thermometer, estimate

from scenes import Gel, last_map, noise, rms, series_of, timed

METHODS = ["auto", "baseline", "masked-l2", "reweighted-l1", "finite-difference"]
GEL = Gel(50, size=48)
IMAGE = GEL.image(GEL.spot())


def options_for(method):
    return {"method": method} | ({"hot_spot": GEL.spot() > 0.05} if method == "masked-l2" else {})


@pytest.mark.parametrize(
    ("lacking", "message"),
    [
        ("echo_times", "echo time.*--te-ms"),
        ("field_strength", "field strength.*--field-strength"),
        ("phase_sign", "phase sign.*--phase-sign"),
    ],
)
def test_nothing_that_scales_the_answer_is_guessed(lacking, message):
    with pytest.raises(MissingParameterError, match=message):
        estimate(series_of(IMAGE, **{lacking: None}))


def test_a_magnitude_stored_as_complex_has_no_phase():
    with pytest.raises(MissingParameterError, match="magnitude only"):
        estimate(series_of(np.abs(IMAGE) + 0j))


def test_all_that_is_lacking_is_named_at_once():
    with pytest.raises(MissingParameterError, match=r"(?s)magnitude only.*echo time.*field.*sign"):
        estimate(Series.from_array(np.abs(IMAGE), "x y"))


@pytest.mark.parametrize("option", ["region", "hot_spot", "fat_mask"])
@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (np.zeros((48, 48)), "is empty.*Check"),
        (VoxelBall((500, 500), 3), "is empty"),
        (np.ones((47, 48)), r"shape \(47, 48\).*\(48, 48, 1\)"),
        ("mask.nii", "read_mask"),
        (((24, 24), 10), "VoxelBall"),
        (WorldBall((0, 0, 0), 20), "no orientation.*voxels"),
    ],
)
def test_bad_masks(option, mask, message):
    with pytest.raises(RegionError, match=message):
        estimate(series_of(IMAGE), **{option: mask})


@pytest.mark.parametrize("method", [method for method in METHODS if method != "baseline"])
def test_a_region_too_small_for_the_order(method):
    with pytest.raises(RegionError, match=r"too small for order 6.*--order \d"):
        estimate(series_of(IMAGE), order=6, region=VoxelBall((12, 24), 4), **options_for(method))


@pytest.mark.parametrize("method", ["auto", "reweighted-l1"])
@pytest.mark.parametrize(
    ("image", "options"),
    [
        (0 * IMAGE, {}),
        (np.nan * IMAGE, {}),
        (noise(np.random.default_rng(0), (128, 128), 1), {}),
        (IMAGE, {"region": VoxelBall((0, 0), 5)}),
        (IMAGE, {"hot_spot": GEL.mask}),
        (IMAGE, {"fat_mask": GEL.mask}),
        (IMAGE[20:22, 20:21], {}),
    ],
    ids=["zeros", "NaN", "noise", "region in air", "all masked", "all fat", "two voxels"],
)
def test_nothing_to_fit(method, image, options):
    with pytest.raises(RegionError):
        estimate(series_of(image), method, **options)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("coils", [1, 2])
def test_nan_and_infinite_voxels_are_left_out(method, coils):
    gel = Gel(51, size=48)
    frames = [np.stack([gel.image(on * gel.spot(), snr=400)] * coils, axis=-1) for on in (0, 1)]
    dead = gel.rng.random(gel.mask.shape) < 0.04
    frames[1][dead] = gel.rng.choice([np.nan, np.inf, complex(1, -np.inf)], (dead.sum(), 1))
    frames[0][30, 30] = np.nan
    dead[30, 30] = method in ("auto", "baseline")
    result = last_map(estimate(timed(*frames), order=4, **options_for(method)))
    assert np.isnan(result[dead]).all()
    assert rms((result - gel.spot())[gel.mask & ~dead]) < 0.1


@pytest.mark.parametrize("method", METHODS)
def test_a_dead_coil_is_ignored(method):
    gel = Gel(52, size=48)
    frames = [gel.through_coils(on * gel.spot(), snr=400) * [1, 0, np.nan, 1] for on in (0, 1)]
    result = last_map(estimate(timed(*frames), order=4, **options_for(method)))
    assert rms((result - gel.spot())[gel.mask]) < 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "l1"}, "Unknown method.*reweighted-l1"),
        ({"method": "masked-l2"}, "--hot-spot"),
        ({"method": "baseline"}, "none follows a baseline"),
        ({"baseline_frames": 3}, "none follows a baseline"),
        ({"order": -1}, "order=-1.*0 to 12"),
        ({"order": 2.5}, "whole number"),
        ({"reweights": 3}, "auto method does not use reweights"),
        ({"reweight": 3}, "Unknown option.*reweights"),
        ({"method": "reweighted-l1", "epsilon": 0}, "epsilon=0"),
        ({"method": "reweighted-l1", "change_penalty": 1}, "--carry-over"),
        ({"alpha": -1e-8}, "alpha"),
        ({"alpha": float("nan")}, "alpha"),
        ({"echo": 1}, "no echo 1"),
        ({"frame_width": 5}, "hot-spot mask"),
        ({"basis": [np.ones((3, 3))]}, "basis function has shape"),
        ({"basis": [np.full((48, 48), np.nan)]}, "NaN"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        estimate(series_of(IMAGE), **options)


@pytest.mark.parametrize(
    ("axes", "known", "message"),
    [
        ("x y z", {}, "names 3 axes"),
        ("x x", {}, "once each"),
        ("x t", {}, "time"),
        ("x y", {"echo_times": [20]}, "seconds"),
        ("x y", {"echo_times": [0.01, 0.02]}, "2 given, 1 needed"),
        ("x y", {"field_strength": 3000}, "tesla"),
        ("x y", {"phase_sign": 0}, r"\+1 or -1"),
        ("x y", {"frame_times": [0, 1]}, "one for each frame"),
        ("x y", {"affine": np.zeros((4, 4))}, "singular"),
    ],
)
def test_bad_series(axes, known, message):
    with pytest.raises(InputError, match=message):
        series_of(IMAGE, axes, **known)


def test_an_array_is_not_a_series():
    with pytest.raises(InputError, match="from_array"):
        estimate(IMAGE)


def test_the_thermometer_refuses_a_frame_of_another_scan_and_carries_on():
    thermometer = Thermometer()
    with pytest.raises(inbore.InboreError, match="update first"):
        thermometer.result()
    thermometer.update(series_of(IMAGE, frame_times=[5]))
    for frame, message in [
        (series_of(IMAGE[:40]), "shape"),
        (series_of(IMAGE, echo_times=[0.01]), "echo_times"),
        (series_of(IMAGE, affine=np.eye(4)), "affine"),
        (series_of(IMAGE, frame_times=[5]), "not after"),
        (timed(IMAGE, IMAGE), "one frame"),
    ]:
        with pytest.raises(InputError, match=message):
            thermometer.update(frame)
    assert thermometer.update(series_of(IMAGE, frame_times=[6])).status == "subtracted"
    assert thermometer.result().frame_times.tolist() == [5, 6]
