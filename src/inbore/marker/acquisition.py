"""The protocol on a scan's own grid.

Throughout the package, arrays are (bin, slab, phase, readout), and a point is in mm along those
three axes from the first voxel's centre.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from inbore.arrays import Reals
from inbore.errors import InputError
from inbore.marker.protocol import Protocol
from inbore.physics import HERTZ_PER_TESLA, hertz_per_ppm

Box = tuple[slice, slice, slice]

_MOST_SHEAR = 0.02
_LEAST_ALIGNMENT = 0.75
"""The cosine between a stated direction and the image axis that it is taken to mean."""


@dataclass(frozen=True, eq=False)
class Acquisition:
    protocol: Protocol
    shape: tuple[int, ...]
    order: tuple[int, int, int]
    """Which of the series' axes is the slab's, the phase's and the readout's."""
    voxel: Reals
    """mm."""
    axes: Reals
    """Each column is an axis, as a unit vector in RAS."""
    origin: Reals
    """RAS mm."""

    @classmethod
    def of(cls, protocol: Protocol, affine: Reals, shape: tuple[int, ...]) -> Acquisition:
        voxel = np.linalg.norm(affine[:3, :3], axis=0)
        axes = affine[:3, :3] / voxel
        if np.abs(axes.T @ axes - np.eye(3)).max() > _MOST_SHEAR:
            raise InputError("The scan's axes are not at right angles. Give it as it was acquired.")
        readout = _axis_along(axes, protocol.readout_direction, "ReadoutDirection")
        slab = _axis_along(axes, protocol.slab_direction, "SlabDirection")
        if slab == readout:
            raise InputError("SlabDirection and ReadoutDirection are the same axis. Correct one.")
        order = slab, 3 - slab - readout, readout
        sizes, turn = tuple(shape[axis] for axis in order), list(order)
        return cls(protocol, sizes, order, voxel[turn], axes[:, turn], affine[:3, 3])

    def but(self, **changes: Any) -> Acquisition:
        """With those of the protocol's fields changed."""
        return replace(self, protocol=replace(self.protocol, **changes))

    def reversed(self, direction: str) -> Acquisition:
        return self.but(
            **{direction: tuple(0.0 - part for part in getattr(self.protocol, direction))}
        )

    def read_across(self) -> Acquisition:
        """With the readout along this one's phase axis."""
        turn, (slab, phase, readout) = [0, 2, 1], self.order
        direction = tuple((self.axes[:, 1].round(3) + 0.0).tolist())
        return replace(
            self.but(readout_direction=direction),
            shape=tuple(self.shape[n] for n in turn),
            order=(slab, readout, phase),
            voxel=self.voxel[turn],
            axes=self.axes[:, turn],
        )

    @property
    def whole(self) -> Box:
        return slice(0, self.shape[0]), slice(0, self.shape[1]), slice(0, self.shape[2])

    @cached_property
    def b0(self) -> Reals:
        return np.array(self.axes[2])

    @cached_property
    def hertz_per_ppm(self) -> float:
        return hertz_per_ppm(self.protocol.field_strength, 1)

    @cached_property
    def pixels_per_hertz(self) -> float:
        """How far along the readout axis a spin is displaced."""
        sign = np.sign(self.axes[:, 2] @ self.protocol.readout_direction)
        return float(sign / self.protocol.pixel_bandwidth)

    @cached_property
    def bin_shifts(self) -> Reals:
        """Pixels by which the receiver's frequency displaces each bin's whole image."""
        follows = self.protocol.demodulation == "bin"
        return np.multiply(self.protocol.bin_offsets, -self.pixels_per_hertz * follows)

    @cached_property
    def _slab(self) -> tuple[float, float]:
        stated, protocol = self.protocol.slab_centre, self.protocol
        middle = (self.shape[0] - 1) / 2 * self.voxel[0]
        sign = np.sign(self.axes[:, 0] @ protocol.slab_direction)
        slope = sign * HERTZ_PER_TESLA * 1e-6 * protocol.slab_gradient
        return float(slope), float(middle if stated is None else self.from_ras(stated)[0])

    def slab_frequency(self, height: Reals) -> Reals:
        """What the selection gradient adds during the RF, Hz, at `height` mm up the slab."""
        slope, centre = self._slab
        return slope * (height - centre)

    @cached_property
    def slice_frequencies(self) -> Reals:
        """That, at each slice's centre."""
        return self.slab_frequency(self.centres(self.whole)[0])

    def slice_weights(self, frequency: Reals | float = 0.0, slices: slice = slice(None)) -> Reals:
        """(bin, slice): the signal of tissue that is `frequency` Hz off resonance."""
        return self.protocol.weights(self.slice_frequencies[slices] + frequency)

    def to_ras(self, point: ArrayLike) -> Reals:
        return np.asarray(self.origin + self.axes @ np.asarray(point))

    def from_ras(self, point: ArrayLike) -> Reals:
        return np.linalg.solve(self.axes, np.subtract(point, self.origin))

    def to_series_axes(self, values: Reals) -> Reals:
        """From (..., slab, phase, readout) to (x, y, z, ...)."""
        return np.moveaxis(values, (-3, -2, -1), self.order)

    def box(self, low: Reals, high: Reals) -> Box:
        """The voxels between two corners, as far as the scan reaches; never none."""
        first = np.clip(np.ceil(low / self.voxel), 0, np.subtract(self.shape, 1))
        stop = np.clip(np.floor(high / self.voxel) + 1, first + 1, self.shape)
        z, y, x = (slice(int(a), int(b)) for a, b in zip(first, stop, strict=True))
        return z, y, x

    def centres(self, box: Box) -> list[Reals]:
        """Of its voxels, mm, along each axis."""
        return [np.arange(s.start, s.stop) * size for s, size in zip(box, self.voxel, strict=True)]

    def corners(self, box: Box) -> Reals:
        """The centres of its first and last voxels."""
        return np.asarray(self.voxel * np.transpose([(s.start, s.stop - 1) for s in box]))

    def points(self, box: Box) -> Reals:
        """(slab, phase, readout, 3): each voxel's centre."""
        return np.stack(np.meshgrid(*self.centres(box), indexing="ij"), axis=-1)

    def distances(self, box: Box, point: Reals) -> Reals:
        z, y, x = np.ix_(*(along - p for along, p in zip(self.centres(box), point, strict=True)))
        return np.asarray(np.sqrt(z * z + y * y + x * x))


def _axis_along(axes: Reals, direction: tuple[float, ...], key: str) -> int:
    """Gradients follow the image's axes, so a tilted scan may still give the nearest RAS axis."""
    cosines = np.abs(np.divide(direction, np.linalg.norm(direction)) @ axes)
    if cosines.max() < _LEAST_ALIGNMENT:
        listed = ", ".join(str(axis) for axis in (axes.T.round(2) + 0.0).tolist())
        raise InputError(
            f"{key} {list(direction)} lies along none of the image's axes, which are {listed}. "
            "Give one of those, or its opposite."
        )
    return int(cosines.argmax())
