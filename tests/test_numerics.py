"""The kernels, against dense linear algebra, SciPy and scikit-image."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import ndimage
from skimage.restoration import unwrap_phase

from inbore.numerics.blobs import grown_blobs
from inbore.numerics.cells import cell_steps, cell_sums, smooth
from inbore.numerics.hills import find_hills
from inbore.numerics.noise import find_signal
from inbore.numerics.phase import angle, demodulate, wrap
from inbore.numerics.polynomial import PolynomialBasis
from inbore.numerics.regression import Design, Observations, least_squares, solve
from inbore.numerics.unwrap import unwrap

from scenes import Gel, noise

seeds = st.integers(0, 2**32 - 1)
shapes = st.tuples(st.integers(1, 5), st.integers(1, 23), st.integers(1, 23))


def dense(design):
    return np.stack([design.evaluate(unit).ravel() for unit in np.eye(design.size)], axis=1)


@given(seeds, shapes, st.integers(0, 12))
def test_polynomial_is_numpys_chebyshev_series(seed, shape, order):
    basis = PolynomialBasis(shape, order)
    coefficients = np.random.default_rng(seed).normal(size=len(basis.terms))
    cube = np.zeros((order + 1,) * 3)
    cube[tuple(basis.terms.T)] = coefficients
    expected = np.polynomial.chebyshev.chebgrid3d(
        *((2 * np.arange(n) + 1) / n - 1 for n in shape), cube
    )
    assert_allclose(basis.evaluate(coefficients), expected, atol=1e-10)


@given(seeds, shapes, st.integers(0, 9), st.integers(0, 2), st.sampled_from([0.0, 0.3]))
def test_normal_equations_are_the_dense_ones(seed, shape, order, extras, floor):
    rng = np.random.default_rng(seed)
    design = Design(PolynomialBasis(shape, order), list(rng.normal(size=(extras, *shape))))
    target, start = rng.normal(size=shape), rng.normal(size=design.size)
    weight = rng.random(shape) * (rng.random(shape) < rng.random())
    matrix, projection = Observations(design, target, weight).normal_equations(start, floor)

    columns = dense(design)
    residual = target.ravel() - columns @ start
    used = weight.ravel() / (np.maximum(np.abs(residual), floor) if floor else 1)
    assert_allclose(matrix, columns.T * used @ columns, atol=1e-8)
    assert_allclose(projection, columns.T * used @ residual, atol=1e-8)


@given(seeds, st.integers(0, 8), st.integers(0, 2))
def test_difference_operator_differences(seed, order, axis):
    basis = PolynomialBasis((4, 11, 14), order)
    coefficients = np.random.default_rng(seed).normal(size=len(basis.terms))
    steps = basis.evaluate(basis.difference_operator(axis) @ coefficients)
    assert_allclose(
        np.delete(steps, -1, axis), np.diff(basis.evaluate(coefficients), axis=axis), atol=1e-9
    )


def test_binned_polynomial_samples_the_cells_centres():
    basis = PolynomialBasis((1, 32, 41), 6)
    coefficients = np.random.default_rng(0).normal(size=len(basis.terms))
    cells, to_cells = basis.binned((1, 3, 3))
    assert_allclose(
        cells.evaluate(to_cells @ coefficients),
        basis.evaluate(coefficients)[:, 1::3, 1::3],
        atol=1e-10,
    )


def test_a_redundant_basis_function_does_not_spoil_the_fit():
    basis = PolynomialBasis((1, 9, 9), 2)
    target = basis.evaluate(np.arange(6.0))
    design = Design(basis, [np.ones(basis.shape), np.zeros(basis.shape)])
    fit = least_squares([Observations(design, target, np.ones(basis.shape))])
    assert_allclose(design.evaluate(fit), target, atol=1e-9)
    assert not solve(np.zeros((3, 3)), np.ones(3)).any()


@given(seeds)
def test_angle_and_demodulation_match_numpy(seed):
    rng = np.random.default_rng(seed)
    image = noise(rng, (2, 9, 13), 1).astype(np.complex64)
    image[0, 0, :5] = 0, 1, -1, 1j, -1j
    phase = rng.uniform(-500, 500, image.shape)
    assert np.abs(wrap(angle(image) - np.angle(image.astype(complex)))).max() < 2e-15
    assert_allclose(
        demodulate(image, phase), np.abs(image) * image * np.exp(-1j * phase), rtol=3e-6
    )


@given(seeds, shapes)
def test_unwrapping_recovers_any_well_sampled_phase(seed, shape):
    rng = np.random.default_rng(seed)
    phase = ndimage.gaussian_filter(rng.normal(size=shape), 2)
    steepest = max(np.abs(np.diff(phase, axis=axis)).max(initial=1e-9) for axis in range(3))
    phase *= rng.uniform(0.1, 3) / steepest
    inside = rng.random(shape) < 0.8
    unwrapped, pieces = unwrap(wrap(phase), (inside * rng.uniform(3, 50, shape)).astype(np.float32))

    labels, count = ndimage.label(inside)
    assert len(np.unique(pieces[inside])) == count
    assert (pieces[~inside] == -1).all()
    assert np.abs(wrap(unwrapped - phase)[inside]).max(initial=0) < 1e-6
    for label in range(1, count + 1):
        assert np.ptp((unwrapped - phase)[labels == label]) < 1e-6


def test_unwrapping_goes_round_a_patch_of_garbage_as_scikit_image_does():
    gel = Gel(1)
    garbage = gel.distance((0.2, 0.2)) < 0.25
    phase = np.angle(gel.image(phase=12 * gel.x**2, magnitude=~garbage))
    ours = unwrap(phase[None], (gel.mask * np.where(garbage, 1, 40)).astype(np.float32)[None])[0][0]
    theirs = unwrap_phase(np.ma.array(phase, mask=~gel.mask | garbage), rng=0)
    assert np.ptp((ours - theirs).compressed()) < 1e-6


@given(seeds, shapes, st.tuples(*[st.integers(1, 4)] * 3), st.integers(0, 2))
def test_cells_and_smoothing_match_numpy_and_scipy(seed, shape, factors, axis):
    image = noise(np.random.default_rng(seed), shape, 1).astype(np.complex64)

    def summed(values):
        for along, factor in enumerate(factors):
            values = np.add.reduceat(values, np.arange(0, shape[along], factor), along)
        return values

    steps = np.roll(image, -1, axis) * image.conj()
    np.moveaxis(steps, axis, 0)[-1] = 0
    assert_allclose(cell_sums(image, factors), summed(image), atol=1e-4)
    assert_allclose(cell_steps(image, axis, factors), summed(steps), atol=1e-4)
    expected = image.real.astype(float)
    for along in range(shape[0] == 1, 3):
        expected = ndimage.convolve1d(
            expected, np.array([1, 4, 6, 4, 1]) / 16, along, mode="constant"
        )
    assert_allclose(smooth(image.real.astype(float)), expected, atol=1e-12)


def test_blobs_of_both_signs_grow_and_unseeded_ones_are_left():
    gel = Gel()
    score = gel.spot(90, at=(0.4, 0)) + gel.spot(-90, at=(-0.4, 0)) + gel.spot(3.5, at=(0, 0.7))
    grown = grown_blobs(score[None], np.abs(score)[None] > 4, 3.0, 0.2)[0]
    radius = 0.1 * np.sqrt(2 * np.log(30))
    nearest = np.minimum(gel.distance((0.4, 0)), gel.distance((-0.4, 0)))
    assert grown[nearest < 1.1 * radius].all()
    assert not grown[nearest > 1.3 * radius].any()


@pytest.mark.parametrize(("apart", "count"), [(0.25, 1), (0.45, 2)])
def test_peaks_are_one_hill_unless_a_deep_saddle_parts_them(apart, count):
    gel = Gel()
    plane = gel.spot(at=(0, 0)) + gel.spot(18, at=(apart, 0))
    hills = find_hills(plane, plane > 1, 1 / 3)
    assert len(np.unique(hills.labels[plane > 1])) == count


@pytest.mark.parametrize("coils", [1, 4, 32])
@pytest.mark.parametrize("corners", ["noise", "blank", "constant"])
def test_noise_is_measured_whatever_fills_the_corners(coils, corners):
    gel = Gel(2)
    images = np.stack([gel.image(phase=coil, snr=20) for coil in range(coils)])
    if corners != "noise":
        images[:, ~gel.mask] = 0.01 * (corners == "constant")
    signal = find_signal(images[:, None].astype(np.complex64), 6.0)
    assert signal.noise == pytest.approx(1 / 20, rel=0.12)
    assert np.array_equal(signal.mask[0], gel.mask)
