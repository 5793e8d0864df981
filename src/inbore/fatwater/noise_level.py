"""The noise of a multi-echo frame, which may hold nothing else."""

import numpy as np

from inbore.arrays import Complexes
from inbore.numerics.noise import find_signal, median

_LAG, _SAMPLES = 2, 20_000
_LEAST_COHERENCE = 0.15
_MEDIAN_OF_RAYLEIGH = 1.1774


def noise_level(images: Complexes) -> float:
    """Of one real channel. `images` is (echo, z, y, x)."""
    in_the_object = find_signal(images[:1], 0).noise
    voxels, step = images[:2].reshape(2, -1), images[0].size // _SAMPLES | 1
    here, beside = voxels[:, :-_LAG:step], voxels[:, _LAG::step]
    # In tissue, neighbours turn alike between echoes. If few do, the typical voxel is air.
    products = here[1] * here[0].conj() * beside[1].conj() * beside[0]
    if abs(np.sign(products).sum()) >= _LEAST_COHERENCE * np.count_nonzero(products):
        return in_the_object
    magnitudes = np.abs(here[0])
    return max(in_the_object, median(magnitudes[magnitudes > 0]) / _MEDIAN_OF_RAYLEIGH)
