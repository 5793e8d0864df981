"""Every real export opens as its description says, and agrees with dcm2niix."""

import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose

import inbore

from exports import as_image, dcm2niix, greatest_shift, turned_like

# The shape, and what it has in place of raw phase.
FORMATS = {
    "philips_classic": ((80, 80, 53, 1, 2, 1), None),
    "philips_enhanced": ((80, 80, 53, 1, 2, 1), None),
    "philips_dcm2niix": ((80, 80, 53, 1, 2, 1), None),
    "siemens_multiecho_unsorted": ((128, 76, 10, 1, 6, 1), None),
    "siemens_xa_fieldmap": ((64, 64, 33, 1, 2, 1), "difference"),
    "siemens_xa_split_fieldmap": ((64, 64, 33, 1, 2, 1), "difference"),
    "siemens_xa_interrupted": ((64, 64, 34, 1, 1, 1), "magnitude only"),
    "ge_fieldmap_hz": ((128, 128, 16, 1, 1, 1), "Hz"),
    "philips_parrec_velocity": ((80, 80, 10, 1, 1, 1), "velocity"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_export_opens(real_data, name):
    series, (shape, derived) = inbore.read(real_data / "formats" / name), FORMATS[name]
    assert series.data.shape == shape
    assert series.has_phase == (derived is None)
    assert not any("flat" in note for note in series.notes)
    if derived:
        assert derived in series.why_no_phase
        assert (series.data == np.abs(series.data)).all()


@pytest.mark.parametrize("name", sorted(set(FORMATS) - {"philips_dcm2niix"}))
def test_geometry_magnitude_and_phase_agree_with_dcm2niix(real_data, tmp_path, name):
    folder = real_data / "formats" / name
    ours = inbore.read(folder)
    dcm2niix(next(folder.glob("*.PAR"), folder), tmp_path)
    for partial in tmp_path.glob("1006_*"):
        partial.unlink()
    theirs = inbore.read(tmp_path)
    values, affine = turned_like(as_image(theirs), ours)
    assert greatest_shift(affine, ours.affine, ours.grid_shape) < 0.01
    assert theirs.has_phase == ours.has_phase
    assert_allclose(values * np.abs(ours.data).max() / np.abs(values).max(), ours.data, rtol=1e-3)
    assert_allclose(theirs.echo_times, ours.echo_times)


@pytest.mark.parametrize("form", ["enhanced", "dcm2niix"])
def test_the_three_philips_forms_agree(real_data, form):
    classic = inbore.read(real_data / "formats" / "philips_classic")
    other = inbore.read(real_data / "formats" / f"philips_{form}")
    values, affine = turned_like(as_image(other), classic)
    assert greatest_shift(affine, classic.affine, classic.grid_shape) < 0.01
    ratio = values[classic.data != 0] / classic.data[classic.data != 0]
    assert np.abs(np.angle(ratio)).max() < 0.005
    assert_allclose(np.abs(ratio), np.abs(ratio[0]), rtol=1e-4)


def test_siemens_phase_advances_evenly_with_echo_time(real_data):
    """A wrong scale or order of echoes would break this."""
    series = inbore.read(real_data / "formats" / "siemens_multiecho_unsorted")
    assert_allclose(series.echo_times, np.linspace(0.0025, 0.0175, 6))
    echoes = series.data[:, :, :, 0, :, 0].astype(complex)
    curvature = echoes[..., 4] * echoes[..., 2].conj() ** 2 * echoes[..., 0]
    assert curvature.real.sum() > 0.9 * np.abs(curvature).sum()


def test_the_incomplete_volume_is_named(real_data):
    (note,) = inbore.read(real_data / "formats" / "siemens_xa_interrupted").notes
    assert "26 of its 34" in note
    assert "MRe.2" in note


def test_all_the_exports_together_are_told_apart(real_data):
    shapes = [found.series.data.shape for found in inbore.io.survey(real_data / "formats")]
    assert sorted(shapes) == sorted(shape for shape, _ in FORMATS.values())


@pytest.mark.parametrize(
    ("name", "shape", "sign"),
    [
        ("ismrm2012_case12", (157, 256, 3, 1, 4, 1), 1),
        ("ismrm2012_case17", (101, 101, 4, 1, 3, 1), 1),
        ("thorax_uneven_echoes", (256, 256, 1, 1, 6, 1), -1),
        ("liver_12echo_bipolar", (232, 256, 1, 1, 12, 1), None),
        ("phantom_16echo_bipolar", (128, 128, 1, 1, 16, 1), None),
    ],
)
def test_the_matlab_files_open(real_data, name, shape, sign):
    series = inbore.read(real_data / "fatwater" / f"{name}.mat")
    assert (series.data.shape, series.phase_sign, series.has_phase) == (shape, sign, True)
    assert 1.4 < series.field_strength < 3.1
    assert 0.001 < series.echo_times[0] < 0.003


def test_the_head_and_the_marker_scenes_open(real_data):
    head = inbore.read(real_data / "thermometry" / "head_8coil.mat", axes="x y coil")
    assert (head.data.shape, head.has_phase) == ((256, 256, 1, 1, 1, 8), True)
    scenes = list(inbore.io.survey(real_data / "marker"))
    assert len(scenes) == 36
    for scene in scenes:
        bins = len(scene.series.protocol["SpectralBinOffsets"])
        assert scene.series.data.shape[3:] == (1, bins, 1)
        assert (
            scene.series.grid_shape
            == nibabel.load(real_data / "marker" / f"{scene.name}.nii.gz").shape[:3]
        )
