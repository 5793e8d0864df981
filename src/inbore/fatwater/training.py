"""The paper's training step: k-means on each voxel's dominant line."""

from dataclasses import dataclass

import numpy as np

from inbore.arrays import Integers, Reals
from inbore.errors import InputError
from inbore.fatwater.options import Options
from inbore.fatwater.poles import Lines
from inbore.fatwater.result import Label
from inbore.fatwater.spectrum import Model
from inbore.numerics.jit import kernel

THRESHOLDS = {"blocks": 10.0, "region": 5.0}
_ALIASED_SHARE = 0.05
"""Of the groups that hold both species."""
_MOST_ROUNDS = 100


@dataclass(frozen=True, eq=False)
class Ranges:
    """The frequencies that count as each species, ppm."""

    water: tuple[float, float]
    fat: tuple[float, float]
    is_aliased: bool
    """Then they are absolute values."""
    expansion: float

    def classify(self, ppm: Reals) -> Integers:
        """A frequency in both ranges goes to the one whose middle is nearer."""
        values = np.abs(ppm) if self.is_aliased else ppm
        water, fat = ((low <= values) & (values <= high) for low, high in (self.water, self.fat))
        nearer = np.abs(values - sum(self.water) / 2) <= np.abs(values - sum(self.fat) / 2)
        is_water = water & (nearer | ~fat)
        return np.asarray(is_water + 2 * (fat & ~is_water), np.uint8)


def train(
    lines: Lines, groups: Integers, model: Model, options: Options
) -> tuple[Integers, Ranges]:
    """`lines` has one pole for each voxel with signal, and `groups` numbers their blocks, rising.

    Returns the label of each voxel, 0 in a block of one species, and the ranges.
    """
    scale = abs(model.hertz_per_ppm)
    ppm = lines.frequency[:, 0] / scale
    threshold = THRESHOLDS[options.training] if options.threshold is None else options.threshold
    starts = np.flatnonzero(np.diff(groups, prepend=-1, append=groups[-1] + 1))
    features = _features(ppm, lines, options)
    upper, gaps = _two_means(features, starts, threshold)

    # Fat lies this far from water in the band; or, if one line has wrapped, at the band's far side.
    offset, band = float(model.wrapped(model.fat_frequency)) / scale, model.period / scale
    misses = np.abs(gaps[:, None] - (abs(offset), band - abs(offset)))
    near = misses < 0.5 * abs(offset)
    if not near.any():
        raise InputError(
            "k-means found no block with both fat and water to train on, so it cannot tell which "
            "one the scan holds. Include both in the region, or use the auto method."
        )
    wrapped = near[:, 1] & (misses[:, 1] < misses[:, 0])
    is_aliased = bool(wrapped.sum() > _ALIASED_SHARE * near.any(axis=1).sum())
    if is_aliased:  # The paper's rule: absolute frequencies, with fat the higher.
        ppm = features[:, 0] = np.abs(ppm)
        upper, _ = _two_means(features, starts, threshold)
    is_fat = (upper == 1) == (is_aliased or offset > 0)
    labels = np.where(upper < 0, Label.NONE, np.where(is_fat, Label.FAT, Label.WATER))
    if not (upper >= 0).any():
        raise InputError("Fat and water alias on to each other's absolute frequency. Use auto.")

    spans = []
    for label in (Label.WATER, Label.FAT):
        own = ppm[labels == label]
        spans.append((own.min(), own.max()) if options.training == "blocks" else (own.mean(),) * 2)
    lower, higher = sorted(spans, key=sum)
    expansion = options.expansion
    expansion = max(float(higher[0] - lower[1]) / 2, 0.0) if expansion is None else expansion
    water, fat = ((float(low - expansion), float(high + expansion)) for low, high in spans)
    return labels.astype(np.uint8), Ranges(water, fat, is_aliased, expansion)


def _features(ppm: Reals, lines: Lines, options: Options) -> Reals:
    """The paper does not say how it normalises: here by the 99th percentile, to at most 1."""

    def normalised(values: Reals) -> Reals:
        top = np.percentile(values[:: len(values) // 2000 + 1], 99)
        return np.asarray(np.clip(values / top, 0, 1))

    amplitude, rate = np.abs(lines.amplitude[:, 0]), np.maximum(1 / lines.t2star[:, 0], 1e-3)
    if options.training == "blocks":
        return np.column_stack([ppm, normalised(1 / rate), normalised(amplitude)])
    return np.column_stack([ppm, normalised(rate), np.log(normalised(amplitude) + 1e-6)])


@kernel
def _two_means(features: Reals, starts: Integers, threshold: float) -> tuple[Integers, Reals]:
    """Splits each group whose summed squared distance from its centroid exceeds `threshold`.

    Returns 1 for a point of the cluster of higher frequency, 0 for the other and -1 for no split;
    and each group's gap in frequency between the two, or NaN.
    """
    upper, gaps = np.full(len(features), -1, np.int8), np.full(len(starts) - 1, np.nan)
    centres, sizes = np.empty((2, 3)), np.empty(2)
    for group in range(len(gaps)):
        points, sides = (
            features[starts[group] : starts[group + 1]],
            upper[starts[group] : starts[group + 1]],
        )
        spread = 0.0
        for axis in range(3):
            spread += len(points) * float(np.var(points[:, axis]))
        if not spread > threshold:
            continue
        # From the two ends in frequency, so that the result is not left to chance.
        centres[0], centres[1] = points[np.argmin(points[:, 0])], points[np.argmax(points[:, 0])]
        for _ in range(_MOST_ROUNDS):
            moved = False
            for i in range(len(points)):
                lead = 0.0
                for axis in range(3):
                    lead += (points[i, axis] - centres[0, axis]) ** 2
                    lead -= (points[i, axis] - centres[1, axis]) ** 2
                moved |= sides[i] != (lead > 0)
                sides[i] = lead > 0
            if not moved:
                break
            centres[:], sizes[:] = 0, 0
            for i in range(len(points)):
                sizes[sides[i]] += 1
                for axis in range(3):
                    centres[sides[i], axis] += points[i, axis]
            centres /= sizes.reshape(2, 1)
        gaps[group] = abs(centres[1, 0] - centres[0, 0])
        if not gaps[group] > 0:
            sides[:] = -1
        elif centres[1, 0] < centres[0, 0]:
            sides[:] = 1 - sides
    return upper, gaps
