"""Unwrapping in time."""

import numpy as np

from inbore.arrays import Integers, Mask, Reals
from inbore.numerics.jit import inlined, kernel
from inbore.numerics.phase import TURN, wrap
from inbore.numerics.unwrap import unwrap

_ERRATIC = 3
"""The lone steps, each the other way from the last, after which a voxel's phase means nothing."""
_CALM = 1 / 12
"""A neighbour's step, as a share of a lone one. Even a focus one voxel wide shares more."""
_BEYOND_NOISE = 6.0
_SURE_STEP, _SURE_CHILL = 0.8 * np.pi, 0.5 * np.pi
"""The greatest step that is taken as it reads; and the greatest to below the baseline, which is
likelier to be heat that has wrapped."""
_STALE = 2
"""The frames that a voxel must miss for its neighbours to count for more than its memory."""
_BROAD, _KEPT = 0.05, 0.7
"""The share of the tissue from which heat can pass for field; and of it that a frame keeps."""
_NEIGHBOURS = ((-1, 0), (1, 0), (0, -1), (0, 1))


class History:
    """Each voxel's last good phase shift, and how far that can be trusted."""

    def __init__(self, shape: tuple[int, ...], heating: float) -> None:
        """`heating` has the sign of a warmer voxel's shift."""
        self._heating = float(np.sign(heating))
        self._last = np.zeros(shape)
        self._missed = np.zeros(shape, np.uint8)
        self._ambiguous = np.zeros(shape, bool)
        self._jumps: Integers = np.zeros(shape, np.int8)
        """How many, with the sign of the latest."""

    def follow(self, wrapped: Reals, snr: Reals) -> tuple[Reals, Mask]:
        """The shift on the right turn, and the voxels whose turn is open.

        The step from last time is itself unwrapped in space.
        """
        measured = snr > 0
        stale = measured & (self._missed >= _STALE)
        quality = np.where(stale, np.float32(1e-3), snr) if stale.any() else snr
        shift = self._last + unwrap(wrap(wrapped - self._last), quality)[0]
        ambiguous = self._ambiguous & measured
        is_open = stale | ambiguous
        unsettled = is_open.copy()
        _settle(shift, measured, stale, ambiguous, unsettled, np.flatnonzero(is_open))
        guides = measured & (unsettled | ~is_open)
        leaps = _large_steps(shift, self._last, guides, self._heating)
        _reach(shift, self._last, guides, self._heating, leaps, np.flatnonzero(leaps))
        return shift, ambiguous | leaps

    def hot(self, least: float) -> Mask | None:
        """The voxels that were last heated by over `least` (rad), if any were."""
        hot = self._last > least if self._heating > 0 else self._last < -least
        return hot if hot.any() else None

    def has_collapsed(self, shift: Reals, snr: Reals, least: float) -> bool:
        """Whether tissue that was heated by over `least` (rad) has lost much of that at once."""
        hot = (self._heating * self._last > least) & (self._heating * self._last * snr > 4)
        if np.count_nonzero(hot) < _BROAD * np.count_nonzero(snr):
            return False
        before, now = (self._heating * float(each[hot].mean()) for each in (self._last, shift))
        return now < min(_KEPT * before, before - least)

    def erratic(self, shift: Reals, snr: Reals) -> Mask:
        """Count this frame's lone steps, and give the voxels that have made too many.

        Flowing blood has a new phase in each frame, and would otherwise wander off turn by turn.
        """
        self._jumps = _counted(shift - self._last, snr * (self._missed < _STALE), self._jumps)
        return (snr > 0) & (np.abs(self._jumps) >= _ERRATIC)

    def record(self, shift: Reals, good: Mask, ambiguous: Mask) -> None:
        np.copyto(self._last, shift, where=good)
        np.copyto(self._ambiguous, ambiguous, where=good)
        self._missed = np.minimum(self._missed + 1, _STALE) * ~good


@kernel
def _settle(
    shift: Reals, measured: Mask, stale: Mask, ambiguous: Mask, is_open: Mask, waiting: Integers
) -> None:
    """Put the `waiting` voxels on their neighbours' turn: stale ones always, and ambiguous ones
    that then agree with them. It changes `shift`, `ambiguous` and `is_open`."""
    _, height, width = shift.shape
    way, changed = -1, True
    while changed:
        way, changed = -way, False
        for voxel in waiting[::way]:
            z, y, x = voxel // (height * width), voxel // width % height, voxel % width
            total = count = 0.0
            for dy, dx in _NEIGHBOURS:
                j, i = y + dy, x + dx
                if 0 <= j < height and 0 <= i < width and measured[z, j, i]:
                    sure = not (is_open[z, j, i] or ambiguous[z, j, i])
                    total, count = total + sure * shift[z, j, i], count + sure
            if not (count and is_open[z, y, x]):
                continue
            value = shift[z, y, x] + TURN * np.rint((total / count - shift[z, y, x]) / TURN)
            gap = abs(value - total / count)
            if stale[z, y, x] or gap < np.pi / 3:
                shift[z, y, x], ambiguous[z, y, x] = value, gap > _SURE_STEP
                is_open[z, y, x], changed = False, True


@kernel
def _large_steps(shift: Reals, last: Reals, among: Mask, heating: float) -> Mask:
    leaps = np.empty(shift.shape, np.bool_)
    now, then, marks, counts = shift.ravel(), last.ravel(), leaps.ravel(), among.ravel()
    for k in range(len(now)):
        marks[k] = counts[k] & (not _is_sure(heating * (now[k] - then[k]), heating * now[k]))
    return leaps


@kernel
def _reach(
    shift: Reals, last: Reals, guides: Mask, heating: float, leaps: Mask, waiting: Integers
) -> None:
    """Take out of `leaps` those to which a path of small differences leads from the `guides`."""
    _, height, width = shift.shape
    way, changed = -1, True
    while changed:
        way, changed = -way, False
        for voxel in waiting[::way]:
            z, y, x = voxel // (height * width), voxel // width % height, voxel % width
            for dy, dx in _NEIGHBOURS:
                j, i = y + dy, x + dx
                if leaps[z, y, x] and 0 <= j < height and 0 <= i < width:
                    excess = shift[z, y, x] - last[z, y, x] - shift[z, j, i] + last[z, j, i]
                    leads = guides[z, j, i] and not leaps[z, j, i]
                    if leads and _is_sure(heating * excess, heating * shift[z, y, x]):
                        leaps[z, y, x], changed = False, True


@inlined
def _is_sure(warming: float, warmth: float) -> bool:
    return (abs(warming) < _SURE_STEP) & ((warming > -_SURE_CHILL) | (warmth > -_SURE_CHILL))


@kernel
def _counted(step: Reals, snr: Reals, before: Integers) -> Integers:
    depth, height, width = step.shape
    jumps = before.copy()
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                size, count = step[z, y, x], before[z, y, x]
                if abs(size) < np.pi / 2 or size * count > 0 or abs(count) >= _ERRATIC:
                    continue
                lone = at_edge = False
                for dy, dx in _NEIGHBOURS:
                    j, i = y + dy, x + dx
                    if 0 <= j < height and 0 <= i < width and snr[z, j, i] > 0:
                        lone |= abs(step[z, j, i]) < _CALM * abs(size)
                        lone |= abs(before[z, j, i]) >= _ERRATIC
                    else:
                        at_edge = True
                # At the edge it is air, blurred into the magnitude.
                if lone and abs(size) * snr[z, y, x] > _BEYOND_NOISE:
                    jumps[z, y, x] = (_ERRATIC if at_edge else abs(count) + 1) * np.sign(size)
    return jumps
