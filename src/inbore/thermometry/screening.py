"""Tells heat from phase that the background fit merely failed to follow.

Every excursion of more than a few degrees is a hill, or a hollow, of the residual. Its core is the
part above half its height. With no baseline, or after motion, a hill is believed only if:

- it stands well above the fit's own misfit;
- tissue surrounds the core, in the slice and through it: a field from outside peaks at the edge;
- the magnitude changes across its flank no more than heat explains, unlike fat's or a vessel's;
- no lobe of the other sign lies beside it, as one does by a dipole or a misregistered edge.

Against a baseline that still fits, anatomy has cancelled and only a change of field can mislead.
Then a hill is doubted only if it rises to the object's outline, or lies between opposite lobes.
Fat would show a field from outside, so against fat only the lobes count.
"""

from enum import Enum, auto

import numpy as np

from inbore.arrays import Integers, Mask, Reals
from inbore.numerics.hills import Hills, find_hills
from inbore.numerics.jit import kernel

LEAST_EXCURSION = 3.0
"""°C. Lower hills, and those within 4 standard deviations of noise, are left alone."""
_LEAST_CONTRAST = 6.0
"""A hill's height over the misfit."""
_CLEAN_FIT = 0.1
"""°C. With more misfit than this, the tissue's rim is too rough to take a flank on trust."""
SAME_HILL = 1 / 3
_MOST_OPEN_FLANK = 0.2
_LOSS_WHEN_HOT, _GAIN_WHEN_COLD = 0.02, 0.01
"""The most that 1 °C changes the log of the magnitude."""
_SIGNAL_MARGIN = 0.15
_DARK = 0.75
_LOBE_HEIGHT, _LOBE_AREA = 0.3, 0.2
"""The shares of a hill's height and core from which a neighbour of the other sign is a lobe."""


class Rules(Enum):
    ONE_FRAME = auto()
    BASELINE = auto()
    FAT = auto()


def implausible(
    shift: Reals, snr: Reals, radians_per_degree: float, misfit: float, rules: Rules
) -> Mask:
    """The doubtful voxels of a finite (z, y, x) phase shift. `snr` is 0 off the tissue."""
    foot = LEAST_EXCURSION / 2 * abs(radians_per_degree)
    doubtful = np.zeros(shift.shape, bool)
    for plane, quality, marks in zip(shift, snr, doubtful, strict=True):
        hills = find_hills(plane, _high_ground(plane, quality, foot), SAME_HILL)
        strict, by_outline = rules is Rules.ONE_FRAME, rules is Rules.BASELINE
        _mark(marks, plane, quality, hills, radians_per_degree, misfit, strict, by_outline)
    return doubtful


@kernel
def _high_ground(plane: Reals, snr: Reals, foot: float) -> Mask:
    values, qualities, high = plane.ravel(), snr.ravel(), np.empty(plane.size, np.bool_)
    for i in range(len(values)):
        high[i] = (abs(values[i]) > foot) & (abs(values[i]) * qualities[i] > 2)
    return high.reshape(plane.shape)


