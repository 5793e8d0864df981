"""Implants' and cavities' fields, and the multispectral signal model."""

import magpylib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import inbore
from inbore.marker import PAPER_PROTOCOL, Implant, Protocol
from inbore.marker.acquisition import Acquisition
from inbore.marker.air import Void, carved
from inbore.marker.bins import acquisition_of, magnitudes_of
from inbore.marker.calibration import calibrate
from inbore.marker.imprint import Imprint, gel
from inbore.marker.likelihood import Likelihood
from inbore.marker.patch import Patch, Sought
from inbore.marker.scene import Scene
from inbore.marker.spins import Grid, image
from inbore.marker.texture import Texture, correlations
from inbore.marker.tissue import Tissue
from inbore.marker.voids import Darkness
from inbore.marker.whitening import Whitening
from inbore.simulate.breast import Pocket, induced_field

from markers import SHARED, shared_truth, spin_sum

VOXEL = np.array([2.0, 0.82, 0.82])


def sagittal(shape, **keys):
    affine = np.eye(4)
    affine[:3, :3] = np.eye(3)[:, [0, 2, 1]] * VOXEL
    return Acquisition.of(Protocol.of({**PAPER_PROTOCOL, **keys}), affine, shape)


def scattered(nearest, farthest, count=1500):
    points = np.random.default_rng(0).standard_normal((count, 3))
    distances = np.geomspace(nearest, farthest, count)
    return points / np.linalg.norm(points, axis=1, keepdims=True) * distances[:, None], distances


@pytest.mark.parametrize("diameter", [0.5, 3.0])
def test_a_sphere_has_a_dipoles_field(diameter):
    points, distances = scattered(0.55 * diameter, 60 * diameter)
    scale = 180 / 3 * (diameter / 2 / distances) ** 3
    exact = scale * (3 * (points[:, 2] / distances) ** 2 - 1)
    found = Implant("sphere", diameter=diameter).field(points)
    assert np.max(np.abs(found - exact) / scale) < 0.02


@pytest.mark.parametrize(
    ("length", "diameter", "tilt"),
    [(3, 1.2, 0), (3, 1.5, 50), (3, 1, 90), (4.5, 0.8, 30), (1, 2, 70)],
)
def test_a_rod_has_the_field_of_magpylibs_cylinder(length, diameter, tilt):
    turn = Rotation.from_euler("yz", [tilt, 25], degrees=True)
    points, _ = scattered(0.5, 40)
    own = turn.inv().apply(points)
    clear = (np.hypot(*own.T[:2]) > diameter / 2 + 0.1) | (np.abs(own[:, 2]) > length / 2 + 0.1)
    magnet = magpylib.magnet.Cylinder(
        dimension=(diameter, length), polarization=turn.inv().apply([0, 0, 180]), orientation=turn
    )
    exact = magnet.getB(points[clear])
    found = Implant("rod", length, diameter).field(points[clear], turn.apply([0, 0, 1]))
    assert np.max(np.abs(found - exact[:, 2]) / np.linalg.norm(exact, axis=1)) < 0.02


def test_an_hourglass_has_the_field_of_a_stack_of_discs():
    hourglass = Implant("hourglass", 3.0, 1.4)
    heights = (np.arange(40) + 0.5) * 3 / 40 - 1.5
    discs = [
        magpylib.magnet.Cylinder(
            dimension=(0.7 + abs(h) / 1.5 * 0.7, 3 / 40),
            polarization=(180, 0, 0),
            position=(0, 0, h),
        )
        for h in heights
    ]
    points, _ = scattered(1.9, 20, 200)
    exact = magpylib.getB(discs, points, sumup=True)
    found = hourglass.field(points[:, ::-1], (1, 0, 0))
    assert np.max(np.abs(found - exact[:, 0]) / np.linalg.norm(exact, axis=1)) < 0.02
    assert hourglass.volume == pytest.approx(np.pi * 0.7**2 * 3 * 7 / 12, rel=1e-3)
    assert np.isnan(hourglass.field([0, 0, 1.2]))
    assert np.isfinite(hourglass.field([0.5, 0, 0]))


@given(st.floats(1, 5), st.floats(1, 2), st.floats(-300, 3000), st.floats(0, np.pi))
def test_far_away_only_the_moment_counts(length, diameter, susceptibility, tilt):
    rod = Implant("rod", round(length), round(diameter), 100)
    moment = susceptibility * rod.volume
    found = susceptibility / 100 * rod.field([0, 0, 80], (np.sin(tilt), 0, np.cos(tilt)))
    assert found == pytest.approx(moment / (2 * np.pi * 80**3), rel=0.01, abs=1e-9)


