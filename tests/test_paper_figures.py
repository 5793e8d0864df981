"""The trends that the paper describes for its noise-free figures 3 to 6."""

import numpy as np
import pytest

from studies import phase_bias

AREAS = np.linspace(0.05, 0.5, 10)


def curve(method, order, **options):
    return np.array([phase_bias(method, order, area, **options) for area in AREAS])


@pytest.fixture(scope="module")
def by_order():
    return {
        method: np.array([curve(method, order) for order in (3, 5, 7)])
        for method in ("masked-l2", "reweighted-l1")
    }


def test_figure_3_reweighted_l1_wins_for_small_spots(by_order):
    assert (by_order["reweighted-l1"][:, :3] < by_order["masked-l2"][:, :3] / 2).all()


def test_figure_3_error_grows_with_order_and_size(by_order):
    for errors in by_order.values():
        assert (np.diff(errors, axis=0) > 0).all()
        assert (np.diff(errors, axis=1) > 0).all()


def test_figure_3_reweighted_l1_grows_far_faster_than_masked_l2(by_order):
    growth = {method: errors[:, -1] / errors[:, 1] for method, errors in by_order.items()}
    assert (growth["reweighted-l1"] > 5 * growth["masked-l2"]).all()
    assert np.corrcoef(AREAS, by_order["masked-l2"][0])[0, 1] > 0.97


def test_figure_4_reweights_help_most_for_large_spots():
    errors = np.array([curve("reweighted-l1", 5, reweights=count) for count in (0, 2, 10, 25)])
    assert (np.diff(errors[:, 2:], axis=0) < 0).all()
    assert errors[1, 0] < 0.01
    assert (errors[3, 2:7] < errors[0, 2:7] / 10).all()


def test_figure_5_a_mask_makes_reweighted_l1_the_best_at_every_size(by_order):
    masked = curve("reweighted-l1", 7, masked=True)
    assert (masked < by_order["masked-l2"][2]).all()
    assert masked[-1] < by_order["reweighted-l1"][2, -1] / 2


@pytest.mark.parametrize("method", ["masked-l2", "reweighted-l1"])
def test_figure_6_the_spots_place_hardly_matters(method):
    errors = [phase_bias(method, 5, 0.15, offset=offset) for offset in np.linspace(0, 1, 6)]
    assert max(errors) < 0.05 * np.pi
