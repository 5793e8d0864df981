"""The strongest joint pattern of several channels round each voxel, and their sum by it."""

import numpy as np

from inbore.arrays import Complexes
from inbore.numerics.jit import kernel
from inbore.numerics.lanes import dot

_BLOCK, _MARGIN = 4, 2
_POWER_STEPS = 4


@kernel
def local_patterns(images: Complexes) -> Complexes:
    """From (channel, repeat, y, x): (channel, y, x), of norm 1, by blocks (Walsh, MRM 2000)."""
    count, repeats, height, width = images.shape
    patterns = np.empty((count, height, width), np.complex64)
    window = np.empty((count, repeats * (_BLOCK + 2 * _MARGIN) ** 2), np.complex64)
    weights, mixture = np.empty(count, np.complex64), np.empty(window.shape[1], np.complex64)
    for top in range(0, height, _BLOCK):
        for left in range(0, width, _BLOCK):
            size = 0
            for channel in range(count):
                size, energy = 0, np.float32(0)
                for repeat in range(repeats):
                    for y in range(max(0, top - _MARGIN), min(height, top + _BLOCK + _MARGIN)):
                        for x in range(max(0, left - _MARGIN), min(width, left + _BLOCK + _MARGIN)):
                            value = window[channel, size] = images[channel, repeat, y, x]
                            size, energy = size + 1, energy + value.real**2 + value.imag**2
                weights[channel] = energy
            # From the brightest channel, which cannot be orthogonal to the pattern.
            mixture[:size] = window[np.argmax(weights.real), :size]
            for _ in range(_POWER_STEPS):
                for channel in range(count):
                    total = np.complex64(0)
                    for i in range(size):
                        total += dot(mixture[i], window[channel, i])
                    weights[channel] = total
                weights /= np.float32(max(np.sqrt(np.sum(np.abs(weights) ** 2)), 1e-30))
                mixture[:size] = 0
                for channel in range(count):
                    for i in range(size):
                        mixture[i] += dot(weights[channel], window[channel, i])
            for channel in range(count):
                patterns[channel, top : top + _BLOCK, left : left + _BLOCK] = weights[channel]
    return patterns


def weighted_sum(patterns: Complexes, images: Complexes) -> Complexes:
    """(channel, ...) and (channel, repeat, ...) into (repeat, ...)."""
    flat = images.reshape(*images.shape[:2], -1)
    return _weighted_sum(patterns.reshape(len(patterns), -1), flat).reshape(images.shape[1:])


@kernel
def _weighted_sum(patterns: Complexes, images: Complexes) -> Complexes:
    total = np.zeros(images.shape[1:], np.complex64)
    for repeat, out in enumerate(total):
        for channel in range(len(images)):
            own, values = patterns[channel], images[channel, repeat]
            for i in range(len(out)):
                out[i] += dot(own[i], values[i])
    return total
