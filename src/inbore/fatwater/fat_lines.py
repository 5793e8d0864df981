"""A scan's fat spectrum: real fat's six lines, shifted if that helps, or a simulation's one."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inbore.arrays import Complexes, Reals
from inbore.fatwater.blocks import Blocks
from inbore.fatwater.field import roughness
from inbore.fatwater.sample import Sample
from inbore.fatwater.search import Search
from inbore.fatwater.spectrum import ONE_LINE, Model

_FEWEST_ECHOES = 6
_SHIFTS = np.linspace(-0.25, 0.15, 5)
"""ppm. The middle ones run from a phantom at 18 °C to tissue at 37 °C."""
_SHIFT_GAIN = 0.02
"""The least fall in cost that is believed."""
_GHOST_GAIN = 0.1
"""The fall that the ghost left by a bipolar readout can bring."""
_FAINTEST_LINE = 0.003
"""The share of the energy that a field's gradient across a block can give to a false line."""
_NOISE_OF_A_LINE = 2.0
"""The most that a second line explains of noise alone, in a block's floors."""
_TORN = 2.0
"""Standard deviations by which six lines roughen the field, if they take one line for water."""


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    costs: Reals
    """Of the sample's blocks."""
    with_six_lines: Fit | None = None
    """If the model has one."""


@dataclass(frozen=True, eq=False)
class FatLines:
    images: Complexes
    blocks: Blocks
    model: Model
    is_bipolar: bool

    @cached_property
    def sample(self) -> Sample:
        """The blocks that one line fits worst: only they show the fat's spectrum."""
        sample = Sample.of(self.blocks, 1500)
        misfit = Search(self.model).candidates(sample.blocks).residuals[:, 0]
        excess = misfit - (self.blocks.echoes - 1) * self.blocks.floor
        return sample.best(excess * sample.weights, 200)

    def fit(self, mirrored: bool = False) -> Fit:
        sample, model = self.sample, self.model.mirrored() if mirrored else self.model
        usual = Fit(model, sample.costs(Search(model))[0])
        if len(model.times) < _FEWEST_ECHOES:
            return usual
        shifted, single = (_best_shift(sample, m) for m in (model, replace(model, lines=ONE_LINE)))
        six = shifted if sample.gain(usual.costs, shifted.costs) > _SHIFT_GAIN else usual
        return replace(single, with_six_lines=six) if self._is_single(single, shifted) else six

    def _is_single(self, single: Fit, six: Fit) -> bool:
        lead = self.sample.lead(single.costs, six.costs)
        if lead < 0 or not self._fits_to_the_noise(single.model):
            return False
        if lead > _GHOST_GAIN * self.is_bipolar and self._has_second_line(single.model):
            return True
        # With no mixed voxels, only the step from water to fat tells.
        tear = roughness(self.blocks, six.model) - roughness(self.blocks, single.model)
        return tear > _TORN * float(np.linalg.norm(self.blocks.scatter))

    def _fits_to_the_noise(self, model: Model) -> bool:
        """Real scans have artefacts, which a wrong spectrum may happen to fit a little better."""
        voxels = self.sample.middle_voxels(self.images)
        noise = (voxels.echoes - 2) * voxels.floor
        left = Search(model, fine=True).candidates(voxels).residuals[..., 2]
        return bool(np.median((left - 1.5 * noise) / (voxels.energy + noise)) <= _FAINTEST_LINE)

    def _has_second_line(self, model: Model) -> bool:
        """Without one, a single line of fat is only water at another field."""
        blocks = self.sample.blocks
        water, _, both = Search(model).candidates(blocks).residuals.T
        second = water - both - _NOISE_OF_A_LINE * blocks.floor - _FAINTEST_LINE * blocks.signal
        return bool(np.mean(second > 0) > 0.05)


def _best_shift(sample: Sample, model: Model) -> Fit:
    def fit(shift: float) -> Fit:
        moved = replace(model, shift=round(shift, 3))
        return Fit(moved, sample.costs(Search(moved))[0])

    totals = np.array([fit(shift).costs @ sample.weights for shift in _SHIFTS.tolist()])
    best = int(totals.argmin())
    if best in (0, len(totals) - 1):  # No temperature does that. It is some other misfit.
        return fit(0.0)
    before, here, after = totals[best - 1 : best + 2]
    offset = (before - after) / max(2 * (before + after - 2 * here), 1e-12)
    return fit(float(_SHIFTS[best] + offset * (_SHIFTS[1] - _SHIFTS[0])))