def test_a_cavitys_closed_form_agrees_with_the_dipole_kernel():
    acquisition = sagittal((20, 48, 48))
    grid = Grid.over(acquisition.whole, VOXEL, (4, 2, 2), (0, 0, 0))
    centre, radii = np.full(3, 19.3), np.array([2.6, 3.5, 5.0])
    turn = Rotation.from_euler("xy", [30, 50], degrees=True).as_matrix()
    void = Void.cavity(centre, radii, turn)
    density, hertz = carved(gel(grid, centre), [void], acquisition, grid, np.zeros(3))
    susceptibility = np.zeros(grid.shape, np.float32)
    cells, share = Pocket(centre, radii, turn, np.zeros((0, 4))).share(grid)
    susceptibility[cells] = 9 * share
    by_fft = induced_field(susceptibility, grid, acquisition.b0) * acquisition.hertz_per_ppm
    outside = void.outside(grid.cells[:3].T)[0].reshape(grid.shape) > 0.8
    assert np.sum(1 - density) * VOXEL.prod() / 16 == pytest.approx(
        4 / 3 * np.pi * radii.prod(), rel=0.01
    )
    assert np.abs(hertz - by_fft)[outside].max() < 0.1 * np.abs(by_fft[outside]).max()


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"RFProfile": "spin-echo", "SlabDirection": [-1, 0, 0]},
        {"Demodulation": "bin", "ReadoutDirection": [0, -1, 0]},
        {"SpectralBinOffsets": [-2000, -1000, 0, 1000, 2000, 3000], "PixelBandwidth": 700},
    ],
)
def test_the_image_is_the_sum_of_its_spins(keys):
    acquisition, random = sagittal((5, 12, 14), **keys), np.random.default_rng(1)
    grid = Grid.between([np.sort(random.uniform(3, 6.5, 9)) for _ in range(3)])
    density = random.random(grid.shape, np.float32)
    hertz = random.normal(0, 600, grid.shape).astype(np.float32)
    volumes = density.ravel() * grid.cells[3:].prod(axis=0)
    exact = spin_sum(
        {**PAPER_PROTOCOL, **keys}, VOXEL, (5, 12, 14), grid.cells[:3].T, hertz.ravel(), volumes
    )
    found = image(acquisition, acquisition.whole, grid, (density, hertz))
    assert np.linalg.norm(found - exact) < 0.015 * np.linalg.norm(exact)


def test_the_model_matches_the_independent_marker_in_gel(real_data):
    truth, series = shared_truth()["scene33"], inbore.read(SHARED / "scene33.nii.gz")
    acquisition, _ = acquisition_of(series, None)
    images, scale, _ = magnitudes_of(series, acquisition)
    position = acquisition.from_ras(truth["centre_ras_mm"])
    box = acquisition.box(position - 4, position + 4)
    imprint = Imprint.graded(Implant("rod", 3, truth["diameter_mm"]), acquisition, 8, 0.6)
    change = imprint(box, position, np.array(truth["axis_ras"]) @ acquisition.axes)
    plain = acquisition.slice_weights(0, box[0])[..., None, None]
    measured = images[:, *box] * scale / (truth["snr"] * truth["noise_sd"])
    misfit = measured - np.abs(plain + change)
    assert np.linalg.norm(misfit) < 0.06 * np.linalg.norm(measured - plain)
    assert np.abs(misfit).max() < 0.04


def test_whitening_whitens_the_texture_that_it_is_told_of():
    shape, random = (3, 9, 9), np.random.default_rng(2)
    texture = Texture(
        np.array([0.05, 0.1, 0.12, 0.05]) ** 2, -300.0, np.array([20, 30, 30, 40]) ** 2
    )
    voxels = np.indices(shape).reshape(3, -1).T
    between = correlations(voxels[:, None] - voxels, VOXEL)
    brightness, hertz = (
        random.multivariate_normal(
            np.zeros(len(voxels)), between @ variances, 300, method="eigh"
        ).reshape(-1, 1, *shape)
        for variances in (texture.brightness, texture.frequency)
    )
    signal, by_hertz = (
        np.tile(np.reshape(v, (3, 1, 1, 1)), shape) for v in ([1, 0.8, 0.3], [0, 6e-4, 8e-4])
    )
    signal[:, 1, 3:6, 3:6] = by_hertz[:, 1, 3:6, 3:6] = 0
    residuals = signal * brightness + by_hertz * (hertz + texture.coupling * brightness)
    residuals += random.normal(0, 0.05, residuals.shape)
    white = Whitening.of(np.full_like(signal, 0.05), signal, by_hertz, 0 * signal, texture, VOXEL)(
        residuals
    )
    assert white.std(axis=(0, 2)) == pytest.approx([1, 1, 1], abs=0.03)
    assert abs(np.mean(white[..., 1:] * white[..., :-1])) < 0.02


def test_the_model_matches_the_independent_cavity_in_gel(real_data, monkeypatch):
    """Its shape is not given, so an ellipsoid is fitted, with air's susceptibility and without."""
    series = inbore.read(SHARED / "scene34.nii.gz")
    acquisition, _ = acquisition_of(series, None)
    images, _, missing = magnitudes_of(series, acquisition)
    tissue = Tissue.of(calibrate(images, acquisition, []), missing)
    ((guess, _),) = Darkness.of(tissue).voids(~missing)
    box = acquisition.box(guess.centre - 6, guess.centre + 6)

    def misfit():
        patch = Patch(tissue, box, Sought.of(Implant(), acquisition), missing)
        fit = Likelihood.about(patch, Scene((guess,)), [0.15]).fitted(Scene((guess,)))
        measured, plain = images[:, *box], patch.plain * patch.level
        return np.linalg.norm(measured - np.abs(fit.signal)) / np.linalg.norm(measured - plain), fit

    relative, with_field = misfit()
    monkeypatch.setattr("inbore.marker.air.SUSCEPTIBILITY", 0.0)
    assert relative < 0.2
    assert misfit()[1].cost > with_field.cost + 100
