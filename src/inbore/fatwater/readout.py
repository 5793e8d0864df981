"""Whether a scan's readout is bipolar, and by how much."""

import numpy as np

from inbore.arrays import Complexes, Reals
from inbore.fatwater.bipolar import Ramp, fit_ramp, searches_for
from inbore.fatwater.blocks import Blocks
from inbore.fatwater.sample import Sample
from inbore.fatwater.spectrum import Model

_ECHOES_FOR_A_CURVE = 6
_BIPOLAR_GAIN = 0.06
"""The least fall in cost that is believed."""
_NEGLIGIBLE = 0.02
"""rad."""
_LEAST_RAMP = 0.1
"""The spread of a phase that three echoes can tell from fat, rad."""
_FEWEST_BLOCKS = 150
"""In a plane. Across fewer, the fat fraction itself may happen to ramp."""


def find_ramp(
    sample: Sample, model: Model, shape: tuple[int, ...], is_known: bool = False
) -> Ramp | None:
    """None if the readout is monopolar. It serves either phase sign."""
    searches = searches_for(model, model.mirrored())
    ramp = fit_ramp(sample, searches, shape)

    def costs(ramp: Ramp | None) -> tuple[Reals, Reals]:
        turned = sample.turned(ramp.at(*sample.places.T)) if ramp else sample
        return min((turned.costs(each) for each in searches), key=lambda c: c[0] @ sample.weights)

    if not model.period:  # Uneven echoes can tell the half turn.
        ramp = min(ramp, ramp.reversed(), key=lambda each: costs(each)[0] @ sample.weights)
    phases = ramp.at(*sample.places.T)
    if is_known or np.sqrt(np.mean(phases**2)) < _NEGLIGIBLE:
        return ramp if is_known else None
    before, after = costs(None), costs(ramp)
    # A level phase can pass for a little fat everywhere, unless the echoes leave both free.
    is_wide = len(np.unique(sample.places[:, 1:], axis=0)) >= _FEWEST_BLOCKS
    is_no_fat = (is_wide and phases.std() > _LEAST_RAMP) or (
        len(model.times) > 3 and sample.gain(before[1], after[1]) > _BIPOLAR_GAIN
    )
    return ramp if is_no_fat and sample.gain(before[0], after[0]) > _BIPOLAR_GAIN else None


def refined_ramp(ramp: Ramp, images: Complexes, blocks: Blocks, model: Model) -> Ramp:
    """Removes what `ramp` left in `images`, as their `blocks` show it with the model known."""
    curved = len(model.times) >= _ECHOES_FOR_A_CURVE
    rest = fit_ramp(Sample.of(blocks), searches_for(model), ramp.shape, curved)
    rest.remove(images)
    return ramp.plus(rest)
