"""A cubic centimetre or two of the scan, and the images that a scene would give there."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
from scipy import ndimage

from inbore.arrays import Mask, Reals
from inbore.marker.acquisition import Acquisition, Box
from inbore.marker.air import STRAINS, Void, carved
from inbore.marker.implant import Implant
from inbore.marker.imprint import Imprint, gel, reach
from inbore.marker.scene import Metal, Scene
from inbore.marker.spins import Grid, Spins, image, images
from inbore.marker.texture import channels
from inbore.marker.tissue import Tissue

_GRADES = (20, 1.1), (40, 1.6), (60, 2.1)
"""Each drawing's faintest field, Hz, and its coarseness."""
_MOST_CELLS = 400_000
_CELL = 0.6
"""mm: of the grid on which air is drawn."""
_MARGIN = 1, 2, 2
"""Voxels beyond the patch, over which the drawn air fades."""
_NUDGE = 0.04
"""mm, for finite differences."""
_METAL_NUDGES = np.array([_NUDGE] * 3 + [0.05, 0.07, 0.07])
_NO_SHIFT = np.zeros(3)


@dataclass(frozen=True, eq=False)
class Sought:
    """The implant, drawn finely to judge a fit, roughly to steer one, and coarsely to search."""

    fine: Imprint
    rough: Imprint
    coarse: Imprint
    core: float
    """mm: about the radius of the void that it leaves. Searches take their steps from it."""
    margin: float
    """mm: how far off tissue still shows it."""

    @classmethod
    def of(cls, implant: Implant, acquisition: Acquisition) -> Sought:
        fine, rough, coarse = (
            Imprint.graded(implant, acquisition, *grade, _MOST_CELLS) for grade in _GRADES
        )
        core = 0.9 * reach(implant, acquisition, 1500)
        return cls(fine, rough, coarse, core, max(reach(implant, acquisition, 100), 3.5))


