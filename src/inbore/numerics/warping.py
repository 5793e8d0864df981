"""Band-limited resampling of images along a smooth displacement, one axis after the other."""

from typing import NamedTuple

import numpy as np

from inbore.arrays import Complexes, Reals
from inbore.numerics.jit import kernel

_TAPS, _STEPS = 8, 512
_BEFORE = _TAPS // 2 - 1
_KAISER = 4.0


class Displacement(NamedTuple):
    """For each voxel of a (y, x) box, how far away it is found in another image, voxels."""

    top: int
    left: int
    y: Reals
    x: Reals


def _weights() -> Reals:
    """A windowed sinc for each fraction of a voxel."""
    offsets = np.arange(_TAPS) - _BEFORE - np.arange(_STEPS)[:, None] / _STEPS
    weights = np.sinc(offsets) * np.i0(_KAISER * np.sqrt(1 - (2 * offsets / _TAPS) ** 2))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


_WEIGHTS = _weights()


def warped(images: Complexes, displacement: Displacement) -> Complexes:
    """The box of finite (channel, y, x) images, with 0 for what lies beyond their edges."""
    return _warped(np.ascontiguousarray(images).view(np.float32), *displacement, _WEIGHTS).view(
        np.complex64
    )


def nearest(values: Reals, displacement: Displacement) -> Reals:
    """The same for a (y, x) map that cannot be interpolated, such as labels."""
    top, left, down, across = displacement
    y, x = np.ogrid[: down.shape[0], : down.shape[1]]
    rows = np.rint(top + y + down).astype(int).clip(0, values.shape[0] - 1)
    return np.asarray(
        values[rows, np.rint(left + x + across).astype(int).clip(0, values.shape[1] - 1)]
    )


@kernel
def _warped(parts: Reals, top: int, left: int, down: Reals, across: Reals, table: Reals) -> Reals:
    channels, height, width = len(parts), parts.shape[1], parts.shape[2] // 2
    rows, columns = down.shape
    result = np.zeros((channels, rows, 2 * columns), np.float32)
    # One row of the images after the pass along y. Its edges are repeated.
    lines = np.empty((channels, 2 * (width + _TAPS)), np.float32)
    sources, starts = np.empty(width, np.int64), np.empty(width, np.int64)
    weights = np.empty((_TAPS, 2 * width), np.float32)
    for row in range(rows):
        first = max(int(left + across[row].min()) - _TAPS // 2, 0)
        last = min(int(left + columns + across[row].max()) + _TAPS // 2 + 1, width)
        if first >= last:
            continue
        _heights(sources, top + row, left, down[row], across[row], first, last)
        _spread(weights, starts, sources, table, first, last)
        lines[:] = 0
        begin = first
        while begin < last:  # Along a run that draws on the same rows, the sums vectorise.
            end = begin + 1
            while end < last and starts[end] == starts[begin]:
                end += 1
            for tap in range(_TAPS):
                y, factors = min(max(starts[begin] + tap, 0), height - 1), weights[tap, 2 * begin :]
                for channel in range(channels):
                    line = lines[channel, 2 * (begin + _TAPS // 2) : 2 * (end + _TAPS // 2)]
                    _add_product(line, factors, parts[channel, y, 2 * begin :])
            begin = end
        for channel in range(channels):
            for i in range(_TAPS):
                lines[channel, i] = lines[channel, _TAPS + i % 2]
                lines[channel, 2 * width + _TAPS + i] = lines[
                    channel, 2 * width + _TAPS - 2 + i % 2
                ]

        for x in range(columns):
            sources[x] = round((left + x + across[row, x]) * _STEPS)
        _spread(weights, starts, sources, table, 0, columns)
        for x in range(columns):
            inside = -0.5 <= top + row + down[row, x] <= height - 0.5
            inside &= -0.5 <= left + x + across[row, x] <= width - 0.5
            starts[x] = starts[x] + _TAPS // 2 - x if inside else -columns
        begin = 0
        while begin < columns:
            end = begin + 1
            while end < columns and starts[end] == starts[begin]:
                end += 1
            for tap in range(_TAPS * (starts[begin] > -columns)):
                factors = weights[tap, 2 * begin :]
                for channel in range(channels):
                    line = lines[channel, 2 * (begin + starts[begin] + tap) :]
                    _add_product(result[channel, row, 2 * begin : 2 * end], factors, line)
            begin = end
    return result


@kernel
def _heights(
    sources: Reals, y: int, left: int, down: Reals, across: Reals, first: int, last: int
) -> None:
    """Where the box's row crosses each column of the image, in steps of the table."""
    x = 0
    for column in range(first, last):
        while x < len(down) - 2 and left + x + 1 + across[x + 1] < column:
            x += 1
        ahead = min(x + 1, len(down) - 1)
        past = (column - left - x - across[x]) / max(1 + across[ahead] - across[x], 0.1)
        height = y + down[x] + min(max(past, -4.0), 5.0) * (down[ahead] - down[x])
        sources[column] = round(height * _STEPS)


@kernel
def _spread(
    weights: Reals, starts: Reals, sources: Reals, table: Reals, first: int, last: int
) -> None:
    """Each place's first tap, and its weights, once for the real part and once for the other."""
    for x in range(np.uint64(first), np.uint64(last)):
        starts[x], own = sources[x] // _STEPS - _BEFORE, table[np.uint64(sources[x] % _STEPS)]
        for tap in range(_TAPS):
            weights[tap, x + x] = weights[tap, x + x + np.uint64(1)] = own[tap]


@kernel
def _add_product(total: Reals, factors: Reals, values: Reals) -> None:
    for i in range(len(total)):
        total[i] += factors[i] * values[i]
