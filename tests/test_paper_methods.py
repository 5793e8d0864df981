"""The paper's methods and the extensions that its discussion proposes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from inbore import VoxelBall
from inbore.physics import radians_per_degree
from inbore.thermometry import estimate, reweighted_l1, tune

import oracle
from scenes import RADIANS_PER_DEGREE, Gel, disc, last_map, noise, rms, series_of, timed

REFERENCELESS = ["masked-l2", "reweighted-l1", "finite-difference"]


def mask_for(method, heat):
    return {"hot_spot": np.abs(heat) > 0.02} if method == "masked-l2" else {}


def test_the_papers_conversion_to_temperature():
    assert -0.1 / radians_per_degree(0.02, 1.5, +1) == pytest.approx(1.246, abs=5e-4)


def departure_from_the_oracle(scene, order, reweights):
    expected = oracle.phase_shift(
        scene.unwrapped, np.abs(scene.image), scene.mask, order, reweights=reweights
    )
    result = last_map(estimate(scene.series, "reweighted-l1", order, reweights=reweights))
    assert np.array_equal(np.isnan(result), ~scene.mask)
    return np.abs(result - expected / RADIANS_PER_DEGREE)[scene.mask]


@pytest.mark.parametrize(
    ("snr", "reweights"), [(np.inf, 0), (np.inf, 25), (50, 0), (20, 0), (20, 2)]
)
@pytest.mark.parametrize(("order", "area"), [(3, 0.3), (5, 0.15), (7, 0.1)])
def test_reweighted_l1_matches_the_dense_oracle(snr, reweights, order, area):
    scene = disc(11, order, area, snr, offset=0.3)
    assert departure_from_the_oracle(scene, order, reweights).max() < 0.05


@pytest.mark.parametrize("snr", [50, 20])
def test_it_matches_after_25_noisy_reweights_as_far_as_rounding_lets_it(snr):
    """The iteration is chaotic in noise: the oracle's own worst voxel can move by 0.1 °C."""
    departures = [
        departure_from_the_oracle(disc(seed, order, 0.15, snr, offset=0.3), order, 25)
        for seed, order in enumerate((3, 5, 7) * 5)
    ]
    assert max(map(rms, departures)) < 0.05
    assert np.median(np.max(departures, axis=1)) < 0.05


def test_it_matches_at_full_size_with_shading_and_another_epsilon():
    scene = disc(12, 6, 0.1, 40, size=256)
    image = scene.image * np.where(np.arange(256) < 100, 0.5, 1)
    expected = oracle.phase_shift(scene.unwrapped, np.abs(image), scene.mask, 6, epsilon=0.05)
    result = estimate(series_of(image), "reweighted-l1", 6, epsilon=0.05)
    assert_allclose(last_map(result), expected / RADIANS_PER_DEGREE, atol=0.05)


@pytest.mark.parametrize("snr", [np.inf, 50])
def test_finite_difference_matches_the_dense_oracle(snr):
    scene = disc(13, 4, 0.1, snr, peak=12)
    expected = oracle.finite_difference_shift(
        np.angle(scene.image), np.abs(scene.image), scene.mask, 4
    )
    result = estimate(scene.series, "finite-difference", 4)
    assert_allclose(last_map(result), expected / RADIANS_PER_DEGREE, atol=0.05)


def test_masked_l2_is_least_squares_in_the_frame():
    scene = disc(14, 5, 0.1, 30)
    distance = np.hypot(*(np.indices((64, 64)) - 31.0))
    result = estimate(scene.series, "masked-l2", 3, hot_spot=VoxelBall((31, 31), 10), frame_width=8)
    region = np.isfinite(last_map(result))
    assert region[distance <= 17].all()
    assert not region[distance > 18].any()
    design, phase = oracle.design_matrix(region, 3), scene.unwrapped[region]
    fit = oracle.weighted_l2(design, phase, (np.abs(scene.image) ** 2 * (distance > 10))[region])
    assert_allclose(
        last_map(result)[region], (phase - design @ fit) / RADIANS_PER_DEGREE, atol=1e-3
    )


def test_the_l1_steps_converge_on_the_cost_that_linear_programming_reaches():
    scene = disc(15, 3, 0.15, 50, size=32)
    design, phase = oracle.design_matrix(scene.mask, 3), scene.unwrapped[scene.mask]
    weight = np.abs(scene.image)[scene.mask]
    # The dual of the L1 fit, whose optimum is the same.
    exact = -linprog(-phase, A_eq=design.T, b_eq=np.zeros(10), bounds=np.c_[-weight, weight]).fun
    # An epsilon far above any residual leaves the weights alone, so each reweight is more steps.
    shift = last_map(estimate(scene.series, "reweighted-l1", 3, epsilon=100))[scene.mask]
    assert np.sum(weight * np.abs(shift * RADIANS_PER_DEGREE)) == pytest.approx(exact, rel=1e-3)


