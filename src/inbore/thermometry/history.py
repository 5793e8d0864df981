"""Unwrapping in time."""

import numpy as np

from inbore.arrays import Integers, Mask, Reals
from inbore.numerics.cells import Box
from inbore.numerics.jit import kernel
from inbore.numerics.phase import TURN, wrap
from inbore.numerics.unwrap import unwrap

_ERRATIC = 2
"""The lone steps after which a voxel's phase means nothing."""


class History:
    """Each voxel's last good phase shift, and how often it has jumped unlike its neighbours."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._last = np.zeros(shape)
        self._lone_steps = np.zeros(shape, np.uint8)

    def follow(self, wrapped: Reals, snr: Reals, box: Box) -> tuple[Reals, Integers]:
        """The shift, and the lone steps so far. The step from last time is unwrapped in space."""
        step = unwrap(wrap(wrapped - self._last[box]), snr)[0]
        shift, lone_steps = self._last[box] + step, self._lone_steps[box].copy()
        _settle_lone_steps(shift, step, snr, lone_steps)
        return shift, lone_steps

    def record(self, shift: Reals, lone_steps: Integers, blank: Mask, box: Box) -> Mask:
        """Keep a frame that proved usable. Returns `blank` and the erratic voxels."""
        erratic = lone_steps >= _ERRATIC
        self._lone_steps[box] = lone_steps
        np.copyto(self._last[box], shift, where=~blank)
        np.copyto(self._last[box], 0, where=erratic)
        return np.asarray(blank | erratic)


@kernel
def _settle_lone_steps(shift: Reals, step: Reals, snr: Reals, lone_steps: Integers) -> None:
    """Give a voxel that jumps unlike its neighbours the turn that is nearest to theirs.

    Flowing blood has a new phase in each frame, and would otherwise wander off turn by turn.
    """
    depth, height, width = shift.shape
    before = lone_steps.copy()
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                if abs(step[z, y, x]) < np.pi / 2:
                    continue
                calm, level, by_a_vessel = 0, 0.0, False
                for j in range(max(0, y - 1), min(height, y + 2)):
                    for i in range(max(0, x - 1), min(width, x + 2)):
                        by_a_vessel |= before[z, j, i] >= _ERRATIC
                        if snr[z, j, i] > 0 and abs(step[z, j, i]) < abs(step[z, y, x]) / 8:
                            calm, level = calm + 1, level + shift[z, j, i]
                if calm:
                    shift[z, y, x] += TURN * np.rint((level / calm - shift[z, y, x]) / TURN)
                if calm or by_a_vessel:
                    lone_steps[z, y, x] = min(before[z, y, x] + 1, _ERRATIC)
