"""One frame's images, as the methods take them: one coil, finite, and of order 1."""

import numpy as np

from inbore.arrays import Complexes
from inbore.numerics.jit import kernel
from inbore.numerics.threads import parallel_map

_BLOCK, _MARGIN = 4, 2
_POWER_STEPS = 4


def combined(frame: Complexes) -> tuple[Complexes, float]:
    """From (x, y, z, echo, coil): a copy as (echo, z, y, x), and the factor that it lost.

    A voxel that is not finite in every image becomes 0.
    """
    coils = frame.T
    sample = np.abs(coils[:, 0].ravel()[:: coils[:, 0].size // 4000 | 1])
    scale = float(sample.max(where=np.isfinite(sample), initial=0)) or 1.0
    images = np.empty(coils.shape[1:], np.complex64)

    def combine(z: int) -> None:
        with np.errstate(invalid="ignore"):
            own = np.multiply(coils[:, :, z], np.float32(1 / scale), order="C")
            if not np.isfinite(own.view(np.float32).sum()):
                own[..., ~np.isfinite(own).all(axis=(0, 1))] = 0
        images[:, z] = own[0] if len(own) == 1 else _matched(own)

    parallel_map(combine, range(frame.shape[2]), coils.size > 2**21)
    return images, scale


@kernel
def _matched(coils: Complexes) -> Complexes:
    """Weights each block's coils by their strongest joint pattern round it (Walsh, MRM 2000).

    All echoes share the weights, whose norm is 1, so neither the spectrum nor the noise changes.
    """
    count, echoes, height, width = coils.shape
    image = np.zeros((echoes, height, width), np.complex64)
    window = np.empty((count, echoes * (_BLOCK + 2 * _MARGIN) ** 2), np.complex64)
    weights, mixture = np.empty(count, np.complex64), np.empty(window.shape[1], np.complex64)
    for top in range(0, height, _BLOCK):
        for left in range(0, width, _BLOCK):
            size = 0
            for coil in range(count):
                size, energy = 0, np.float32(0)
                for echo in range(echoes):
                    for y in range(max(0, top - _MARGIN), min(height, top + _BLOCK + _MARGIN)):
                        for x in range(max(0, left - _MARGIN), min(width, left + _BLOCK + _MARGIN)):
                            value = window[coil, size] = coils[coil, echo, y, x]
                            size, energy = size + 1, energy + value.real**2 + value.imag**2
                weights[coil] = energy
            # From the brightest coil, which cannot be orthogonal to the pattern.
            mixture[:size] = window[np.argmax(weights.real), :size]
            for _ in range(_POWER_STEPS):
                for coil in range(count):
                    total = np.complex64(0)
                    for i in range(size):
                        total += window[coil, i] * mixture[i].conjugate()
                    weights[coil] = total
                weights /= np.float32(max(np.sqrt(np.sum(np.abs(weights) ** 2)), 1e-30))
                mixture[:size] = 0
                for coil in range(count):
                    for i in range(size):
                        mixture[i] += window[coil, i] * weights[coil].conjugate()
            for coil in range(count):
                weight = weights[coil].conjugate()
                for echo in range(echoes):
                    for y in range(top, min(height, top + _BLOCK)):
                        for x in range(left, min(width, left + _BLOCK)):
                            image[echo, y, x] += coils[coil, echo, y, x] * weight
    return image
