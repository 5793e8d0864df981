"""The multispectral signal model: from spins on a fine grid to each bin's image.

This is the paper's S(t), taken to image space. With time counted from the echo, a spin keeps no
phase. Each bin weights it by its frequency during the RF, the readout displaces it by its
off-resonance, and finite k-space spreads it as a sinc along all three axes.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inbore.arrays import Reals
from inbore.marker.acquisition import Acquisition, Box
from inbore.marker.protocol import Protocol
from inbore.numerics.jit import kernel

Spins = tuple[Reals, Reals]
"""On a grid, in float32: the density, and the off-resonance in Hz."""

_HERTZ_A_STEP = 2.0
_TOGETHER = 4
"""Bins that one pass over the spins serves."""
_MARGIN = 3
"""Pixels beyond a box in which displaced spins are still kept."""
_SPLINE_VARIANCE = 1 / 16
"""Of a quadratic B-spline on half pixels, pixels²."""
_SINC_REACH, _SINC_STEPS = 256, 48


@dataclass(frozen=True, eq=False)
class Grid:
    """Where spins lie, in mm: cells between edges along each axis, which need not be even."""

    nodes: Sequence[Reals]
    widths: Sequence[Reals]

    @classmethod
    def between(cls, edges: Sequence[Reals]) -> Grid:
        nodes = [((along[1:] + along[:-1]) / 2).astype(np.float32) for along in edges]
        return cls(nodes, [np.diff(along).astype(np.float32) for along in edges])

    @classmethod
    def over(cls, box: Box, voxel: Reals, per_voxel: Sequence[int], margin: Sequence[int]) -> Grid:
        """Evenly over a box, and `margin` voxels more."""
        return cls.between(
            [
                (np.arange((s.start - more) * n, (s.stop + more) * n + 1) / n - 0.5) * size
                for s, size, n, more in zip(box, voxel, per_voxel, margin, strict=True)
            ]
        )

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.nodes))

    @functools.cached_property
    def cells(self) -> Reals:
        """(6, n): each one's centre, and its widths."""
        cells = np.empty((6, *self.shape), np.float32)
        for row, values in zip(cells, (*np.ix_(*self.nodes), *np.ix_(*self.widths)), strict=True):
            row[:] = values
        return cells.reshape(6, -1)

    def part(self, low: Reals, high: Reals) -> Grid:
        """The cells between two corners; at least one."""
        cuts = []
        for nodes, ends in zip(self.nodes, zip(low, high, strict=True), strict=True):
            first, stop = np.searchsorted(nodes, ends)
            cuts.append(slice(min(first, len(nodes) - 1), max(stop, first + 1)))
        return Grid(
            *(
                [row[cut] for row, cut in zip(rows, cuts, strict=True)]
                for rows in (self.nodes, self.widths)
            )
        )

    def moved(self, by: Reals) -> Grid:
        return Grid([n + d for n, d in zip(self.nodes, by.tolist(), strict=True)], self.widths)


def image(
    acquisition: Acquisition, box: Box, grid: Grid, *spins: Spins, blurred: bool = False
) -> Reals:
    """(bin, slab, phase, readout), signed, of all the spins together.

    `blurred` says that each density is a mean over an even cell, which is then undone.
    """
    return np.asarray(images(acquisition, box, grid, [spins], blurred)[0])


def images(
    acquisition: Acquisition, box: Box, grid: Grid, scenes: Sequence[Sequence[Spins]], blurred: bool
) -> Reals:
    """An `image` of each."""
    size, bins = float(acquisition.voxel[2]), len(acquisition.protocol.bin_offsets)
    lowest, weights = _weight_table(acquisition.protocol)
    shifts = acquisition.bin_shifts.tolist()
    reach = _MARGIN + 1 + int(max(map(abs, shifts)))
    places = np.array([grid.nodes[2], grid.widths[2]]) / size
    first = max(box[2].start - reach, int(places[0, 0]) - _MARGIN)
    halves = 2 * max(min(box[2].stop + reach, int(places[0, -1]) + _MARGIN) - first, 1) + 1
    places[0] = 2 * (places[0] - first)
    lines = np.zeros((len(scenes), len(weights), *grid.shape[:2], halves, _TOGETHER), np.float32)
    steps = (acquisition.slab_frequency(grid.nodes[0]) - lowest) / _HERTZ_A_STEP
    for own, spins in zip(lines, scenes, strict=True):
        for density, frequency in spins:
            _deposit(own, density, frequency, steps, places, weights, acquisition.pixels_per_hertz)
    across, down = (_spread_along(axis, grid, box, acquisition.voxel, blurred) for axis in (0, 1))
    planes = across @ lines.reshape(len(scenes) * len(weights), grid.shape[0], -1)
    planes = planes.reshape(len(scenes), len(weights), -1, halves, _TOGETHER).transpose(
        0, 1, 4, 2, 3
    )
    planes = np.ascontiguousarray(planes).reshape(len(scenes), -1, *planes.shape[3:])[:, :bins]
    sinc = _sinc(_SPLINE_VARIANCE + blurred * float(places[1, 0]) ** 2 / 12)
    nodes, widths = first + np.arange(halves, dtype="f4") / 2, np.ones(halves, "f4")
    along = [
        _spread(sinc, box[2].start, box[2].stop, nodes + shift, widths).T
        for shift in (shifts if any(shifts) else [0.0])
    ]
    rows = planes @ np.array(along)
    return np.asarray(down @ rows.reshape(len(scenes), bins, len(across), grid.shape[1], -1))


