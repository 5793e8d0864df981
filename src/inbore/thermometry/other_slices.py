"""False heat that only the neighbouring slices give away."""

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.numerics.hills import find_hills
from inbore.thermometry.screening import LEAST_EXCURSION, SAME_HILL

_SMALLEST_FIELD, _FASTEST_DECAY = 9, 0.2
"""Of a field from another slice: its voxels, and the share of it that the next slice keeps."""


def fields_from_other_slices(degrees: Reals) -> Mask:
    """Blank, and mark, each hill of a map that rises, slice by slice, towards unmeasured voxels.

    Air beneath a slice, as a sinus is beneath the brain, gives it a peak just like a hot spot's.
    """
    measured = ~np.isnan(degrees)
    for stack in (degrees, degrees[::-1]):
        for before, plane, after in zip(stack, stack[1:], stack[2:], strict=False):
            heights = np.abs(plane)
            if not ((heights > LEAST_EXCURSION) & np.isnan(before)).any() or np.isnan(after).all():
                continue
            hills = find_hills(plane.astype(float), heights > LEAST_EXCURSION / 2, SAME_HILL)
            for hill in np.flatnonzero(np.diff(hills.starts) >= _SMALLEST_FIELD):
                members = hills.voxels[hills.starts[hill] : hills.starts[hill + 1]]
                peak = heights.flat[members[0]]
                core = members[heights.flat[members] > peak / 2]
                decay = np.nan_to_num(after.flat[core]).sum() / plane.flat[core].sum()
                lost_before, lost_after = (
                    np.isnan(s.flat[core]).mean() > 0.5 for s in (before, after)
                )
                rises = lost_after or _FASTEST_DECAY < decay < 1
                if peak > LEAST_EXCURSION and lost_before and rises:
                    plane.flat[members] = np.nan
    return measured & np.isnan(degrees)