def test_baseline_subtracts_and_nothing_more():
    gel = Gel()
    heat = gel.spot(15)
    series = timed(gel.image(snr=np.inf), gel.image(heat, phase=0.3, snr=np.inf))
    result = estimate(series, "baseline")
    assert_allclose(
        last_map(result)[gel.mask], (heat + 0.3 / RADIANS_PER_DEGREE)[gel.mask], atol=1e-3
    )
    assert np.isnan(last_map(result)[~gel.mask]).all()
    assert not result.temperature_change[..., 0, 0][gel.mask].any()


@pytest.mark.parametrize("method", [*REFERENCELESS, "auto"])
@pytest.mark.parametrize("offset", [1.0, np.pi, -2.5])
def test_a_fat_mask_gives_fat_a_phase_of_its_own(method, offset):
    gel = Gel(3)
    heat = gel.spot(15, 0.07, at=(0, 0))
    fat = (gel.distance((0, 0)) > 0.45) & (np.abs(gel.y) > 0.05)  # Two pieces, and the majority.
    series = series_of(gel.image(heat, offset * fat, snr=400))
    result = last_map(estimate(series, method, 4, fat_mask=fat, **mask_for(method, heat)))
    assert rms((result - heat)[gel.mask & ~fat]) < 0.1
    assert np.isnan(result[fat]).all()


def test_finite_differences_need_no_fat_mask_where_reweighted_l1_does():
    """The paper's figure 9."""
    gel = Gel(4)
    heat, fat = gel.spot(15, 0.07, at=(0, 0)), (gel.x > 0.3) | (gel.y > 0.6)
    series = series_of(gel.image(heat, 1.5 * fat, snr=400))
    differenced, plain = (
        rms((last_map(estimate(series, method, 4)) - heat)[gel.mask & ~fat])
        for method in ("finite-difference", "reweighted-l1")
    )
    assert differenced < 0.1 < 1 < plain


@pytest.mark.parametrize("method", [*REFERENCELESS, "auto"])
def test_the_callers_basis_joins_the_polynomial(method):
    gel = Gel(5, order=2)
    heat, ripple = gel.spot(15, 0.07), np.sin(9 * gel.x) * np.cos(7 * gel.y)
    series = series_of(gel.image(heat, 0.8 * ripple, snr=400))
    result = estimate(series, method, 2, basis=[ripple], **mask_for(method, heat))
    assert rms((last_map(result) - heat)[gel.mask]) < 0.1


@pytest.mark.parametrize("method", [*REFERENCELESS, "auto"])
def test_a_region_keeps_the_rest_out_of_the_fit_and_the_map(method):
    gel = Gel(6)
    heat, region = gel.spot(15, 0.06), gel.distance((0.2, 0)) < 0.6
    chaos = ~region * gel.rng.uniform(-3, 3, region.shape)
    series = series_of(gel.image(heat, chaos, snr=400))
    result = last_map(estimate(series, method, 4, region=region, **mask_for(method, heat)))
    assert rms((result - heat)[region]) < 0.1
    assert np.isnan(result[~region]).all()


@pytest.mark.parametrize("method", [*REFERENCELESS, "auto"])
def test_separate_pieces_and_many_wraps_share_one_background(method):
    gel = Gel(7)
    heat, tissue = gel.spot(45, 0.08), np.abs(gel.x + 0.4) > 0.06
    series = series_of(gel.image(heat, 25 * gel.x + 8 * gel.y**2, tissue, snr=400))
    result = last_map(estimate(series, method, 4, **mask_for(method, heat)))
    assert rms((result - heat)[gel.mask & tissue]) < 0.1


def test_without_unwrapping_the_stored_phase_is_fitted():
    gel = Gel(8, order=0)
    heat = gel.spot(10)
    gentle, steep = (
        series_of(gel.image(heat, slope * gel.x - gel.background, snr=np.inf)) for slope in (1, 9)
    )
    errors = [
        rms((last_map(estimate(series, "reweighted-l1", 1, unwrap=False)) - heat)[gel.mask])
        for series in (gentle, steep)
    ]
    assert errors[0] < 0.01 < 5 < errors[1]


def test_coils_are_combined_by_their_magnitude_weighted_mean():
    gel = Gel(9, size=64)
    images = gel.through_coils(gel.spot(15), snr=100)
    apart = [last_map(estimate(series_of(image.T), "reweighted-l1", 4)) for image in images.T]
    expected = np.average(np.stack(apart, axis=-1), axis=-1, weights=np.abs(images))
    together = last_map(estimate(series_of(images, "x y coil"), "reweighted-l1", 4))
    assert_allclose(together, expected, atol=0.01)


