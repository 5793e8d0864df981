"""The field over the whole volume: smooth, so that no region can swap by itself."""

from dataclasses import dataclass, replace

import numpy as np

from inbore.arrays import Integers, Mask, Reals
from inbore.fatwater.blocks import SIDE, Blocks
from inbore.fatwater.search import Candidates, Search
from inbore.fatwater.spectrum import Model
from inbore.numerics.cells import neighbours
from inbore.numerics.jit import kernel
from inbore.numerics.labelling import smoothest
from inbore.numerics.unwrap import unwrap

PENALTY = 0.03
"""For a block that is not pure water, as a share of its signal's energy. Most tissue is lean."""
TEAR, SEAM = 0.05, 0.2
"""The price of a step as large as a swap's, in shares of the fainter block's energy: between any
two blocks, and what more between two with the same echoes, which are surely the same tissue."""
UNLIKE = 0.2
"""The difference at which echoes cease to be the same, where fat's from water's is 1."""
OFF_RESONANCE = 0.006
"""For a field as far from zero as a swap's, as a share of the block's energy."""
ACROSS_SLICES = 0.3
SWEEPS = 4
STIFFNESS = 0.25
"""Times the echo times' variance, the least price of a step of 1 Hz: a long train says more."""
_CONVINCING, _MOST_PREFERENCE = 0.4, 3


@dataclass(frozen=True, eq=False)
class BlockField:
    """Each array is (z, y, x), in blocks."""

    field: Reals
    """Hz."""
    rate: Reals
    species: Reals
    lead: Reals
    """What the block's next best field would cost more, for the block alone."""
    margin: Reals
    """The same, with its neighbours."""
    energy: float
    """The sum that was minimised."""
    candidates: Candidates
    is_alike: Mask
    """(z, y, x, axis): whether the next block has the same echoes."""


def choose_field(blocks: Blocks, model: Model) -> BlockField:
    candidates = _with_evidence(Search(model, PENALTY).candidates(blocks), blocks)
    if len(model.times) == 3:  # A lone emulsion fits two fields alike. Scanners centre on water.
        away = np.minimum(np.abs(model.wrapped(candidates.fields)) / np.float32(model.swap), 1)
        candidates.costs[...] += np.float32(OFF_RESONANCE) * blocks.signal[..., None] * away**2
    weights, is_alike = _weights(blocks, model)
    choices, margin, energy = smoothest(
        candidates.fields, candidates.costs, weights, model.period, SWEEPS
    )
    field, rate, species, cost = (
        np.take_along_axis(values, choices[..., None], -1)[..., 0]
        for values in (candidates.fields, candidates.rates, candidates.species, candidates.costs)
    )
    is_rival = np.arange(candidates.costs.shape[-1]) != choices[..., None]
    lead = candidates.costs.min(axis=-1, where=is_rival, initial=np.inf) - cost
    return BlockField(field, rate, species, lead, margin, energy, candidates, is_alike)


def roughness(blocks: Blocks, model: Model) -> float:
    """What smoothness adds to the blocks' own least costs, and what chance may."""
    chosen = choose_field(blocks, model)
    return chosen.energy - float(chosen.candidates.costs.min(axis=-1).sum() - blocks.scatter.sum())


