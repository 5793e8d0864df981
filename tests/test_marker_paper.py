"""DIMMS and its comparator."""

import numpy as np
import pytest
from scipy.cluster.vq import kmeans2

import inbore
from inbore.marker import Implant, locate
from inbore.marker.bins import acquisition_of
from inbore.marker.dimms import chosen_bins, costs, darkest_cluster
from inbore.marker.field_map import deblurred, matched
from inbore.marker.magnitudes import Noise

from markers import SHARED, error, shared_truth, site, two_bins


def gel(**scene):
    return site(**{"anatomy": "gel", "implant": Implant(), "axis": (0, 0, 1), "snr": 20} | scene)


def test_each_slice_takes_the_bin_nearest_a_kilohertz_above_its_spins():
    acquisition, _ = acquisition_of(two_bins(gel().series), None)
    # The slices lie from -924 to 924 Hz, so +700 and +1500 are equally near at 100 Hz.
    assert chosen_bins(acquisition).tolist() == [0, 0, 0, 0, 1, 1, 1, 1]


def test_the_cost_is_equation_1():
    random = np.random.default_rng(0)
    plane, models = random.random((12, 14)), random.random((2, 5, 5))
    found = costs(plane, np.array([(4, 9)]), models)
    assert found[0] == pytest.approx(np.sum((plane[2:7, 7:12] - models) ** 2, axis=(1, 2)))


def test_the_search_space_is_scipys_darkest_cluster():
    values = np.random.default_rng(1).gamma(6, size=500)
    start = np.linspace(values.min(), values.max(), 11)[1::2]
    assert np.array_equal(
        darkest_cluster(values), kmeans2(values, start, 100, minit="matrix")[1] == 0
    )


def test_dimms_finds_a_marker_in_gel_and_its_heat_map_is_lowest_there():
    scan = gel()
    found = locate(scan.series, "dimms", near=scan.site_ras_mm, radius=4)
    assert found.verdict == "present"
    assert error(found, scan.site_ras_mm) < 0.01
    assert found.markers[0].score == pytest.approx(found.normalised_cost[24, 24, 4])
    assert found.markers[0].score == pytest.approx(np.nanmin(found.normalised_cost[:, :, 4]))
    assert np.isnan(found.normalised_cost[0, 0, 4])
    strict = locate(scan.series, "dimms", near=scan.site_ras_mm, radius=4, threshold=0.01)
    assert (strict.verdict, strict.markers, len(strict.candidates)) == ("absent", [], 1)


@pytest.mark.parametrize("wrong", [{"susceptibility": 60}, {"length": 1}, {"axis": (0, 1, 0)}])
def test_en_is_lower_for_the_true_marker(wrong):
    def en(**options):
        return locate(gel().series, "dimms", **{"axis": (0, 0, 1)} | options).normalised_cost[
            24, 24, 4
        ]

    assert en() < en(**wrong)


def test_the_dictionary_recovers_a_frequency_and_deblurring_moves_it_home():
    acquisition, _ = acquisition_of(gel().series, None)
    images = np.tile(acquisition.slice_weights(980.0)[..., None, None], (48, 48))
    allowed = np.zeros(acquisition.shape, bool)
    allowed[:, 10, 20] = True
    hertz = matched(images, acquisition, Noise(1e-4, 2e-8), allowed)
    assert hertz[allowed] == pytest.approx(980, abs=10)
    assert np.argwhere(np.isfinite(deblurred(hertz, acquisition)[3])).tolist() == [[10, 19]]


def test_both_methods_on_the_independent_gels(real_data):
    marker, air = (inbore.read(SHARED / f"scene{n}.nii.gz") for n in (33, 34))
    for method in ("dimms", "field-map"):
        assert error(locate(marker, method), shared_truth()["scene33"]["centre_ras_mm"]) < 2
        assert locate(air, method).verdict == "absent"