@pytest.mark.parametrize("method", ["reweighted-l1", "finite-difference"])
def test_joint_reweighting_rejects_the_hot_spot_better(method):
    gel = Gel(10, size=64)
    heat = gel.spot(19, 0.14)
    series = series_of(gel.through_coils(heat, count=8, snr=30), "x y coil")
    mean, joint = (
        abs(np.mean((last_map(estimate(series, method, 5, coils=rule)) - heat)[heat > 10]))
        for rule in ("mean", "joint")
    )
    assert joint < 0.75 * mean


@pytest.mark.parametrize("method", [*REFERENCELESS, "auto"])
@pytest.mark.parametrize("fit_3d", [False, True])
def test_slices_have_their_own_backgrounds_and_a_volume_one(method, fit_3d):
    gel = Gel(11, size=48, order=3)
    depths = np.linspace(-1, 1, 12)
    heat = gel.spot(18)[..., None] * np.exp(-(depths**2) / 0.15)
    offsets = depths + depths**2 if fit_3d else gel.rng.uniform(-3, 3, 12)
    images = [gel.image(heat[..., z], offsets[z] * (1 + gel.x), snr=400) for z in range(12)]
    series = series_of(np.stack(images, axis=-1), "x y z")
    result = estimate(series, method, 3, fit_3d=fit_3d, **mask_for(method, heat))
    assert rms((result.temperature_change[..., 0] - heat)[gel.mask]) < 0.1


def test_a_3d_fit_matches_the_dense_oracle():
    rng = np.random.default_rng(16)
    x, y, z = np.meshgrid(*(np.linspace(-1, 1, n) for n in (24, 22, 10)), indexing="ij")
    phase = 3 * x * z + y**3 - 2 * np.exp(-(x**2 + y**2 + z**2) / 0.1)
    image = np.exp(1j * phase) + noise(rng, x.shape, 50)
    phase += np.angle(image * np.exp(-1j * phase))
    expected = oracle.phase_shift(phase, np.abs(image), np.ones(x.shape, bool), 3)
    result = estimate(series_of(image, "x y z"), "reweighted-l1", 3, fit_3d=True)
    assert_allclose(result.temperature_change[..., 0], expected / RADIANS_PER_DEGREE, atol=0.05)


def test_the_stopping_criterion_saves_reweights_and_keeps_the_answer(monkeypatch):
    scene, fits = disc(17, 5, 0.1), []
    solve = reweighted_l1._weighted_l1
    monkeypatch.setattr(
        reweighted_l1, "_weighted_l1", lambda *given: fits.append(1) or solve(*given)
    )
    stopped = estimate(scene.series, "reweighted-l1", 5, tolerance=1e-3)
    assert 2 < len(fits) < 12
    assert_allclose(
        last_map(stopped), last_map(estimate(scene.series, "reweighted-l1", 5)), atol=0.02
    )


@pytest.mark.parametrize("method", ["reweighted-l1", "finite-difference"])
def test_carried_coefficients_need_far_fewer_reweights(method):
    gel = Gel(12, size=64, order=5)
    heat = gel.spot(19, 0.17, at=(0, 0))
    # The second frame's outline differs, and its phase wraps elsewhere.
    series = timed(gel.image(snr=np.inf), gel.image(heat, 0.0, gel.x > -0.8, snr=np.inf))
    cold, carried = (
        rms(
            (last_map(estimate(series, method, 5, reweights=1, carry_over=carry)) - heat)[heat > 10]
        )
        for carry in (False, True)
    )
    assert carried < 0.2 < 1 < cold


def test_the_penalty_holds_the_background_to_the_last_frames():
    gel = Gel(13, size=64)
    series = timed(gel.image(snr=100), gel.image(phase=0.2 * gel.x, snr=100))
    free, held = (
        last_map(estimate(series, "reweighted-l1", 4, carry_over=True, change_penalty=penalty))
        for penalty in (0, 1e4)
    )
    assert rms(free[gel.mask]) < 0.1
    assert rms((held - 0.2 * gel.x / RADIANS_PER_DEGREE)[gel.mask]) < 0.1


def test_order_and_epsilon_are_chosen_on_the_unheated_frame():
    gel = Gel(14, size=64, order=4)
    heat = gel.spot(15, 0.08, at=(0, 0))
    series, target = timed(gel.image(), gel.image(heat)), VoxelBall((32, 32), 16)
    tuning = tune(series, target)
    assert tuning.order in (4, 5)
    assert len(tuning.errors) == 40
    assert tuning.errors[2, 0.01] > 2 * tuning.errors[tuning.order, tuning.epsilon]

    result = estimate(series, "reweighted-l1", tune_target=target)
    assert result.parameters["order"].value == tuning.order
    assert result.parameters["epsilon"].value == tuning.epsilon
    assert "least error" in result.parameters["order"].origin
    assert rms((last_map(result) - heat)[gel.mask]) < 0.3
    assert tune(series, target, method="masked-l2").order in (4, 5)
    assert set(tune(series, target, order=6, epsilon=0.01).errors) == {(6, 0.01)}
