"""Unwrapping in time."""

import numpy as np

from inbore.arrays import Integers, Mask, Reals
from inbore.numerics.cells import Box
from inbore.numerics.jit import kernel
from inbore.numerics.phase import wrap
from inbore.numerics.unwrap import unwrap

_ERRATIC = 3
"""The lone steps, each the other way from the last, after which a voxel's phase means nothing."""
_CALM = 1 / 12
"""A neighbour's step, as a share of a lone one. Even a focus one voxel wide shares more."""


class History:
    """Each voxel's last good phase shift, and its record of jumping unlike its neighbours."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._last = np.zeros(shape)
        self._jumps = np.zeros(shape, np.int8)
        """How many, with the sign of the latest."""

    def follow(self, wrapped: Reals, snr: Reals, box: Box) -> Reals:
        """The shift on the right turn. The step from last time is itself unwrapped in space."""
        return self._last[box] + unwrap(wrap(wrapped - self._last[box]), snr)[0]

    def erratic(self, shift: Reals, measured: Mask, box: Box) -> Mask:
        """Count this frame's lone steps, and give the voxels that have made too many.

        Flowing blood has a new phase in each frame, and would otherwise wander off turn by turn.
        """
        before = np.ascontiguousarray(self._jumps[box])
        self._jumps[box] = jumps = _counted(shift - self._last[box], measured, before)
        return measured & (np.abs(jumps) >= _ERRATIC)

    def record(self, shift: Reals, good: Mask, box: Box) -> None:
        np.copyto(self._last[box], shift, where=good)


@kernel
def _counted(step: Reals, measured: Mask, before: Integers) -> Integers:
    depth, height, width = step.shape
    jumps = before.copy()
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                size, count = step[z, y, x], before[z, y, x]
                if abs(size) < np.pi / 2 or size * count > 0 or abs(count) >= _ERRATIC:
                    continue
                lone = at_edge = False
                for j, i in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
                    if 0 <= j < height and 0 <= i < width and measured[z, j, i]:
                        lone |= abs(step[z, j, i]) < _CALM * abs(size)
                        lone |= abs(before[z, j, i]) >= _ERRATIC
                    else:
                        at_edge = True
                if lone and measured[z, y, x]:  # At the edge it is air, blurred into the magnitude.
                    jumps[z, y, x] = (_ERRATIC if at_edge else abs(count) + 1) * np.sign(size)
    return jumps
