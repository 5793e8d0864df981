"""From the slab's own axes back to the scan's."""

import numpy as np

from inbore.arrays import Reals
from inbore.marker.acquisition import Acquisition, Box
from inbore.marker.result import View


def view_of(acquisition: Acquisition, box: Box, measured: Reals, modelled: Reals | None) -> View:
    """Both arrays are (bin, slab, phase, readout), of the box."""
    affine = np.eye(4)
    affine[:3, acquisition.order] = acquisition.axes * acquisition.voxel
    affine[:3, 3] = acquisition.to_ras(acquisition.corners(box)[0])
    turned = acquisition.to_series_axes
    return View(
        affine, turned(measured).copy(), None if modelled is None else turned(modelled).copy()
    )
