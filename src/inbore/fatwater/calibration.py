"""What holds for a whole scan: its readout's polarity, its fat's spectrum and its phase sign."""

from dataclasses import dataclass, replace

import numpy as np

from inbore.arrays import Complexes, Reals
from inbore.fatwater.bipolar import Ramp, fit_ramp, searches_for
from inbore.fatwater.blocks import Blocks
from inbore.fatwater.sample import Sample
from inbore.fatwater.search import Search
from inbore.fatwater.spectrum import ONE_LINE, Model

ECHOES_FOR_A_SPECTRUM = 6
_SHIFTS = np.linspace(-0.25, 0.15, 5)
"""ppm. The middle ones run from a phantom at 18 °C to tissue at 37 °C."""
# The least falls in cost that are believed.
_BIPOLAR_GAIN, _SHIFT_GAIN, _ONE_LINE_GAIN = 0.06, 0.02, 0.02
_FAINTEST_LINE = 0.003
"""The share of the energy that a field's gradient across a block can give to a false line."""
_NEGLIGIBLE = 0.02
"""rad."""
_LEAST_RAMP = 0.1
"""The spread of a phase that three echoes can tell from fat, rad."""


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    costs: Reals
    """Of the sample's blocks."""
    with_six_lines: "Fit | None" = None
    """If the model has one."""


def costs_of(sample: Sample, search: Search) -> tuple[Reals, Reals]:
    """With the penalties; and with both species free."""
    found = search.candidates(sample.blocks)
    return found.costs[:, 0], found.residuals[:, 2]


def telling_sample(blocks: Blocks, model: Model) -> Sample:
    """Those of a larger sample that one line fits worst: only they show the fat's spectrum."""
    sample = Sample.of(blocks, 1500)
    misfit = Search(model).candidates(sample.blocks).residuals[:, 0]
    excess = misfit - (blocks.echoes - 1) * blocks.floor
    return sample.best(excess * sample.weights, 200)


def find_ramp(
    sample: Sample, model: Model, shape: tuple[int, ...], is_known: bool = False
) -> Ramp | None:
    """None if the readout is monopolar. It serves either phase sign."""
    searches = searches_for(model, model.mirrored())
    ramp = fit_ramp(sample, searches, shape)

    def costs(ramp: Ramp | None) -> tuple[Reals, Reals]:
        turned = sample.turned(ramp.at(*sample.places.T)) if ramp else sample
        return min(
            (costs_of(turned, each) for each in searches), key=lambda c: c[0] @ sample.weights
        )

    if not model.period:  # Uneven echoes can tell the half turn.
        ramp = min(ramp, ramp.reversed(), key=lambda each: costs(each)[0] @ sample.weights)
    phases = ramp.at(*sample.places.T)
    if is_known or np.sqrt(np.mean(phases**2)) < _NEGLIGIBLE:
        return ramp if is_known else None
    before, after = costs(None), costs(ramp)
    # A level phase can pass for a little fat everywhere, unless the echoes leave both free.
    is_no_fat = phases.std() > _LEAST_RAMP or (
        len(model.times) > 3 and sample.gain(before[1], after[1]) > _BIPOLAR_GAIN
    )
    return ramp if is_no_fat and sample.gain(before[0], after[0]) > _BIPOLAR_GAIN else None


def refined_ramp(ramp: Ramp, images: Complexes, noise: float, model: Model) -> Ramp:
    """Removes what `ramp` left in `images`, now that the model is known."""
    curved = len(model.times) >= ECHOES_FOR_A_SPECTRUM
    rest = fit_ramp(Sample.of(Blocks.of(images, noise)), searches_for(model), ramp.shape, curved)
    rest.remove(images)
    return ramp.plus(rest)


def fit_spectrum(sample: Sample, model: Model) -> Fit:
    """Real fat's six lines, shifted if that helps. One line only if the mixed voxels demand it."""
    usual = Fit(model, costs_of(sample, Search(model))[0])
    if len(model.times) < ECHOES_FOR_A_SPECTRUM:
        return usual
    shifted, single = (_best_shift(sample, m) for m in (model, replace(model, lines=ONE_LINE)))
    six = shifted if sample.gain(usual.costs, shifted.costs) > _SHIFT_GAIN else usual
    is_single = sample.gain(shifted.costs, single.costs) > _ONE_LINE_GAIN
    if is_single and _has_second_line(sample, single.model):
        return replace(single, with_six_lines=six)
    return six


def _has_second_line(sample: Sample, model: Model) -> bool:
    """Without one, a single line of fat is only water at another field."""
    blocks = sample.blocks
    water, _, both = Search(model).candidates(blocks).residuals.T
    return bool((water - both - blocks.floor - _FAINTEST_LINE * blocks.signal) @ sample.weights > 0)


def _best_shift(sample: Sample, model: Model) -> Fit:
    def fit(shift: float) -> Fit:
        moved = replace(model, shift=round(shift, 3))
        return Fit(moved, costs_of(sample, Search(moved))[0])

    totals = np.array([fit(shift).costs @ sample.weights for shift in _SHIFTS.tolist()])
    best = int(totals.argmin())
    if best in (0, len(totals) - 1):  # No temperature does that. It is some other misfit.
        return fit(0.0)
    before, here, after = totals[best - 1 : best + 2]
    offset = (before - after) / max(2 * (before + after - 2 * here), 1e-12)
    return fit(float(_SHIFTS[best] + offset * (_SHIFTS[1] - _SHIFTS[0])))
