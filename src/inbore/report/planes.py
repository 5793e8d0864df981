"""A volume's own planes through a point, turned as radiologists view them."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from nibabel.affines import apply_affine
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation

from inbore.arrays import Reals

UNMEASURED = "#c9c9c9"
_NAMES = "sagittal", "coronal", "axial"


@dataclass(frozen=True, eq=False)
class Plane:
    normal: int
    """The RAS axis that is nearest to it."""
    values: Reals
    """(across, up)."""
    affine: Reals
    """Of the volume, whose axes run as nearly along R, A and S as they can."""
    centre: Reals
    """The point, RAS mm."""

    @property
    def name(self) -> str:
        return _NAMES[self.normal]

    @property
    def title(self) -> str:
        return (
            f"{self.name.title()}, through {'RAS'[self.normal]} {self.centre[self.normal]:z.1f} mm"
        )

    def place(self, point: Reals) -> tuple[float, float]:
        """On the drawing: RAS mm at the centre, and along the image's own axes from there."""
        offset = np.linalg.solve(self.affine[:3, :3], np.subtract(point, self.centre))
        across, up = np.delete(
            self.centre + offset * np.linalg.norm(self.affine[:3, :3], axis=0), self.normal
        )
        return float(across), float(up)

    def draw(self, axes: Axes, colours: str, limits: tuple[float, float]) -> AxesImage:
        corners = np.insert(np.array([(0, 0), self.values.shape]) - 0.5, self.normal, 0, axis=1)
        (left, bottom), (right, top) = map(self.place, apply_affine(self.affine, corners))
        picture = axes.imshow(
            self.values.T,
            colours,
            vmin=limits[0],
            vmax=limits[1],
            interpolation="none",
            origin="lower",
            extent=(left, right, bottom, top),
        )
        across, up = (f"{letter} (mm)" for letter in np.delete(list("RAS"), self.normal))
        # The patient's right, or front, is on the left.
        axes.set(xlim=(right, left), ylim=(bottom, top), facecolor=UNMEASURED)
        axes.set_xlabel(across, fontsize=8, labelpad=1)
        axes.set_ylabel(up, fontsize=8, labelpad=1)
        axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
        axes.tick_params(labelsize=7)
        return picture


def planes_through(volume: Reals, affine: Reals, point: Reals) -> list[Plane]:
    turn = io_orientation(affine)
    turned, affine = apply_orientation(volume, turn), affine @ inv_ornt_aff(turn, volume.shape)
    voxel = np.rint(apply_affine(np.linalg.inv(affine), point)).astype(int)
    return [Plane(n, turned.take(voxel[n], n, mode="clip"), affine, point) for n in range(3)]
