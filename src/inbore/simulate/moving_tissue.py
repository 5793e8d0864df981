"""Watery tissue that is heated while it moves in the plane of the image."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from inbore.arrays import Complexes, Mask, Reals
from inbore.physics import PRF_COEFFICIENT
from inbore.simulate.canvas import Canvas
from inbore.simulate.pennes import Points
from inbore.simulate.scanner import phasor
from inbore.simulate.treatment import SIGNAL_LOSS

KNOTS = 3
"""Of the tissue's spline to a voxel, along x and along y."""


@dataclass(frozen=True, eq=False)
class MovingTissue:
    """A quadratic spline, so that it has a value at every point and moving it blurs nothing."""

    canvas: Canvas
    coefficients: Complexes
    body: Mask
    """Its voxels in the first frame."""

    @classmethod
    def of(cls, canvas: Canvas, outline: Reals, brightness: Reals, field: Reals) -> MovingTissue:
        """`field` is the tissue's own, ppm, and moves with it."""
        phase = canvas.imaging.radians_per_ppm[0] * field
        spins = canvas.filled(outline) * brightness * phasor(phase)
        return cls(canvas, spins.astype(np.complex64), canvas.voxels_in(outline))

    def magnetisation(self, origins: Points, rise: Reals, field: Reals | float = 0.0) -> Complexes:
        """(echo, x, y, z), of the tissue that lay at `origins` in the first frame.

        It is warmer by `rise`, °C, and in a further `field`, ppm.
        """
        imaging, (x, y, _) = self.canvas.imaging, origins
        knots = np.array(np.broadcast_arrays(x, y))[..., 0] / imaging.voxel + imaging.size // 2
        knots *= self.canvas.per_voxel
        slices = [
            ndimage.map_coordinates(plane, knots, order=2, prefilter=False)
            for plane in np.moveaxis(self.coefficients, 2, 0)
        ]
        phase = imaging.radians_per_ppm[0] * (PRF_COEFFICIENT * rise + field)
        return np.asarray(np.stack(slices, 2) * np.exp(-SIGNAL_LOSS * rise) * phasor(phase))[None]
