"""Brings each frame on to the first one's anatomy, a slice at a time."""

from dataclasses import dataclass

import numpy as np

from inbore.arrays import Complexes, Mask, Reals
from inbore.errors import BackgroundModelError
from inbore.numerics.cells import Box, bounding_box, grown
from inbore.numerics.noise import root_sum_of_squares
from inbore.numerics.registration import Template
from inbore.numerics.warping import Displacement, nearest, warped
from inbore.thermometry.patch import Slab

_MARGIN = 4
"""Voxels round the tissue, so that its outline takes part."""
_MOST_MISMATCH = 0.3
_LANDMARKS = 64
_LOOK_OF_A_VOXEL = 0.1
"""The RMS change of magnitude, over bright tissue's, that counts as a voxel of motion."""
_HOT = 4.0
"""Standard deviations of noise."""


@dataclass(frozen=True)
class Aligned:
    """A slab's images on the anatomy's box."""

    images: Complexes
    """(channel, z, y, x); 0 where there is nothing."""
    displacements: list[Displacement | None]
    """For each slice; None if it has not moved."""
    place: Reals
    """The displacement at some landmarks, scaled so that its norm is their RMS, voxels."""
    look: Reals
    """The anatomy once it is displaced, scaled to count as `place` does."""

    @property
    def state(self) -> Reals:
        return np.concatenate([self.place, self.look])

    @property
    def is_deformed(self) -> bool:
        return any(each and each.y[0, 0] != each.y[-1, -1] for each in self.displacements)

    @property
    def motion(self) -> float:
        """Voxels."""
        return float(np.sqrt(np.sum(self.place**2)))


def early_magnitude(images: Complexes, echoes: int) -> Reals:
    """Of the first quarter of the echoes. The later ones' changes with the field, where that is
    steep, as if the tissue had moved."""
    early = images.reshape(-1, echoes, *images.shape[1:])[:, : -(-echoes // 4)]
    return root_sum_of_squares(np.ascontiguousarray(early).reshape(-1, *images.shape[1:]))


def _shown(slab: Slab) -> Reals:
    return slab.signal.magnitude if slab.echoes == 1 else early_magnitude(slab.images, slab.echoes)


class Anatomy:
    """The first frame of a slab. Unless it `follows` motion, it only cuts frames to its box."""

    def __init__(self, first: Slab, follows: bool) -> None:
        signal = first.signal
        # Dim tissue may pass for noise until a second frame shows what the noise is.
        tissue = signal.with_noise(0).mask
        inside = tissue if first.region is None else tissue & first.region
        self.box: Box = grown(bounding_box(inside), _MARGIN, tissue.shape)
        self._whole = grown(bounding_box(tissue), _MARGIN, tissue.shape)[1:]
        self._magnitude, self._noise = _shown(first).copy(), signal.noise
        slices = range(len(tissue))[self.box[0]]
        self._watched = [z for z in slices if follows and signal.mask[z].any()]
        voxels = np.flatnonzero(first.support[self.box])
        self._landmarks = np.unravel_index(
            voxels[:: len(voxels) // (_LANDMARKS * len(slices)) | 1], inside[self.box].shape
        )
        self._dimming: Reals | None = None
        self._templates = self._made_templates()

    def follow(self, slab: Slab) -> Aligned:
        """Refuses a frame whose anatomy is no displacement of the first one's."""
        displacements: list[Displacement | None] = [None] * (self.box[0].stop - self.box[0].start)
        looks, magnitude = [], _shown(slab)
        for z, template in self._templates.items():
            dimming = None if self._dimming is None else self._dimming[z][self._whole]
            match = template.match(magnitude[z], dimming)
            if match.mismatch > _MOST_MISMATCH:
                raise BackgroundModelError(
                    "The anatomy does not match the first frame's, however it is moved within the "
                    "slice. The frame is corrupt, or the patient moved through the slice: take a "
                    "new baseline."
                )
            looks.append(match.look)
            if len(match.coefficients):
                displacements[z - self.box[0].start] = template.displacement(match, self.box[1:])
        return self._aligned(slab, displacements, looks)

    def unmoved(self, slab: Slab) -> Aligned:
        looks = [template.look for template in self._templates.values()]
        return self._aligned(slab, [None] * (self.box[0].stop - self.box[0].start), looks)

    def carried(self, values: Reals, aligned: Aligned) -> Reals:
        """A (z, y, x) map of the aligned frame, on the box."""
        pairs = zip(values[self.box[0]], aligned.displacements, strict=True)
        return np.array([p[self.box[1:]] if d is None else nearest(p, d) for p, d in pairs])

    def renew(self, magnitude: Reals, noise: float) -> None:
        """With a later or less noisy image of the box."""
        np.copyto(self._magnitude[self.box], magnitude, where=magnitude > 0)
        self._noise, self._dimming = noise, None
        self._templates = self._made_templates()

    def expect(self, shift: Reals, snr: Reals, loss: Reals, lost: Mask) -> None:
        """Heat darkens tissue, which would pass for motion, so the next frame is taken to be as
        dark as this one. `loss` is the magnitude over the baseline's."""
        if not self._watched:
            return
        hot = (np.abs(shift) * snr > _HOT) & (loss > 0)
        heat, weight = shift[hot], snr[hot] ** 2
        slope = np.sum(weight * heat * np.log(loss[hot])) / (np.sum(weight * heat**2) + _HOT**2)
        self._dimming = np.zeros(self._magnitude.shape)
        self._dimming[self.box][hot] = slope * heat
        self._dimming[self.box][lost] = -1

    def _made_templates(self) -> dict[int, Template]:
        return {z: Template(self._magnitude[z], self._whole, self._noise) for z in self._watched}

    def _aligned(
        self, slab: Slab, displacements: list[Displacement | None], looks: list[Reals]
    ) -> Aligned:
        images, (_, rows, columns) = slab.finite_images[:, self.box[0]], self.box
        planes = [
            images[:, z, rows, columns] if moved is None else warped(images[:, z], moved)
            for z, moved in enumerate(displacements)
        ]
        z, y, x = self._landmarks
        state = np.zeros((2, len(z)))
        for index, moved in enumerate(displacements):
            if moved is not None:
                own = z == index
                state[:, own] = moved.y[y[own], x[own]], moved.x[y[own], x[own]]
        stacked = planes[0][:, None] if len(planes) == 1 else np.stack(planes, axis=1)
        look = np.ravel(looks) / (_LOOK_OF_A_VOXEL * (np.size(looks) or 1) ** 0.5)
        place = state.ravel() / len(z) ** 0.5
        return Aligned(np.ascontiguousarray(stacked), displacements, place, look)
