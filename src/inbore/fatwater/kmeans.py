"""The method of Lin and colleagues (Med Phys 2013): train, then classify in three passes."""

import numpy as np

from inbore.arrays import Complexes, Integers, Mask
from inbore.fatwater.lines import SPECIES, blank_lines, fit_lines, record
from inbore.fatwater.options import Options
from inbore.fatwater.poles import Lines
from inbore.fatwater.result import Label, Maps
from inbore.fatwater.spectrum import Model
from inbore.fatwater.training import Ranges, train
from inbore.series import Parameter

LEAST_SNR = 5.5
"""Of a line. The paper gives no floor, but without one any pole of noise would be a species."""


class KMeans:
    """It trains afresh on each frame."""

    def __init__(self, model: Model, options: Options) -> None:
        self.model, self.parameters, self._options = model, dict[str, Parameter](), options

    def separate(self, images: Complexes, noise: float) -> Maps:
        """`images` is (echo, z, y, x)."""
        shape, times, floor = images.shape[1:], self.model.times, LEAST_SNR * noise
        maps, labels = blank_lines(shape), np.zeros(images[0].size, np.uint8)
        voxels, groups = self._by_block(images, floor)
        dominant = fit_lines(images, voxels, times, 1)
        is_line = (dominant.strength[:, 0] > floor) & np.isfinite(dominant.amplitude[:, 0])
        voxels, groups, dominant = voxels[is_line], groups[is_line], _rows(dominant, is_line)
        # Noise alone gives a few lines by chance, which never form a cluster.
        if len(voxels) <= 1e-3 * labels.size:
            return _completed(maps, labels.reshape(shape), self.model)

        first, ranges = train(dominant, groups, self.model, self._options)
        self.parameters = self.parameters or _described(ranges)
        # On a region, the later passes take every voxel again.
        settled = first * (self._options.training == "blocks")

        pending = np.flatnonzero(settled == 0)
        pairs = fit_lines(images, voxels[pending], times, 2)
        kinds = self._classified(pairs, ranges) * (pairs.strength > floor)
        is_mixed = kinds.sum(axis=1) == Label.BOTH
        settled[pending[is_mixed]] = Label.BOTH

        last = self._classified(dominant, ranges)[:, 0]
        labels[voxels] = np.where(settled, settled, np.where(last, last, first))
        for species, label in SPECIES.items():
            record(maps, species, voxels, dominant, labels[voxels, None] == label)
            record(maps, species, voxels[pending], pairs, (kinds == label) & is_mixed[:, None])
        return _completed(maps, labels.reshape(shape), self.model)

    def _classified(self, lines: Lines, ranges: Ranges) -> Integers:
        return ranges.classify(lines.frequency / np.float32(abs(self.model.hertz_per_ppm)))

    def _by_block(self, images: Complexes, floor: float) -> tuple[Integers, Integers]:
        """The voxels with the energy for a line, in order of their blocks, and those blocks."""
        pairs = images.view(np.float32).reshape(len(images), -1)
        energy = np.einsum("ev,ev->v", pairs, pairs)
        voxels = np.flatnonzero(energy[::2] + energy[1::2] > floor**2)
        if self._options.training == "region":
            return voxels, np.zeros_like(voxels)
        size, (_, depth, height, width) = self._options.block_size, images.shape
        z, y, x = np.indices((depth, height, width), np.int32, sparse=True)
        groups = ((z * height + y // size) * width + x // size).ravel()[voxels]
        order = np.argsort(groups, kind="stable")
        return voxels[order], groups[order]


def _rows(lines: Lines, kept: Mask) -> Lines:
    return Lines(*(array[kept] for array in vars(lines).values()))


def _described(ranges: Ranges) -> dict[str, Parameter]:
    origin = "training on the first frame"
    return {
        "water_range": Parameter([round(end, 3) for end in ranges.water], "ppm", origin),
        "fat_range": Parameter([round(end, 3) for end in ranges.fat], "ppm", origin),
        "aliasing_rule": Parameter(ranges.is_aliased, "", origin),
        "expansion": Parameter(round(ranges.expansion, 3), "ppm", origin),
    }


def _completed(maps: Maps, labels: Integers, model: Model) -> Maps:
    """The maps that every result has, from the lines."""
    water, fat = (
        np.where(labels & label, maps[f"{species}_amplitude"], np.where(labels, 0, np.nan))
        for species, label in SPECIES.items()
    )
    from_fat = model.wrapped(maps["fat_frequency"] - np.float32(model.fat_frequency))
    is_fat = labels == Label.FAT
    floats = {
        "water": water,
        "fat": fat,
        "fat_fraction": fat / (water + fat),
        "field_map": np.where(is_fat, from_fat, maps["water_frequency"]),
        "r2star": 1 / np.where(is_fat, maps["fat_t2star"], maps["water_t2star"]),
    }
    return maps | {name: a.astype(np.float32) for name, a in floats.items()} | {"labels": labels}