class Patch:
    """Images are (bin, slab, phase, readout). A signal is signed, and has no noise floor."""

    def __init__(self, tissue: Tissue, box: Box, sought: Sought, unseen: Mask) -> None:
        self.tissue, self.box, self.sought, self.unseen = tissue, box, sought, unseen[box]
        self.acquisition = acquisition = tissue.acquisition
        self.level: Reals = tissue.level[box]
        self.frequency = tissue.frequency_in(box)
        own = channels(acquisition, self.frequency)[box[0]]
        self.plain: Reals = own.T[0, ..., None, None].astype(np.float32)
        self.by_hertz: Reals = own.T[1, ..., None, None].astype(np.float32)
        self.measured = self._levelled(tissue.images[:, *box], tissue.mask[box])
        per_voxel = np.clip(np.round(acquisition.voxel / _CELL), 2, 8).astype(int).tolist()
        self._grid = Grid.over(box, acquisition.voxel, per_voxel, _MARGIN)
        self._air = lru_cache(maxsize=8)(self._air_image)

    def share(self, signal: Reals) -> Reals:
        """Of plain tissue's, in each voxel."""
        return np.asarray(np.sum(signal * self._projector, axis=0))

    def signal(self, scene: Scene) -> Reals:
        signal = self._air(scene.voids)
        signal = signal + self.share(signal) * (self.by_hertz * scene.shift)
        if scene.metal:
            signal += self.imprint(scene, scene.metal, self.sought.fine)
        return signal * (self.level * scene.gain)

    def imprint(self, scene: Scene, metal: Metal, imprint: Imprint) -> Reals:
        """What metal would add to the scene's signal, at a level of 1."""
        edge = imprint.grid.nodes[2][-1]
        near = [
            v for v in scene.voids if (np.abs(v.centre - metal.position) < v.extent + edge).all()
        ]
        among = partial(self._spins, near)
        return imprint(self.box, metal.position, metal.axis, metal.strength, among) * self._local

    def slopes(self, scene: Scene, signal: Reals, imprint: Imprint) -> Reals:
        """How the signal follows each of the scene's parameters."""
        level = self.level * scene.gain
        own = np.array([signal / level, self.share(signal / level) * self.by_hertz])
        voids = [self.void_slopes(void, scene) for void in scene.voids]
        if not (metal := scene.metal):
            return np.asarray(np.concatenate([own, *voids]) * level)
        here = self.imprint(scene, metal, imprint)
        for void, slopes in zip(scene.voids, voids, strict=True):
            distance, normal = void.outside(metal.position)
            if abs(distance) < 1.1 * self.sought.core:
                # A wall that moves bares or hides the tissue in which the metal shows.
                moved = void.stepped(np.r_[2 * _NUDGE * normal, 0 * void.strains])
                nudged = Scene((*scene.without(void).voids, moved))
                change = (self.imprint(nudged, metal, imprint) - here) / (2 * _NUDGE)
                arm = metal.position - distance * normal - void.centre
                advances = np.r_[normal, STRAINS[: len(void.strains)] @ arm @ normal]
                slopes += np.multiply.outer(advances.astype(np.float32), change)
        turned = [
            (self.imprint(scene, metal.stepped(step), imprint) - here) / float(step.sum())
            for step in np.diag(_METAL_NUDGES)
        ]
        return np.asarray(np.concatenate([own, *voids, turned]) * level)

    def void_slopes(self, void: Void, scene: Scene, which: slice = slice(None)) -> Reals:
        near = void.extent + min(0.6 * void.radius + 0.7, 2.5)
        grid, rest = (
            self._grid.part(void.centre - near, void.centre + near),
            scene.without(void).voids,
        )
        others = self._spins(rest, grid, _NO_SHIFT)
        nudges = _NUDGE / np.array([1] * 3 + [void.radius] * len(void.strains))
        moved = void, *map(void.stepped, np.diag(nudges)[which])
        scenes = [[carved(others, [one], self.acquisition, grid, _NO_SHIFT, rest)] for one in moved]
        seen = images(self.acquisition, self.box, grid, scenes, blurred=True)
        return np.asarray((seen[1:] - seen[0]) / nudges[which].reshape(-1, 1, 1, 1, 1), np.float32)

    def _spins(self, voids: Sequence[Void], grid: Grid, origin: Reals) -> Spins:
        return carved(gel(grid, origin, self.frequency), voids, self.acquisition, grid, origin)

    def _air_image(self, voids: tuple[Void, ...]) -> Reals:
        if not voids:
            return np.broadcast_to(self.plain, self.measured.shape)
        density, hertz = self._spins(voids, self._grid, _NO_SHIFT)
        spins = density * self._window, hertz
        return self._beyond + image(self.acquisition, self.box, self._grid, spins, blurred=True)

    def _levelled(self, images: Reals, clean: Mask) -> Reals:
        """Less the mean by which each slice's bins depart from the ideal pulses' shares."""
        noise = self.tissue.noise
        share = self.share(noise.removed(images))
        residual = (images - noise.mean(share * self.plain)) * clean
        departure = residual.sum(axis=(2, 3)) / (
            np.sum(share * clean, axis=(1, 2)) + 30 * self.tissue.typical
        )
        return np.asarray(images - departure[..., None, None] * share, np.float32)

    @cached_property
    def _projector(self) -> Reals:
        return np.asarray(self.plain / (np.sum(self.plain**2, axis=0) + 1e-12))

    @cached_property
    def _window(self) -> Reals:
        z, y, x = (
            np.minimum(np.minimum(nodes - nodes[0], nodes[-1] - nodes) / (size * margin) + 0.15, 1)
            for nodes, size, margin in zip(
                self._grid.nodes, self.acquisition.voxel, _MARGIN, strict=True
            )
        )
        return np.asarray(z[:, None, None] * y[:, None] * x, np.float32)

    @cached_property
    def _beyond(self) -> Reals:
        """What the tissue outside the window gives."""
        spins = self._window, np.full_like(self._window, self.frequency)
        return self.plain - image(self.acquisition, self.box, self._grid, spins, blurred=True)

    @cached_property
    def _local(self) -> Reals:
        """The brightness of the tissue close by, over the level: fat's, or gland's."""
        clean = self.tissue.mask[self.box]
        sums = np.array([self.tissue.brightness[self.box] * clean, clean], np.float32)
        total, count = ndimage.gaussian_filter(
            sums, (0, *(0.8 * self.sought.core / self.acquisition.voxel))
        )
        return np.asarray((total + 0.05) / (count + 0.05))