def _with_evidence(candidates: Candidates, blocks: Blocks) -> Candidates:
    """Waives the preference for water where the echoes look more like fat's, and the reverse.

    Summed over a thick layer of fat, a fixed preference would outweigh any tear at its edge.
    """
    water, fat, _ = np.moveaxis(candidates.residuals, -1, 0)
    misfit = np.maximum(np.minimum(water, fat) - (blocks.echoes - 1) * blocks.floor, 0)
    evidence = np.clip((water - fat) / (misfit + blocks.scatter), -2, 2)
    padded = np.pad(evidence, ((0, 0), (1, 1), (1, 1)), "edge")
    rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    mean = (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9
    waived = np.clip(mean / _CONVINCING, 1 - _MOST_PREFERENCE, 1) * blocks.signal * PENALTY
    return replace(
        candidates, costs=candidates.costs - waived[..., None] * (candidates.species > 0)
    )


def _weights(blocks: Blocks, model: Model) -> tuple[Reals, Mask]:
    """(z, y, x, axis): the price of a step of 1 Hz, squared, to the next block; and `is_alike`."""
    echoes, fat = blocks.echoes, model.fat_signal
    contrast = 1 - abs(fat.sum()) ** 2 / (echoes * np.vdot(fat, fat).real)
    pattern = blocks.covariance.copy()
    pattern[..., :echoes] -= blocks.floor
    pattern[..., :echoes] *= np.float32(0.5**0.5)
    size = np.sqrt(np.einsum("...i,...i", pattern, pattern)) + np.float32(1e-18)
    tear = max(TEAR, STIFFNESS * float(model.times.var()) * model.swap**2)
    energy = np.maximum(blocks.signal, 0.05 * blocks.energy)
    weights = np.zeros((*energy.shape, 3), np.float32)
    is_alike = np.zeros(weights.shape, bool)
    for axis, share in enumerate((ACROSS_SLICES, 1, 1)):
        here, after = neighbours(axis)
        likeness = np.einsum("...i,...i", pattern[here], pattern[after]) / (
            size[here] * size[after]
        )
        price = tear + SEAM * np.exp(np.minimum(likeness - 1, 0) / np.float32(contrast * UNLIKE))
        weights[..., axis][here] = share * price * np.minimum(energy[here], energy[after])
        is_alike[..., axis][here] = price > tear + SEAM / 2
    return weights / np.float32(model.swap**2), is_alike


def continuous(field: Reals, blocks: Blocks, period: float) -> tuple[Reals, Integers]:
    """Unwrapped, with each connected piece's mean nearest zero; and the pieces, -1 for none."""
    quality = np.where(blocks.has_signal, np.sqrt(blocks.signal / blocks.floor), 0).astype(float)
    phase, pieces = unwrap(field.astype(float) * (2 * np.pi / period if period else 0), quality)
    if not period:
        return field, pieces
    turns, inside = phase / (2 * np.pi), pieces >= 0
    sums = [np.bincount(pieces[inside], weights[inside]) for weights in (turns * quality, quality)]
    turns[inside] -= np.rint(sums[0] / np.maximum(sums[1], 1e-30))[pieces[inside]]
    return np.where(inside, turns * period, field).astype(np.float32), pieces


def at_voxels(
    field: Reals, rate: Reals, blocks: Blocks, model: Model, shape: tuple[int, ...]
) -> tuple[Reals, Reals]:
    trust = np.asarray((blocks.signal / (blocks.signal + 4 * blocks.floor)) ** 2 + 1e-6, np.float32)
    # A greater step than this is between two objects, and not a gradient.
    reach = 0.35 * model.sampling_rate
    return _interpolated(field, rate, trust, model.period, reach, shape[1], shape[2])


@kernel
def _interpolated(
    field: Reals, rate: Reals, trust: Reals, period: float, reach: float, height: int, width: int
) -> tuple[Reals, Reals]:
    depth, rows, columns = field.shape
    fields, rates = np.empty((2, depth, height, width), np.float32)
    steps, weights, decays = np.empty(4), np.empty(4), np.empty(4)
    half = SIDE // 2
    # The voxels of a quarter block have the same four blocks round them.
    for z, top, left in np.ndindex(depth, -(-height // half), -(-width // half)):
        row, column = top // 2, left // 2
        near_rows = row, min(max(row + 2 * (top % 2) - 1, 0), rows - 1)
        near_columns = column, min(max(column + 2 * (left % 2) - 1, 0), columns - 1)
        anchor, most = 0.0, 0.0
        for k in range(4):
            place = z, near_rows[k // 2], near_columns[k % 2]
            steps[k], weights[k], decays[k] = field[place], trust[place], rate[place]
            if weights[k] * (3 if k == 0 else 1) > most:
                anchor, most = steps[k], weights[k] * (3 if k == 0 else 1)
        for k in range(4):
            steps[k] -= anchor + (period * np.rint((steps[k] - anchor) / period) if period else 0)
            weights[k] *= abs(steps[k]) <= reach
        for y in range(top * half, min((top + 1) * half, height)):
            down = abs(y - row * SIDE - (SIDE - 1) / 2) / SIDE
            for x in range(left * half, min((left + 1) * half, width)):
                across = abs(x - column * SIDE - (SIDE - 1) / 2) / SIDE
                a, b = (1 - down) * (1 - across) * weights[0], (1 - down) * across * weights[1]
                c, d = down * (1 - across) * weights[2], down * across * weights[3]
                over = 1 / (a + b + c + d)
                fields[z, y, x] = (
                    anchor + (a * steps[0] + b * steps[1] + c * steps[2] + d * steps[3]) * over
                )
                rates[z, y, x] = (
                    a * decays[0] + b * decays[1] + c * decays[2] + d * decays[3]
                ) * over
    return fields, rates
