"""The default method: the field on blocks over the whole volume, and then each voxel."""

import numpy as np

from inbore.arrays import Complexes
from inbore.errors import InputError
from inbore.fatwater.bipolar import Ramp
from inbore.fatwater.blocks import Blocks
from inbore.fatwater.fat_lines import FatLines
from inbore.fatwater.field import BlockField, at_voxels, choose_field, continuous
from inbore.fatwater.lines import ECHOES_FOR_LINES, measure_lines
from inbore.fatwater.maps import finished_maps
from inbore.fatwater.options import Options
from inbore.fatwater.pieces import Verdicts, judge
from inbore.fatwater.readout import find_ramp, refined_ramp
from inbore.fatwater.result import Maps
from inbore.fatwater.sample import Sample
from inbore.fatwater.sign import signed_model
from inbore.fatwater.spectrum import Model
from inbore.fatwater.voxel_fit import fit_voxels
from inbore.series import Parameter, Series

_LEAST_CERTAINTY = 0.75
_LEAST_FAT = 1e-4
"""The share of the energy below which the scan holds none."""


class Auto:
    """The first frame with signal settles the model and the readout for all."""

    def __init__(self, series: Series, model: Model, options: Options) -> None:
        self.model, self.parameters = model, dict[str, Parameter]()
        self._series, self._options = series, options
        self.ramp: Ramp | None = None

    def separate(self, images: Complexes, noise: float) -> Maps:
        """`images` is (echo, z, y, x), and is corrected in place."""
        if self.ramp:
            self.ramp.remove(images)
        blocks = Blocks.of(images, noise)
        if not self.parameters and blocks.has_signal.any():
            blocks = self._calibrate(images, blocks)
        model = self.model
        chosen = choose_field(blocks, model)
        field, pieces = continuous(chosen.field, blocks, model.period)
        verdicts = judge(chosen, blocks, pieces, model)
        if verdicts.is_fat.any():
            shifted = chosen.field - verdicts.is_fat * np.float32(model.fat_frequency)
            field, _ = continuous(shifted, blocks, model.period)
        _check_is_decided(verdicts, chosen, blocks, model)
        starts = at_voxels(field, chosen.rate, blocks, model, images.shape[1:])
        maps = finished_maps(
            fit_voxels(images, model, *starts, noise), verdicts.certainty, model, noise
        )
        if model.period and len(model.times) >= ECHOES_FOR_LINES:
            maps |= measure_lines(images, maps["labels"], maps["field_map"], model)
        return maps

    def _calibrate(self, images: Complexes, blocks: Blocks) -> Blocks:
        readout = self._options.readout
        if readout != "monopolar":
            sample, shape = Sample.of(blocks), images.shape[1:]
            self.ramp = find_ramp(sample, self.model, shape, is_known=readout == "bipolar")
        if self.ramp:
            self.ramp.remove(images)
            blocks = Blocks.of(images, blocks.noise)
        lines = FatLines(images, blocks, self.model, self.ramp is not None)
        model, origin = signed_model(self._series, lines, self._options.trust_sign)
        if self.ramp:
            self.ramp = refined_ramp(self.ramp, images, blocks, model)
            blocks = Blocks.of(images, blocks.noise)
        self.model, seen = model, "the data"
        self.parameters = {
            "phase_sign": Parameter(model.phase_sign, "", origin),
            "readout": Parameter(
                "bipolar" if self.ramp else "monopolar",
                "",
                seen if readout == "detect" else "option",
            ),
            "fat_lines": Parameter(
                len(model.lines), "", seen if len(model.lines) == 1 else "default"
            ),
            "fat_shift": Parameter(
                round(model.fat_frequency / model.hertz_per_ppm, 3),
                "ppm",
                seen if model.shift else "default",
            ),
        }
        return blocks


def _check_is_decided(verdicts: Verdicts, chosen: BlockField, blocks: Blocks, model: Model) -> None:
    signal = blocks.signal * blocks.has_signal
    is_lean = (chosen.species == 0) & (verdicts.is_fat == 0)
    # One line nearer to fat's frequency than to water's could be a fat of one line.
    as_water, as_fat = (abs(model.wrapped(chosen.field - f)) for f in (0, model.fat_frequency))
    could_be_fat = signal[~is_lean].sum() < _LEAST_FAT * signal.sum() and (
        np.sum(signal * (as_water - as_fat)) > 0
    )
    if could_be_fat or signal[verdicts.certainty < _LEAST_CERTAINTY].sum() > 0.9 * signal.sum():
        raise InputError(
            "The scan holds one kind of tissue, and its echoes cannot tell whether that is water "
            "or fat: a shift of the field turns either into the other. Include both in the scan."
        )
