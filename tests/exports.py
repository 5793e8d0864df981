"""Scans as scanners export them, and ways to disturb those exports."""

import subprocess
import sys
import warnings
from pathlib import Path

import nibabel
import numpy as np
import pydicom
from scipy.spatial.transform import Rotation

from inbore import Series
from inbore.io import write_dicom

from scenes import noise


def oblique(angles=(20, -35, 50), sizes=(1.5, 2.0, 4.0), corner=(-31.7, 12.3, 40.9)):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", angles, degrees=True).as_matrix() * sizes
    affine[:3, 3] = corner
    return affine


def scan(shape=(10, 8, 3, 4, 2, 1), affine=None, seed=0, **known):
    """Every image is its own noise, so that any mix-up shows."""
    rng = np.random.default_rng(seed)
    data = np.exp(1j * np.angle(noise(rng, shape, 1))) * rng.uniform(2000, 4000, shape)
    data.flat[0] *= 4000 / abs(data.flat[0])
    defaults = {
        "echo_times": 0.004 + 0.0025 * np.arange(shape[4]),
        "field_strength": 1.5,
        "phase_sign": 1,
        "frame_times": 1.5 * np.arange(shape[3]),
        "affine": oblique() if affine is None else affine,
    }
    return Series.from_array(data, "x y z time echo coil", **(defaults | known))


def export(folder, vendor="siemens", shape=(10, 8, 3, 4, 2, 1), **options):
    series = scan(shape, **options)
    return series, write_dicom(series, folder, vendor)


def edit(paths, change=None, **values):
    """A value of None deletes the tag."""
    for path in [paths] if isinstance(paths, Path) else paths:
        dataset = pydicom.dcmread(path)
        with warnings.catch_warnings(action="ignore"):
            for keyword, value in values.items():
                if value is not None:
                    setattr(dataset, keyword, value)
                elif keyword in dataset:
                    delattr(dataset, keyword)
            if change:
                change(dataset)
            dataset.save_as(path)


def where(paths, **values):
    datasets = {path: pydicom.dcmread(path) for path in paths}
    return [p for p, found in datasets.items() if all(found.get(k) == v for k, v in values.items())]


def scatter(paths, folder, seed=0):
    """Into nested folders, under names that say nothing."""
    rng = np.random.default_rng(seed)
    for path, number in zip(paths, rng.permutation(len(paths)), strict=True):
        nest = folder.joinpath(*[f"d{rng.integers(2)}" for _ in range(rng.integers(3))])
        nest.mkdir(parents=True, exist_ok=True)
        path.rename(nest / f"{number}{rng.choice(['', '.dcm', '.IMA', '.1'])}")


def turned_like(image, series):
    """The image's values and affine, with its axes in the series' order and sense."""
    orientations = nibabel.orientations
    # In the series' own voxels, since near 45° the nearest anatomical axes are a toss-up.
    turn = orientations.io_orientation(np.linalg.inv(series.affine) @ image.affine)
    values = orientations.apply_orientation(np.asanyarray(image.dataobj), turn)
    return values, image.affine @ orientations.inv_ornt_aff(turn, image.shape[:3])


def as_image(series):
    return nibabel.Nifti1Image(series.data, series.affine)


def greatest_shift(affine, other, shape):
    """Of the grid's corners, mm."""
    corners = np.indices((2, 2, 2)).reshape(3, -1).T * (np.array(shape[:3]) - 1)
    return np.linalg.norm(nibabel.affines.apply_affine(affine - other, corners), axis=1).max()


def assert_same(found, series, frames=slice(None)):
    """The same signal at the same places, to the precision of 12 bits."""
    data, affine = turned_like(as_image(found), series)
    assert greatest_shift(affine, series.affine, series.grid_shape) < 1e-4
    expected = series.data[:, :, :, frames]
    assert data.shape == expected.shape
    expected = expected if found.phase_sign == series.phase_sign else expected.conj()
    np.testing.assert_allclose(data, expected, rtol=1.2e-3)


def dcm2niix(source, folder):
    folder.mkdir(exist_ok=True)
    program = Path(sys.executable).with_name("dcm2niix")
    command = [program, "-z", "n", "-f", "%s_%d", "-o", folder, source]
    subprocess.run(command, capture_output=True, check=False)
    return sorted(folder.glob("*.nii"))
