"""Finds phase that is random although its magnitude passes for signal."""

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.numerics.cells import smooth
from inbore.numerics.jit import kernel
from inbore.numerics.phase import TURN

_STEP, _BEND = 1.0, np.pi / 2
"""A kink is two steps beyond the first that differ by the second, rad. Neither an edge nor a steep
slope makes one, but a quarter of random voxels do."""
_CHAOTIC_KINKS = 0.06
_CHAOTIC_SURROUNDINGS = 0.15


def without_chaos(phase: Reals, snr: Reals) -> Reals:
    """`snr`, with 0 wherever the phase is random over a patch of several voxels."""
    kinks = _kinks(phase, snr)
    if np.count_nonzero(kinks) < 0.005 * phase.size:
        return snr
    signal = _nearby(snr > 0)
    chaotic = _nearby(kinks) > _CHAOTIC_KINKS * signal
    # What little order chance leaves in the chaos goes with it.
    return np.asarray(snr * (_nearby(chaotic) <= _CHAOTIC_SURROUNDINGS * signal))


def _nearby(mask: Mask) -> Reals:
    """The share of each voxel's surroundings in its slice, out to about three voxels."""
    planes = mask[:, None].astype(float)
    return np.concatenate([smooth(smooth(smooth(smooth(plane)))) for plane in planes])


@kernel
def _kinks(phase: Reals, snr: Reals) -> Mask:
    """Along x."""
    values, qualities = phase.ravel(), snr.ravel()
    kinks = np.zeros(phase.size, np.bool_)
    for i in range(len(values) - 2):
        first, second = values[i + 1] - values[i], values[i + 2] - values[i + 1]
        first, second = first - TURN * np.rint(first / TURN), second - TURN * np.rint(second / TURN)
        inside = min(qualities[i], qualities[i + 1], qualities[i + 2]) > 0
        kinks[i + 1] = (
            inside & (min(abs(first), abs(second)) > _STEP) & (abs(first - second) > _BEND)
        )
    return kinks.reshape(phase.shape)
