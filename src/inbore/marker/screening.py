"""A bank of templates that quickly finds places more like metal in tissue than like a bubble."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from inbore.arrays import Integers, Mask, Reals
from inbore.marker.acquisition import Box
from inbore.marker.implant import AXES, Implant
from inbore.marker.imprint import Imprint, gel, reach
from inbore.marker.likelihood import gains
from inbore.marker.scene import FIRST_STRENGTH, Metal
from inbore.marker.texture import channels
from inbore.marker.tissue import Tissue
from inbore.marker.whitening import Stationary
from inbore.numerics.threads import parallel_map

_QUARTERS = (-0.25, 0.25)
_BORDER = 2
_CHUNK = 1024
_RIVALRY = 0.35
"""The share of a bubble's gain that counts against metal, which leaves a void too."""
_DARKEST = 0.35
"""Of the level."""
_BUSIEST = 20
"""The percentage of voxels that are tried: those round which most is unexplained."""


@dataclass(frozen=True, eq=False)
class Peak:
    metal: Metal
    score: float


class Screen:
    def __init__(self, tissue: Tissue, imprint: Imprint, unseen: Mask) -> None:
        self._unseen = unseen
        acquisition, self._tissue = tissue.acquisition, tissue
        voxel, self._depth = acquisition.voxel, acquisition.shape[0]
        radius = reach(imprint.implant, acquisition, 400)
        self._half: Integers = np.clip(np.round(radius / voxel), 1, (2, 5, 5)).astype(int)
        plain, by_hertz = channels(acquisition, tissue.frequency).T.astype(np.float32)
        self._plain = plain[..., None, None]
        self._whiten = Stationary.of(
            tissue.noise.total,
            tissue.typical * plain,
            tissue.typical * by_hertz,
            tissue.texture,
            voxel,
        )
        bubble = Imprint.graded(
            Implant("sphere", diameter=2.2, susceptibility=9), acquisition, 50, 2.5
        )
        self._sources = [(imprint, axis) for axis in AXES] + [(bubble, AXES[0])]
        offsets = np.array(list(product(_QUARTERS, repeat=3))) * voxel
        self._metals = [Metal(offset, axis) for axis in AXES for offset in offsets]
        self._banks = cache(self._bank)

    def expected_scores(self, where: Mask) -> Reals:
        """Of a weak marker in plain tissue, at those voxels."""
        slices, within = np.unique(np.nonzero(where)[0], return_inverse=True)
        typical = np.array([np.median(self._banks(z)[1]) / 2 for z in slices.tolist()])
        return np.asarray(typical[within] * (self._tissue.level[where] / self._tissue.typical) ** 2)

    def peaks(self, images: Reals, box: Box, allowed: Mask, apart: float, most: int) -> list[Peak]:
        """In a box's images: best first, and more than `apart` mm from each other."""
        voxel, corner = self._tissue.acquisition.voxel, [part.start for part in box]
        tissue, unseen = self._tissue, self._unseen[box]
        level = tissue.level[box]
        white = self._whitened(images, level, box[0], unseen)
        white -= ndimage.uniform_filter(white, (1, 1, 13, 13))
        energy = ndimage.uniform_filter(np.einsum("czyx,czyx->zyx", white, white), (1, 3, 3))
        clean = energy[self._tissue.mask[box]]
        chosen = allowed & (energy >= (np.percentile(clean, 100 - _BUSIEST) if len(clean) else 0))
        padded = np.pad(np.moveaxis(white, 0, -1), [(n, n) for n in (*self._half, 0)])
        windows = sliding_window_view(padded, tuple(2 * self._half + 1), (0, 1, 2))
        windows = np.moveaxis(windows, 3, -1)
        expected = (
            level / tissue.typical * (1 - ndimage.uniform_filter(unseen.astype("f4"), (1, 5, 5)))
        )

        def of_slice(z: int) -> list[Reals]:
            places = np.argwhere(chosen[z])
            return [
                np.column_stack(
                    [
                        *self._scores(windows[z, y, x], corner[0] + z, expected[z, y, x]),
                        0 * y + z,
                        y,
                        x,
                    ]
                )
                for y, x in (places[n : n + _CHUNK].T for n in range(0, len(places), _CHUNK))
            ]

        found = parallel_map(of_slice, range(len(chosen)), int(chosen.sum()) > 4 * _CHUNK)
        rows = np.concatenate([np.zeros((0, 5)), *(chunk for chunks in found for chunk in chunks)])
        rows = rows[rows[:, 0] > 0]
        result: list[Peak] = []
        while len(rows) and len(result) < most:
            score, best, *index = rows[rows[:, 0].argmax()]
            metal = self._metals[int(best)]
            position = metal.position + np.add(corner, index) * voxel
            result.append(Peak(replace(metal, position=position), float(score)))
            rows = rows[np.linalg.norm((rows[:, 2:] - index) * voxel, axis=1) > apart]
        return result

    def _whitened(
        self, images: Reals, level: Reals | float, slices: slice, unseen: Mask | bool = False
    ) -> Reals:
        """What plain tissue leaves, with every void partly filled.

        Air of any shape then shows much less, while metal keeps its spectrum and its bright spots.
        What is unseen is taken for plain.
        """
        noise, plain = self._tissue.noise, self._plain[:, slices]
        signal = np.sum(noise.removed(images) * plain, axis=-4, keepdims=True)
        signal /= np.sum(plain**2, axis=0) + 1e-12
        darkest = _DARKEST * level
        fitted = noise.mean(plain * np.minimum(signal, darkest))
        residual = images - fitted - (noise.mean(plain * level) - noise.mean(plain * darkest))
        return self._whiten(np.where(unseen, np.float32(0), residual), slices)

    def _scores(self, windows: Reals, z: int, expected: Reals) -> tuple[Reals, Integers]:
        """The best template's gain in log likelihood over a bubble's, less where it fits badly."""
        bank, norms = self._banks(z)
        seen = windows.reshape(len(windows), -1)
        matches = seen @ bank.T
        metal, bubbles = np.split(
            gains(matches, norms, expected[:, None]), [len(self._metals)], axis=1
        )
        rival = bubbles.max(axis=1)
        gain = metal.max(axis=1)
        rest = (np.einsum("ij,ij->i", seen, seen) - 2 * gain) / np.count_nonzero(bank[0])
        return (gain - _RIVALRY * np.maximum(rival, 0)) / np.maximum(rest, 1), metal.argmax(axis=1)

    def _bank(self, z: int) -> tuple[Reals, Reals]:
        """Whitened templates for one slice, as rows, and their squared lengths."""
        tissue, (above, *beside) = self._tissue, self._half.tolist()
        slices = slice(max(z - above, 0), min(z + above + 1, self._depth))
        height, width = (slice(-n - _BORDER, n + _BORDER + 1) for n in beside)
        around = partial(gel, frequency=tissue.frequency)
        places = [np.array([(z + part) * tissue.acquisition.voxel[0], 0, 0]) for part in _QUARTERS]
        changes = np.array(
            [
                source((slices, height, width), place, axis, FIRST_STRENGTH, around)
                for (source, axis), place in product(self._sources, places)
            ]
        )
        down, along = (list(_shifts(size)) for size in changes.shape[-2:])
        shifted = np.stack([y @ changes @ x.T for y, x in product(down, along)], axis=1)
        base = tissue.typical * self._plain[:, slices]
        seen = tissue.noise.mean(base + tissue.typical * shifted)
        white = self._whitened(seen.reshape(-1, *seen.shape[2:]), tissue.typical, slices)
        inner = np.moveaxis(white, 1, -1)[:, :, _BORDER:-_BORDER, _BORDER:-_BORDER]
        missing = slices.start - z + above, z + above + 1 - slices.stop
        bank = np.pad(inner, [(0, 0), missing, (0, 0), (0, 0), (0, 0)]).reshape(len(inner), -1)
        return bank, np.einsum("ij,ij->i", bank, bank) + 1e-12


def _shifts(size: int) -> Iterator[Reals]:
    """Images hold no detail finer than a voxel, so a sinc moves them by a part of one."""
    for part in _QUARTERS:
        yield np.sinc(np.subtract.outer(range(size), range(size)) - part).astype(np.float32)
