"""A few hundred blocks with signal, on which what holds for the whole scan is decided."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inbore.arrays import Complexes, Reals
from inbore.fatwater.blocks import SIDE, Blocks, pairs
from inbore.fatwater.search import Search

_MOST_BLOCKS = 400
_MODEL_ERROR = 0.001
"""Of a block's weighted energy: a misfit that the grid of fields and rates can leave."""
_SIGNIFICANT = 5.0
"""Standard errors."""


@dataclass(frozen=True, eq=False)
class Sample:
    blocks: Blocks
    """In one row."""
    places: Reals
    """(block, 3): each one's middle, as (z, y, x) in voxels."""

    @classmethod
    def of(cls, blocks: Blocks, most: int = _MOST_BLOCKS) -> Sample:
        found = np.flatnonzero(blocks.has_signal)
        # A stride could fall in step with the rows, and the golden ratio cannot.
        count = min(len(found), most)
        picks = np.unique((np.arange(count) * 0.6180339887 % 1 * len(found)).astype(int))
        chosen = found if count == len(found) else found[picks]
        places = np.transpose(np.unravel_index(chosen, blocks.covariance.shape[:3]))
        covariance = blocks.covariance.reshape(-1, blocks.echoes**2)[chosen]
        middles = places * (1, SIDE, SIDE) + np.array([0, 1, 1]) * (SIDE - 1) / 2
        return cls(Blocks(covariance, blocks.noise), middles)

    def best(self, scores: Reals, count: int) -> Sample:
        kept = np.sort(np.argsort(-scores, kind="stable")[:count])
        return Sample(Blocks(self.blocks.covariance[kept], self.blocks.noise), self.places[kept])

    def middle_voxels(self, images: Complexes, most: int = 40) -> Blocks:
        """Blocks of one voxel repeated, across which the field cannot vary."""
        places = self.places[:: len(self) // most + 1].astype(int)
        z, y, x = np.minimum(places, np.subtract(images.shape[1:], 1)).T
        row = images[:, z, y, x].repeat(SIDE, axis=1)
        return Blocks.of(row[:, None, None].repeat(SIDE, axis=2), self.blocks.noise)

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def weights(self) -> Reals:
        """So that the blocks by a surface coil do not outvote the rest."""
        energy = self.blocks.energy
        return np.asarray(1 / (energy + np.median(energy)))

    def turned(self, phase: Reals | float) -> Sample:
        """With `phase` (rad) taken from every other echo."""
        echoes, covariance = self.blocks.echoes, self.blocks.covariance
        earlier, later = pairs(echoes)
        real, imaginary = np.split(covariance[:, echoes:], 2, axis=1)
        turn = np.exp(-1j * np.reshape(phase, (-1, 1))).astype(np.complex64)
        turns = np.concatenate([turn.conj(), np.ones_like(turn), turn], axis=1)
        products = (real + 1j * imaginary) * turns[:, 1 + later % 2 - earlier % 2]
        turned = np.concatenate([covariance[:, :echoes], products.real, products.imag], axis=1)
        return replace(self, blocks=Blocks(turned, self.blocks.noise))

    def costs(self, search: Search) -> tuple[Reals, Reals]:
        """With the penalties; and with both species free."""
        found = search.candidates(self.blocks)
        return found.costs[:, 0], found.residuals[:, 2]

    def lead(self, own: Reals, other: Reals) -> float:
        """The gain of `own` costs over `other`, or minus its loss."""
        return self.gain(other, own) - self.gain(own, other)

    def gain(self, before: Reals, after: Reals) -> float:
        """The share by which the blocks' costs fell, above noise; 0 if chance could explain it."""
        weights = self.weights
        falls = (before - after) * weights
        if falls.sum() <= _SIGNIFICANT * np.sqrt(np.sum(falls**2)):
            return 0.0
        # The noise's own share cannot fall, but its estimate is rough, so not all is counted.
        noise = 0.8 * max(self.blocks.echoes - 2, 0) * self.blocks.floor * float(weights.sum())
        total = float(before @ weights)
        return float(falls.sum() / (max(total - noise, 0.2 * total) + _MODEL_ERROR * len(self)))
