"""Tells heat from phase that the background fit merely failed to follow, and blanks the latter.

Every excursion of more than a few degrees is a hill (or hollow) of the residual. It is believed
only if it looks like heat:

- It peaks inside the tissue. A field from outside is harmonic, and so peaks at the edge.
- The magnitude changes across its flank no more than heat explains. Fat and vessels change more.
- It has no lobe of the other sign beside it, as a dipole or a misregistered edge has.
"""

import numpy as np

from inbore.arrays import Integers, Reals
from inbore.numerics.jit import kernel

_LEAST_EXCURSION = 3.0
"""°C. Lower hills, and those within 4 standard deviations of noise, are left alone."""
_SAME_HILL = 1 / 3
"""Two peaks are one hill if the saddle between them is above this share of the lower."""
_MOST_OPEN_FLANK = 0.2
_SIGNAL_LOSS = 0.03
"""The most that heat lowers the log of the magnitude, per °C."""
_SIGNAL_MARGIN = 0.15
_OPPOSITE_HEIGHT, _OPPOSITE_AREA = 0.3, 0.3
"""The shares of a hill's height and area from which a neighbour of the other sign is a lobe."""


def blank_implausible(shift: Reals, snr: Reals, radians_per_degree: float) -> None:
    """Set to NaN the doubtful voxels of a (z, y, x) phase shift, slice by slice.

    `snr` is 0 where there is no measurement, and `shift` must be finite.
    """
    foot = _LEAST_EXCURSION / 2 * abs(radians_per_degree)
    for plane, quality in zip(shift, snr, strict=True):
        voxels, heights = _above_foot(plane, quality, foot)
        if len(voxels):
            highest_first = voxels[np.argsort(-heights)]
            hills = _flood(plane, highest_first)
            _blank(plane, quality, highest_first, hills, foot, radians_per_degree)


@kernel
def _above_foot(plane: Reals, snr: Reals, foot: float) -> tuple[Integers, Reals]:
    values, qualities = plane.ravel(), snr.ravel()
    voxels, heights = np.empty(len(values), np.int64), np.empty(len(values))
    count = 0
    for i in range(len(values)):
        if abs(values[i]) > foot and abs(values[i]) * qualities[i] > 2:
            voxels[count], heights[count] = i, abs(values[i])
            count += 1
    return voxels[:count], heights[:count]


@kernel
def _summit(parents: Integers, rank: int) -> int:
    while parents[rank] != rank:
        parents[rank] = parents[parents[rank]]
        rank = parents[rank]
    return rank


@kernel
def _flood(plane: Reals, voxels: Integers) -> Integers:
    """For each of `voxels`, which descend in |value|, the rank of the summit of its hill."""
    width, values = plane.shape[1], plane.ravel()
    ranks = np.full(plane.size, -1)
    parents = np.arange(len(voxels))
    for rank, voxel in enumerate(voxels):
        ranks[voxel] = rank
        x = voxel % width
        for step in (-1, 1, -width, width):
            neighbour = voxel + step
            if (step == -1 and x == 0) or (step == 1 and x == width - 1):
                continue
            if not 0 <= neighbour < plane.size or ranks[neighbour] < 0:
                continue
            if values[neighbour] * values[voxel] < 0:
                continue
            own, other = _summit(parents, rank), _summit(parents, ranks[neighbour])
            higher, lower = min(own, other), max(own, other)
            if abs(values[voxel]) > _SAME_HILL * abs(values[voxels[lower]]):
                parents[lower] = higher
    for rank in range(len(voxels)):
        parents[rank] = parents[parents[rank]]
    return parents


@kernel
def _blank(
    plane: Reals, snr: Reals, voxels: Integers, hills: Integers, foot: float, per_degree: float
) -> None:
    values = plane.ravel()
    starts = np.zeros(len(voxels) + 1, np.int64)
    for hill in hills:
        starts[hill + 1] += 1
    for hill in range(len(voxels)):
        starts[hill + 1] += starts[hill]
    by_hill, ends = np.empty(len(voxels), np.int64), starts.copy()
    for rank, hill in enumerate(hills):
        by_hill[ends[hill]] = voxels[rank]
        ends[hill] += 1

    doubtful = np.zeros(len(voxels), np.bool_)
    for hill, summit in enumerate(voxels):
        members = by_hill[starts[hill] : starts[hill + 1]]
        peak = abs(values[summit])
        if not len(members) or peak < 2 * foot or peak * snr.ravel()[summit] < 4:
            continue
        # A stray voxel may be the summit, so the height is taken a little below it.
        half_height = values[members[len(members) // 10]] / 2
        size = 0
        while size < len(members) and values[members[size]] / half_height > 1:
            size += 1
        core = members[:size]
        doubtful[hill] = not _has_thermal_flank(
            plane, snr, core, half_height, per_degree
        ) or _has_opposite_lobe(plane, snr, core, half_height)
    for rank, voxel in enumerate(voxels):
        if doubtful[hills[rank]]:
            values[voxel] = np.nan


@kernel
def _has_thermal_flank(
    plane: Reals, snr: Reals, core: Integers, half_height: float, per_degree: float
) -> bool:
    """Whether tissue surrounds the core, with no more change of magnitude than heat explains."""
    height, width = plane.shape
    closed = open_ = 0
    brightening = warming = noise = 0.0
    for voxel in core:
        y, x = voxel // width, voxel % width
        for dy, dx in ((0, 1), (0, -1), (1, 0), (-1, 0)):
            j, i, gap = y + dy, x + dx, 0
            while gap < 3 and 0 <= j < height and 0 <= i < width and snr[j, i] == 0:
                j, i, gap = j + dy, i + dx, gap + 1
            in_tissue = 0 <= j < height and 0 <= i < width and snr[j, i] > 0
            if in_tissue and plane[j, i] / half_height > 1:
                continue  # Still in the core, perhaps past a dead voxel or a fibre.
            if gap or not in_tissue:
                open_ += 1
                continue
            if 0 <= j + dy < height and 0 <= i + dx < width and snr[j + dy, i + dx] > 0:
                j, i = j + dy, i + dx  # An edge's partial volume spans a voxel.
            closed += 1
            brightening += np.log(snr[y, x] / snr[j, i])
            warming += (plane[y, x] - plane[j, i]) / per_degree
            noise += 1 / snr[y, x]
    if open_ > _MOST_OPEN_FLANK * (open_ + closed) or not closed:
        return False
    margin = _SIGNAL_MARGIN * closed + 3 * noise / np.sqrt(len(core))
    thermal = -_SIGNAL_LOSS * warming
    return bool(min(thermal, 0) - margin < brightening < max(thermal, 0) + margin)


@kernel
def _has_opposite_lobe(plane: Reals, snr: Reals, core: Integers, half_height: float) -> bool:
    height, width = plane.shape
    top, bottom, left, right = height, 0, width, 0
    for voxel in core:
        top, bottom = min(top, voxel // width), max(bottom, voxel // width)
        left, right = min(left, voxel % width), max(right, voxel % width)
    reach = 2 + int(np.sqrt(len(core) / np.pi))
    opposite = 0
    for y in range(max(0, top - reach), min(height, bottom + reach + 1)):
        for x in range(max(0, left - reach), min(width, right + reach + 1)):
            if -plane[y, x] / half_height > 2 * _OPPOSITE_HEIGHT:
                opposite += abs(plane[y, x]) * snr[y, x] > 3
    return opposite > _OPPOSITE_AREA * len(core)
