"""The paper's fat-water method, on its phantom."""

from dataclasses import replace

import numpy as np
import pytest

from inbore import VoxelBall
from inbore.errors import InputError, MissingParameterError
from inbore.fatwater import Label, scores, separate
from inbore.simulate import csi

from bodies import body


def least_metric(phantom, **options):
    labels = separate(phantom.series, "kmeans", **options).labels
    return np.min(list(scores(labels, phantom.labels).values()))


def test_the_phantom_has_table_1s_amplitudes_and_its_snr():
    quiet, noisy = csi(snr=1e9, radial_shift=0), csi(snr=20)
    first = np.abs(quiet.series.data[..., 0, 0])
    assert first[quiet.labels == Label.WATER] == pytest.approx(2265 * np.exp(-2 / 50), rel=1e-3)
    assert first[quiet.labels == Label.FAT] == pytest.approx(644 * np.exp(-2 / 40), rel=1e-3)
    assert noisy.series.data[noisy.labels == 0].real.std() == pytest.approx(2265 / 20, rel=0.01)


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("expansion", [None, 0.1, 0.2])
def test_every_metric_exceeds_095_with_the_best_settings(sign, expansion):
    assert least_metric(csi(phase_sign=sign, seed=11), block_size=8, expansion=expansion) > 0.95


@pytest.mark.parametrize("method", ["kmeans", "auto"])
@pytest.mark.parametrize("sign", [-1, 1])
def test_each_species_has_its_own_line(method, sign):
    phantom = csi(snr=100, radial_shift=0.5, phase_sign=sign)
    result, mixed = separate(phantom.series, method), phantom.labels == Label.BOTH

    def median(values):
        return np.nanmedian(values[mixed])

    assert median(result.water_frequency - phantom.field_map) == pytest.approx(0, abs=0.1)
    # Only auto knows that fat has aliased.
    fat = -224 + (method == "kmeans") / 0.0033
    assert median(result.fat_frequency - phantom.field_map) == pytest.approx(fat, abs=0.2)
    assert median(result.water_t2star) == pytest.approx(0.05, rel=0.02)
    assert median(result.fat_t2star) == pytest.approx(0.04, rel=0.02)
    assert median(result.water_amplitude) == pytest.approx(2265, rel=0.01)
    assert median(result.fat_amplitude) == pytest.approx(644, rel=0.02)
    assert np.isnan(result.fat_amplitude[result.labels == Label.WATER]).all()


def test_it_fails_where_a_line_aliases_as_the_papers_does():
    assert least_metric(csi(radial_shift=0, uniform_shift=-2.1)) < 0.5
    assert least_metric(csi(radial_shift=0, uniform_shift=0.5)) > 0.95


def test_the_aliasing_rule_takes_absolute_frequencies():
    phantom = csi(radial_shift=0, uniform_shift=-1.3)
    result = separate(phantom.series, "kmeans")
    assert result.parameters["aliasing_rule"].value is True
    assert scores(result.labels, phantom.labels)["fat"].dice > 0.95


@pytest.mark.parametrize("training", ["blocks", "region"])
def test_a_region_is_labelled_and_nothing_else(training):
    phantom, ball = csi(radial_shift=0.5), VoxelBall((118, 84), 12)
    result = separate(phantom.series, "kmeans", region=ball, training=training)
    x, y = np.indices((256, 256))
    inside = np.hypot(x - 118, y - 84) <= 12
    assert np.mean(result.labels[inside] == phantom.labels[inside]) > 0.98
    assert not result.labels[~inside].any()
    assert np.isnan(result.fat_fraction[~inside]).all()


def test_one_species_alone_is_refused_and_noise_is_nothing():
    series = csi().series
    with pytest.raises(InputError, match="no block with both"):
        separate(series, "kmeans", region=VoxelBall((200, 70), 12))
    assert not separate(replace(series, data=series.data[:30, :30]), "kmeans").labels.any()


def test_it_needs_even_echoes_and_the_sign():
    with pytest.raises(InputError, match="evenly spaced"):
        separate(body((1.3, 2.1, 3.6, 4.5, 6.1)).series, "kmeans")
    with pytest.raises(InputError, match="at least 4 echoes"):
        separate(body((1.2, 2.8, 4.4)).series, "kmeans")
    with pytest.raises(MissingParameterError, match="sign"):
        separate(body(stated=False).series, "kmeans")
