"""GE, whose parts only a private tag tells apart."""

import re

from inbore.io.assembly.image import Meaning, Pixels
from inbore.io.dicom.standard import Standard, shared_meaning
from inbore.io.dicom.tags import Tags
from inbore.io.labels import Part

PARTS: tuple[Part, ...] = ("mag", "phase", "real", "imag")
"""In the order of (0043,102F)."""
_THREE_PLANES = 256
_FIELD_MAPPING = re.compile("b0(rf|map)", re.IGNORECASE)


class Ge(Standard):
    def sequence(self, tags: Tags) -> str:
        return tags.text("GeSequence") or super().sequence(tags)

    def is_localiser(self, tags: Tags) -> bool:
        return tags.integer("GeSeriesPlane") == _THREE_PLANES or super().is_localiser(tags)

    def slice_count(self, tags: Tags) -> int | None:
        return tags.integer("GeSliceCount")

    def part(self, tags: Tags) -> Part | None:
        code = tags.integer("GePart")
        return PARTS[code] if code and code in range(len(PARTS)) else super().part(tags)

    def meaning(self, tags: Tags, pixels: Pixels, part: Part) -> Meaning:
        meaning = super().meaning(tags, pixels, part)
        # Its map has the magnitude's part, echo and time. Only the negative values give it away.
        maps_field = part == "mag" and _FIELD_MAPPING.search(self.sequence(tags))
        if maps_field and any(plane.min() < 0 for plane in pixels.load(range(pixels.whole_planes))):
            return shared_meaning(*meaning[:4], "a field map in Hz")
        return meaning
