"""Where a multi-echo scan has fat and water. They are labelled once, on its first frame."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from inbore.arrays import Complexes, Integers, Mask, Reals
from inbore.errors import InputError, PhaseSignError
from inbore.fatwater.auto import Auto
from inbore.fatwater.coils import combined
from inbore.fatwater.noise_level import noise_level
from inbore.fatwater.options import Options
from inbore.fatwater.result import Label
from inbore.fatwater.separation import checked_model
from inbore.fatwater.spectrum import Model
from inbore.series import Parameter, Series

_MOST_FAT = 0.88
"""The fat fraction beyond which a voxel is pure fat. Adipose tissue holds a tenth of water."""
_LEAST_FAT = 0.1
"""Below this, the fat line is too easily swayed by the water's to serve as a reference."""
_LEAST_CONFIDENCE = 0.5
_LEAST_TRUSTED = 0.25
"""The share of the tissue that must fit the model for any of its labels to be believed."""


@dataclass(frozen=True)
class Species:
    """The maps are (z, y, x), with the frequencies of the stored phase."""

    model: Model
    sign: Parameter
    labels: Integers
    fat_fraction: Reals
    confidence: Reals
    field: Reals
    """Hz."""
    rate: Reals
    """1/s."""
    ramp: Reals
    """What a bipolar readout adds to every other echo, rad."""

    @classmethod
    def of(cls, first: Series, trust_sign: bool) -> Species | str:
        """Or why the echoes cannot tell them apart."""
        options = Options(trust_sign=trust_sign)
        try:
            model, order = checked_model(first, options)
            frame = first.data[:, :, :, 0]
            images, _ = combined(frame if order is None else frame[:, :, :, order])
            auto = Auto(first, model, options)
            maps = auto.separate(images, noise_level(images))
        except PhaseSignError:
            raise
        except InputError as problem:
            return str(problem)
        labels, confidence = maps["labels"], np.nan_to_num(maps["confidence"])
        energy = np.abs(images[0]) ** 2 * (labels > 0)
        if not energy[confidence > _LEAST_CONFIDENCE].sum() > _LEAST_TRUSTED * energy.sum():
            return "The echoes follow no mixture of fat and water closely enough."
        z, y, x = np.meshgrid(
            *(np.arange(float(n)) for n in labels.shape), indexing="ij", sparse=True
        )
        return cls(
            auto.model,
            auto.parameters["phase_sign"],
            labels,
            np.nan_to_num(maps["fat_fraction"]),
            confidence,
            np.nan_to_num(maps["field_map"]),
            np.nan_to_num(maps["r2star"]),
            np.broadcast_to(auto.ramp.at(z, y, x) if auto.ramp else 0.0, labels.shape),
        )

    def mapped(self, change: Callable[[Reals], Reals]) -> Species:
        names = "labels", "fat_fraction", "confidence", "field", "rate", "ramp"
        return replace(self, **{name: change(getattr(self, name)) for name in names})  # type: ignore[arg-type]

    @property
    def is_fat(self) -> Mask:
        """Too nearly pure to have a temperature. A faint rim has no label, but has a fraction."""
        return np.asarray((self.labels == Label.FAT) | (self.fat_fraction > _MOST_FAT))

    @property
    def is_reference(self) -> Mask:
        sure = (self.fat_fraction >= _LEAST_FAT) & (self.confidence > _LEAST_CONFIDENCE)
        return np.asarray(sure & (self.labels & Label.FAT > 0))

    def trains(self, voxels: Integers, echoes: Complexes) -> Complexes:
        """The fat's and the water's part of `echoes` (echo, voxel), as (species, echo, voxel)."""
        field, rate, ramp = (each.ravel()[voxels] for each in (self.field, self.rate, self.ramp))
        times, fat = self.model.times[:, None], self.model.fat_signal[:, None]
        water = np.exp((2j * np.pi * field - rate) * (times - times[0]))
        water[1::2] *= np.exp(1j * ramp)
        fat = fat * water
        (ff, fw, on_fat), (_, ww, on_water) = (
            [np.sum(one.conj() * other, axis=0) for other in (fat, water, echoes)]
            for one in (fat, water)
        )
        determinant = np.maximum((ff * ww).real - np.abs(fw) ** 2, 1e-12)
        fat *= (ww * on_fat - fw * on_water) / determinant
        water *= (ff * on_water - fw.conj() * on_fat) / determinant
        return np.array([fat, water], np.complex64)
