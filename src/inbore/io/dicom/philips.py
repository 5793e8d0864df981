"""Philips, classic and enhanced."""

from inbore.io.assembly.image import Meaning
from inbore.io.dicom.standard import Standard, shared_meaning
from inbore.io.dicom.tags import Tags
from inbore.io.phase_scale import philips_scale


class Philips(Standard):
    def slice_count(self, tags: Tags) -> int | None:
        return tags.integer("PhilipsSliceCount")

    def unit(self, tags: Tags) -> tuple[str, tuple[float, float]]:
        """The rescale leads to the same values as the mapping, and is set for each frame."""
        unit, mapped = super().unit(tags)
        rescale = self.rescale(tags)
        return unit, mapped if rescale == (1, 0) else rescale

    def customary_phase(self, tags: Tags, rescale: tuple[float, float]) -> Meaning:
        return shared_meaning("phase", *rescale, philips_scale(rescale[1]))

    def elapsed(self, tags: Tags) -> float | None:
        dynamic, trigger = tags.number("PhilipsDynamicTime"), super().elapsed(tags)
        return dynamic if dynamic or trigger is None else trigger
