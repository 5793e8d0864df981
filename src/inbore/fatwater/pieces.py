"""Separate objects of one species, whose kind only their own spectrum can tell."""

from dataclasses import dataclass

import numpy as np

from inbore.arrays import Integers, Mask, Reals
from inbore.fatwater.blocks import SIDE, Blocks
from inbore.fatwater.field import BlockField
from inbore.fatwater.spectrum import Model
from inbore.numerics.cells import neighbours

_NEARLY_ALL = 0.9
_MODEL_ERROR = 0.001
"""The share of the energy that no model is trusted to explain."""
_OF_THE_MISFIT = 0.3
"""The share of what is left unexplained that may happen to look like the other species."""
_TWO_LINES = 8
"""What a second species must explain for a block to hold fat, in units of its scatter."""
_UNIFORM = 0.03
"""In one tissue, the spread of the share of the energy that water alone leaves unexplained."""
_LEANING = 0.6
"""The support that gives a certainty of 0.77."""
_SEAM_REACH = 4
"""Blocks."""
_LINE_SHAPE = 0.01
"""The share by which the shape of a line may favour the wrong field in one block."""


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Each array is (z, y, x), in blocks."""

    is_fat: Integers
    """1 in a piece that was taken for water only because most tissue is, and is fat."""
    certainty: Reals
    """From 0.5 to 1, that the block is not swapped."""


def judge(chosen: BlockField, blocks: Blocks, pieces: Integers, model: Model) -> Verdicts:
    """Where fat and water touch, a swap would tear the field. Alone, each is shifted whole."""
    inside, signal = pieces >= 0, blocks.signal

    def total(values: Reals) -> Reals:
        return np.asarray(np.bincount(pieces[inside], values[inside], pieces.max() + 2), float)

    def evidence(lead: Reals, misfit: Reals, counted: Mask) -> Reals:
        """A piece's lead over its rival, in units of what no model explains."""
        excess = misfit - blocks.floor * (blocks.echoes - 1)
        # The blocks that some model fits closely have the most to say.
        weights = counted / (np.maximum(excess, 0) + blocks.scatter)
        noise = blocks.floor * np.sqrt(blocks.echoes * total(weights**2)) / SIDE
        doubt = np.maximum(total(weights * excess), 0) + _MODEL_ERROR * total(weights * signal)
        return np.asarray(total(weights * lead) / (_OF_THE_MISFIT * doubt + 2 * noise + 1e-30))

    water, fat, both = np.moveaxis(chosen.candidates.residuals, -1, 0)
    is_lean = chosen.species == 0
    leanness = total(signal * is_lean) / (total(signal) + 1e-30)
    for_water = evidence(fat - water, np.minimum(fat, water), is_lean)
    lead = np.minimum(chosen.lead, signal)
    # Fat that touches a watery piece anchors it, however little there is.
    anchor = evidence(lead, both, ~is_lean & (water - both > _TWO_LINES * blocks.scatter))
    is_watery = leanness > _NEARLY_ALL
    is_fat = is_watery & (for_water < -1) & (anchor < 1)
    support = np.select(
        [is_fat, is_watery, leanness < 1 - _NEARLY_ALL],
        [-for_water, np.maximum(for_water, anchor), evidence(lead, both, ~is_lean)],
        np.inf,
    )
    if blocks.echoes == 3:  # Some swapped mixture fits any one tissue exactly.
        mixing = water / (blocks.energy + 1e-30)
        mean, square = (total(signal * mixing**n) / (total(signal) + 1e-30) for n in (1, 2))
        is_one_tissue = (is_fat | ~is_watery) & (square - mean**2 < _UNIFORM**2)
        support = np.where(is_one_tissue, np.minimum(support, _LEANING), support)

    doubt = _LINE_SHAPE * signal + blocks.floor * blocks.echoes**0.5 / SIDE
    local = np.where(is_fat[pieces], np.inf, chosen.margin / doubt)
    local[_by_a_seam(chosen, blocks, model)] = 0
    certainty = 0.5 + 0.5 * np.tanh(np.maximum(np.minimum(support[pieces], local), 0))
    return Verdicts(is_fat[pieces].astype(np.int8), certainty.astype(np.float32))


def _by_a_seam(chosen: BlockField, blocks: Blocks, model: Model) -> Mask:
    """Where the field jumps within one tissue, one side has swapped: most likely the fatty one."""
    near, joins = np.zeros(chosen.field.shape, bool), []
    is_fatty = (chosen.species > 0) & blocks.has_signal
    for axis in (1, 2):
        here, after = neighbours(axis)
        step = np.abs(model.wrapped(chosen.field[after] - chosen.field[here])) / model.swap
        is_seam = (step > 0.6) & chosen.is_alike[..., axis][here]
        is_seam &= blocks.has_signal[here] & blocks.has_signal[after]
        near[here] |= is_seam & is_fatty[here]
        near[after] |= is_seam & is_fatty[after]
        joins.append((here, after, (step < 0.3) & is_fatty[here] & is_fatty[after]))
    for here, after, is_joined in joins * _SEAM_REACH:
        reached = is_joined & (near[here] | near[after])
        near[here] |= reached
        near[after] |= reached
    return near
