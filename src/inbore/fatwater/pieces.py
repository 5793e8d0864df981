"""Separate objects of one species, whose kind only their own spectrum can tell."""

from dataclasses import dataclass

import numpy as np

from inbore.arrays import Integers, Mask, Reals
from inbore.fatwater.blocks import SIDE, Blocks
from inbore.fatwater.field import BlockField

_NEARLY_ALL = 0.9
_MODEL_ERROR = 0.001
"""The share of the energy that no model is trusted to explain."""
_OF_THE_MISFIT = 0.3
"""The share of what is left unexplained that may happen to look like the other species."""
_TWO_LINES = 20
"""What a second species must explain for a block to hold fat, in units of its scatter."""
_NO_LEAN, _LEANING = 0.03, 0.6
"""A share of the energy; and the support that gives a certainty of 0.77."""
_LINE_SHAPE = 0.01
"""The share by which the shape of a line may favour the wrong field in one block."""


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Each array is (z, y, x), in blocks."""

    is_fat: Integers
    """1 in a piece that was taken for water only because most tissue is, and is fat."""
    certainty: Reals
    """From 0.5 to 1, that the block is not swapped."""


def judge(chosen: BlockField, blocks: Blocks, pieces: Integers) -> Verdicts:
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
        support = np.where(leanness < _NO_LEAN, np.minimum(support, _LEANING), support)

    doubt = _LINE_SHAPE * signal + blocks.floor * blocks.echoes**0.5 / SIDE
    local = np.where(is_fat[pieces], np.inf, chosen.margin / doubt)
    certainty = 0.5 + 0.5 * np.tanh(np.maximum(np.minimum(support[pieces], local), 0))
    return Verdicts(is_fat[pieces].astype(np.int8), certainty.astype(np.float32))