@kernel
def _mark(
    marks: Mask,
    plane: Reals,
    snr: Reals,
    hills: Hills,
    per_degree: float,
    misfit: float,
    strict: bool,
    by_outline: bool,
) -> None:
    values, qualities = plane.ravel(), snr.ravel()
    areas = np.zeros(len(hills.voxels), np.int64)
    for hill in range(len(hills.voxels)):
        if hills.starts[hill] == hills.starts[hill + 1]:
            continue
        members = hills.voxels[hills.starts[hill] : hills.starts[hill + 1]]
        peak = abs(values[members[0]])
        if peak < LEAST_EXCURSION * abs(per_degree) or peak * qualities[members[0]] < 4:
            continue
        # A stray voxel may be the summit, so the height is taken a little below it.
        half_height = values[members[len(members) // 10]] / 2
        size = 0
        while size < len(members) and values[members[size]] / half_height > 1:
            size += 1
        core = members[:size]
        closed, open_, outline, thermal = _flank(
            plane, snr, core, half_height, per_degree, misfit > _CLEAN_FIT
        )
        lobes = _opposite_lobes(plane, snr, hills.labels, core, half_height, areas)
        if strict:
            doubtful = open_ > _MOST_OPEN_FLANK * (open_ + closed) or not thermal or lobes > 0
        else:  # A vial that is warm all through has an outline, but no slope up to it.
            rises = min(outline, closed) > _MOST_OPEN_FLANK * (open_ + closed)
            doubtful = (by_outline and rises) or lobes > 1
        if doubtful:
            for voxel in members:
                marks.ravel()[voxel] = True
        elif strict and 2 * abs(half_height / per_degree) < _LEAST_CONTRAST * misfit:
            for voxel in members:  # Its foot is no worse than the rest of the map.
                marks.ravel()[voxel] = abs(values[voxel] / per_degree) > LEAST_EXCURSION


@kernel
def _flank(
    plane: Reals, snr: Reals, core: Integers, half_height: float, per_degree: float, to_foot: bool
) -> tuple[int, int, int, bool]:
    """Sort the steps out of the core, and judge the magnitude across those that stay in tissue.

    Returns how many lead smoothly down, how many do not, how many of those leave the object for
    good, and whether heat explains the change of magnitude across most of the first.
    With `to_foot`, a step leads down only if the tissue goes on to the hill's foot.
    """
    height, width = plane.shape
    closed = open_ = outline = too_dark = too_bright = 0
    for voxel in core:
        y, x = voxel // width, voxel % width
        for dy, dx in ((0, 1), (0, -1), (1, 0), (-1, 0)):
            j, i, gap = y + dy, x + dx, 0
            while 0 <= j < height and 0 <= i < width and snr[j, i] == 0:
                j, i, gap = j + dy, i + dx, gap + 1
            in_tissue = 0 <= j < height and 0 <= i < width
            if in_tissue and gap <= 3 and plane[j, i] / half_height > 1:
                continue  # Still in the core, perhaps past a dead voxel or a fibre.
            if gap or not in_tissue or abs(plane[y, x] - plane[j, i]) > np.pi:
                open_, outline = open_ + 1, outline + (not in_tissue)
                continue
            if to_foot and not _reaches_foot(plane, snr, j, i, dy, dx, half_height):
                open_ += 1
                continue
            if 0 <= j + dy < height and 0 <= i + dx < width and snr[j + dy, i + dx] > 0:
                j, i = j + dy, i + dx  # An edge's partial volume spans a voxel.
            closed += 1
            brightening = np.log(snr[y, x] / snr[j, i])
            warming = (plane[y, x] - plane[j, i]) / per_degree
            margin = _SIGNAL_MARGIN + 1 / snr[y, x]
            too_dark += brightening < -_LOSS_WHEN_HOT * max(warming, 0) - margin
            too_bright += brightening > -_GAIN_WHEN_COLD * min(warming, 0) + margin
    return closed, open_, outline, 2 * max(too_dark, too_bright) <= closed


@kernel
def _reaches_foot(
    plane: Reals, snr: Reals, y: int, x: int, dy: int, dx: int, half_height: float
) -> bool:
    """Whether a straight walk finds two voxels below a quarter height before the tissue ends."""
    low = gap = 0
    while 0 <= y < plane.shape[0] and 0 <= x < plane.shape[1] and gap < 2 and low < 2:
        gap = gap + 1 if snr[y, x] == 0 else 0
        low += gap == 0 and plane[y, x] / half_height < 0.5
        y, x = y + dy, x + dx
    return low == 2


@kernel
def _opposite_lobes(
    plane: Reals, snr: Reals, labels: Integers, core: Integers, half_height: float, areas: Integers
) -> int:
    """How many hills of the other sign have a sizeable part within a radius of the core.

    Dark voxels do not count: they are a vessel or a ventricle, which says nothing of the field.
    `areas` is scratch: a zero for each hill.
    """
    height, width = plane.shape
    top, bottom, left, right, dark = height, 0, width, 0, 0.0
    for voxel in core:
        dark += _DARK * snr.ravel()[voxel] / len(core)
        top, bottom = min(top, voxel // width), max(bottom, voxel // width)
        left, right = min(left, voxel % width), max(right, voxel % width)
    reach = 2 + int(np.sqrt(len(core) / np.pi))
    rows = range(max(0, top - reach), min(height, bottom + reach + 1))
    columns = range(max(0, left - reach), min(width, right + reach + 1))
    lobes, sizeable = 0, int(max(_LOBE_AREA * len(core), 1)) + 1
    for y in rows:
        for x in columns:
            opposite = -plane[y, x] / half_height > 2 * _LOBE_HEIGHT
            if opposite and labels[y, x] >= 0 and snr[y, x] > dark:
                areas[labels[y, x]] += 1
                lobes += areas[labels[y, x]] == sizeable
    for y in rows:
        for x in columns:
            areas[max(labels[y, x], 0)] = 0
    return lobes
