"""The simulation studies that the tests assert on, and that validation/ runs at greater length."""

from itertools import product

import numpy as np

from inbore.thermometry import estimate

from scenes import RADIANS_PER_DEGREE, SHAPES, disc

CELLS = list(product((20, 50), (3, 5, 7), (0.05, 0.1, 0.2, 0.3)))
"""(SNR, order, area)."""


def phase_bias(method, order, area, *, offset=0.0, masked=False, seed=0, **options):
    """The paper's measure, without noise: how far the spot's peak reads low, rad."""
    scene = disc(seed, order, area, offset=offset)
    if masked or method == "masked-l2":  # Out to 2.8 standard deviations.
        options["hot_spot"] = scene.heat > np.pi / abs(RADIANS_PER_DEGREE) * np.exp(-(2.8**2) / 2)
    error = scene.background_error(estimate(scene.series, method, order, **options))
    return abs(error.flat[np.argmax(scene.heat * scene.mask)] * RADIANS_PER_DEGREE)


def errors_with_noise(snr, order, area, scenes, seed):
    """Mean error under the spot, °C: of reweighted-l1, auto, and auto left to choose its order."""
    errors = []
    for index in range(scenes):
        key = [seed, snr, order, round(100 * area), index]
        offset = np.random.default_rng(key).uniform(0, 0.4)
        scene = disc(key, order, area, snr, SHAPES[index % len(SHAPES)], offset)
        calls = ("reweighted-l1", order), ("auto", order), ("auto", None)
        errors.append([scene.error_under_spot(estimate(scene.series, *call)) for call in calls])
    return np.mean(errors, axis=0)


def geometric_mean(values):
    return np.exp(np.mean(np.log(values), axis=0))
