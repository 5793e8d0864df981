"""Thermometry with several echoes: fat as the reference, and each species' own change."""

from dataclasses import replace

import numpy as np
import pytest

import inbore
from inbore.errors import InputError, PhaseSignError, RegionError
from inbore.thermometry import estimate

from emulsions import SIX_LINES, phantom
from scenes import ECHO_TIME, Gel, rms, series_of

DIXON = {"times": 0.0013 + 0.0015 * np.arange(6), "tesla": 3, "lines": SIX_LINES, "snr": 40}


@pytest.mark.parametrize("method", ["auto", "fat-referenced"])
@pytest.mark.parametrize("protocol", [{}, DIXON, DIXON | {"sign": 1}])
def test_even_warming_is_told_from_drift(method, protocol):
    scene = phantom(201, **protocol)
    result = estimate(scene.series, method)
    for errors in scene.errors(result):
        assert abs(errors.mean()) <= 0.3
    assert result.frames[-1].status == "fat-referenced"
    assert np.isnan(result.temperature_change[scene.fraction == 1]).mean() > 0.99


def test_fat_in_one_place_gives_auto_the_level_and_the_water_the_tilt():
    scene = phantom(202, discs=((-44, -44, 14),), snr=40)
    assert rms(scene.errors(estimate(scene.series))[0]) < 0.5


def test_fat_too_local_to_carry_a_plane_is_refused():
    with pytest.raises(RegionError, match="too far from the water"):
        estimate(phantom(203, discs=((-44, -44, 9),), snr=15).series, "fat-referenced")


def test_a_local_field_in_mixed_tissue_is_not_heat():
    def bump(x, y, course):
        return {"field": 0.06 * course * np.exp(-((x - 35) ** 2 + (y - 35) ** 2) / (2 * 8**2))}

    scene = phantom(204, spots=0, snr=60, also=bump)
    error = estimate(scene.series, "fat-referenced").temperature_change[:, :, 0, -1] - scene.heat
    assert abs(error[59:63, 59:63].mean()) < 1


def test_the_receivers_phase_is_not_heat():
    scene = phantom(205, also=lambda x, y, course: {"receiver": 9 * course})
    assert abs(scene.errors(estimate(scene.series))[0].mean()) <= 0.3


def test_each_species_change_of_decay_and_amplitude():
    def damage(x, y, course):
        return {"water_rate": 12 * course * (x > 0), "fat_gain": 1 - 0.2 * course * (y < 0)}

    scene = phantom(206, spots=0, warming=0, snr=60, also=damage)
    maps = {name: each[:, :, 0, -1] for name, each in estimate(scene.series).species.items()}
    x, y = np.indices(scene.fraction.shape) - 47.5
    water, fat = scene.fraction == 0, scene.fraction == 1
    for name, where, expected, error in (
        ("water_r2star_change", water & (x > 0), 12, 0.3),
        ("water_r2star_change", water & (x < 0), 0, 0.3),
        ("water_amplitude_change", water, 0, 0.01),
        ("fat_amplitude_change", fat & (y < 0), -0.2, 0.02),
        ("fat_r2star_change", fat, 0, 1),
    ):
        assert np.nanmedian(maps[name][where]) == pytest.approx(expected, abs=error), name
    assert np.isnan(maps["fat_amplitude_change"][water]).mean() > 0.99


@pytest.mark.parametrize("celsius", [20, 37])
def test_absolute_temperature_in_mixed_voxels(celsius):
    scene = phantom(207, snr=60, spots=0, celsius=celsius)
    absolute = estimate(scene.series).species["absolute_temperature"][:, :, 0]
    mixed = absolute[scene.fraction == 0.22]
    assert np.nanmedian(mixed[:, [0, -1]], axis=0) == pytest.approx([celsius, celsius + 5], abs=0.5)
    assert np.isnan(absolute[scene.fraction == 0]).all()


def test_the_prostate_in_fat():
    scan = inbore.simulate.prostate(size=96, frames=16, frame_interval=10, warming=2, seed=208)
    heat = estimate(scan.series, baseline_frames=scan.baseline_frames)
    error = (heat.temperature_change - scan.temperature_change)[..., -1]
    for low, high in ((0, 0.05), (0.15, 0.6)):
        own = error[(scan.fat_fraction >= low) & (scan.fat_fraction < high)]
        assert abs(np.nanmean(own)) <= 0.3
        assert np.isnan(own).mean() < 0.1


def test_echoes_are_combined_for_the_least_noise():
    gel, shares = Gel(209), np.array([0.25, 0.5, 0.75, 1])
    heat, decay = gel.spot(15), np.exp(-0.5 * shares)
    images = [
        [gel.image(share * rise, magnitude=size) for share, size in zip(shares, decay, strict=True)]
        for rise in (0, heat)
    ]
    series = series_of(images, "time echo x y", echo_times=ECHO_TIME * shares)
    together, alone = (
        rms((estimate(series, **echo).temperature_change[:, :, 0, 1] - heat)[gel.mask])
        for echo in ({}, {"echo": 3})
    )
    best = decay[-1] / np.linalg.norm(shares * decay)
    assert together / alone == pytest.approx(best, rel=0.05)


def test_fat_corrects_or_refuses_a_wrong_sign():
    scene = phantom(210, **DIXON, sign=1)
    known = {"echo_times": DIXON["times"], "phase_sign": -1}
    with pytest.raises(PhaseSignError):
        estimate(series_of(scene.series.data, "x y z time echo coil", **known))


def test_one_echo_cannot_be_fat_referenced():
    with pytest.raises(InputError, match="3 or more echoes"):
        estimate(inbore.simulate.hifu(size=32, frames=2).series, "fat-referenced")


def test_one_empty_voxel_in_one_echo_harms_no_later_frame():
    scene = phantom(211, snr=60, frames=6)
    images = scene.series.data.copy()
    images[64, 64, 0, 3, 0] = 0
    result = estimate(replace(scene.series, data=images))
    assert abs(scene.errors(result)[0].mean()) <= 0.3
