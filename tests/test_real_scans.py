"""Real scans, with no options."""

import json

import nibabel
import numpy as np
import pytest

import inbore
from inbore import VoxelBall
from inbore.errors import BackgroundModelError
from inbore.thermometry import estimate

from real_scans import COOLING_TUBE, gaussian, head, injection_sites, liver, tube_means, with_heat
from scenes import last_map, rms

pytestmark = pytest.mark.usefixtures("real_data")


def test_the_cooling_tube_from_its_files_to_its_maps(run, tmp_path):
    assert run("thermometry", COOLING_TUBE, "-o", tmp_path)[0] == 0
    temperature = nibabel.load(tmp_path / "temperature_change.nii.gz").get_fdata()
    assert tube_means(temperature, (128, 85)) == pytest.approx([-8.3, -13.7], abs=0.8)
    for far_gel in (128, 170), (80, 170), (175, 170), (80, 120), (175, 120):
        assert tube_means(temperature, far_gel) == pytest.approx([0, 0], abs=0.7)
    assert np.isnan(temperature[:30]).all()
    parameters = json.loads((tmp_path / "summary.json").read_text("utf-8"))["parameters"]
    assert parameters["phase_scale"]["value"] == pytest.approx(1e-3)
    assert "Philips" in parameters["phase_sign"]["origin"]


def test_plain_subtraction_leaves_the_tubes_drift_in():
    temperature = estimate(inbore.read(COOLING_TUBE), "baseline").temperature_change
    assert tube_means(temperature, (128, 85)) == pytest.approx([-5.8, -10.3], abs=0.15)


@pytest.mark.parametrize("width", [6, 9, 14])
@pytest.mark.parametrize("centre", [(128, 128), (105, 92), (142, 163), (182, 108), (72, 146)])
def test_heat_injected_into_the_head(centre, width):
    heat = gaussian((256, 256), centre, width)
    error = (last_map(estimate(head(heat))) - heat)[heat > 7.5]
    assert np.isnan(error).mean() < 0.05
    assert abs(np.nanmean(error)) < 0.5


def test_the_unheated_head_is_mapped_and_reads_unheated():
    temperature = last_map(estimate(head()))
    assert np.isfinite(temperature).sum() > 30_000
    assert np.count_nonzero(np.abs(temperature) > 5) < 0.002 * np.isfinite(temperature).sum()


@pytest.mark.parametrize("echo", range(12))
def test_a_whole_abdomen_is_refused_and_a_region_of_liver_mapped(echo):
    with pytest.raises(BackgroundModelError, match="--region"):
        estimate(liver(echo))
    temperature = last_map(estimate(liver(echo), region=VoxelBall((105, 90), 15)))
    measured = temperature[np.isfinite(temperature)]
    # At the first echo's 1.1 ms a degree is 0.008 rad, and more of the region is blanked.
    assert len(measured) > (0.5 if echo == 0 else 0.9) * np.pi * 15**2
    assert rms(measured) < 1.5


def test_an_unheated_brain_above_its_sinuses_reads_unheated(real_data):
    temperature = estimate(
        inbore.read(real_data / "formats" / "philips_dcm2niix")
    ).temperature_change
    measured = temperature[np.isfinite(temperature)]
    assert len(measured) > 20_000
    assert np.mean(np.abs(measured) > 5) < 0.02


def test_dcm2niix_names_echoes_and_scale(real_data):
    series = inbore.read(real_data / "formats" / "philips_dcm2niix")
    assert series.data.shape == (80, 80, 53, 1, 2, 1)
    assert series.echo_times[0] == 0.0023
    assert series.field_strength == pytest.approx(3.0004, abs=1e-4)
    assert series.frame_times is None
    assert series.has_phase


@pytest.mark.parametrize("voxels", [0, 2.3])
@pytest.mark.parametrize("name", ["liver", "head", "16 echoes"])
def test_heat_injected_into_a_real_series_and_only_that_makes_a_lesion(name, voxels):
    series, centre = injection_sites()[name]
    heat = gaussian(series.grid_shape, centre, 5, 20)
    result = estimate(with_heat(series, heat, frames=6, voxels=voxels))
    assert rms((last_map(result) - heat)[heat > 10]) <= 1
    assert result.lesion[centre]
    assert not result.lesion[heat < 10].any()