def _spread_along(axis: int, grid: Grid, box: Box, voxel: Reals, blurred: bool) -> Reals:
    """(voxel, node): what each node along an axis gives each voxel."""
    nodes, widths = grid.nodes[axis] / float(voxel[axis]), grid.widths[axis] / float(voxel[axis])
    sinc = _sinc(blurred * float(widths[0]) ** 2 / 12)
    return _spread(sinc, box[axis].start, box[axis].stop, nodes, widths)


def _sinc(variance: float) -> Reals:
    """In steps from 0, and sharpened so as to undo a blur of that variance, in voxels²."""
    return _sharpened_sinc(round(variance, 4))


@functools.lru_cache(maxsize=32)
def _sharpened_sinc(variance: float) -> Reals:
    count = 2 * _SINC_REACH * _SINC_STEPS
    cycles = np.arange(_SINC_REACH + 1) / (2 * _SINC_REACH)
    gain = np.exp(2 * np.pi**2 * variance * cycles**2)
    gain[-1] /= 2
    return np.asarray(np.fft.irfft(gain, count)[: count // 2] * _SINC_STEPS, np.float32)


@kernel
def _spread(sinc: Reals, start: int, stop: int, nodes: Reals, widths: Reals) -> Reals:
    weights = np.zeros((stop - start, len(nodes)), np.float32)
    for voxel in range(stop - start):
        for n in range(len(nodes)):
            place = abs(start + voxel - nodes[n]) * _SINC_STEPS
            i = int(place)
            if i + 1 < len(sinc):
                weights[voxel, n] = widths[n] * (sinc[i] + (place - i) * (sinc[i + 1] - sinc[i]))
    return weights


@functools.lru_cache(maxsize=16)
def _weight_table(protocol: Protocol) -> tuple[float, Reals]:
    """The lowest frequency, and (group of bins, step, bin), which falls to 0 at both ends."""
    reach = 2 * protocol.refocusing_bandwidth
    lowest, highest = min(protocol.bin_offsets) - reach, max(protocol.bin_offsets) + reach
    weights = protocol.weights(np.arange(lowest, highest, _HERTZ_A_STEP))
    weights = np.pad(weights, ((0, -len(weights) % _TOGETHER), (0, 0)))
    table = weights.reshape(-1, _TOGETHER, weights.shape[1]).transpose(0, 2, 1)
    return lowest, np.ascontiguousarray(table, np.float32)


@kernel
def _deposit(
    lines: Reals,
    density: Reals,
    frequency: Reals,
    steps: Reals,
    places: Reals,
    weights: Reals,
    pixels_per_hertz: float,
) -> None:
    """Add each spin to the three half pixels nearest to where the readout puts it."""
    f4, index = np.float32, np.uintp
    depth, height, width = density.shape
    halves, shift = lines.shape[3], f4(2 * pixels_per_hertz)
    last_step, last_half = f4(weights.shape[1] - 1), f4(halves - 1.5)
    flat, table = lines.reshape(-1), weights.reshape(-1)
    for group in range(len(weights)):
        for z in range(depth):
            for y in range(height):
                line = ((group * depth + z) * height + y) * halves - 1
                for x in range(width):
                    amount, hertz = density[z, y, x] * places[1, x], frequency[z, y, x]
                    step = steps[z] + hertz * f4(1 / _HERTZ_A_STEP) + f4(0.5)
                    place = places[0, x] + hertz * shift
                    if not (amount != 0 and 0 <= step < last_step and 0.5 <= place < last_half):
                        continue
                    nearest = np.int32(place + f4(0.5))
                    past = place - f4(nearest)
                    before = amount * f4(0.5) * (f4(0.5) - past) * (f4(0.5) - past)
                    after = before + amount * past
                    middle = amount - before - after
                    source = (group * weights.shape[1] + np.int32(step)) * _TOGETHER
                    target = (line + nearest) * _TOGETHER
                    for b in range(_TOGETHER):
                        weight = table[index(source + b)]
                        flat[index(target + b)] += before * weight
                        flat[index(target + _TOGETHER + b)] += middle * weight
                        flat[index(target + 2 * _TOGETHER + b)] += after * weight
