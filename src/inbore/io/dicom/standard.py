"""What the standard's own tags say. Each vendor's module amends it."""

from functools import lru_cache

from inbore.io.assembly.image import Meaning, Pixels, Plane, Vector
from inbore.io.dicom.tags import Tags
from inbore.io.labels import VELOCITY, Part, derivation, is_localiser, part_of
from inbore.io.phase_scale import PhaseScale, is_quantity, radians_per

shared_meaning = lru_cache(maxsize=256)(Meaning)
"""So that fifty thousand images do not each hold a copy."""
shared_scale = lru_cache(maxsize=64)(PhaseScale)


class Standard:
    def sequence(self, tags: Tags) -> str:
        return tags.text("SequenceName") or tags.text("PulseSequenceName")

    def is_localiser(self, tags: Tags) -> bool:
        return is_localiser(tags.values("ImageType"), tags.text("SeriesDescription"))

    def slice_count(self, tags: Tags) -> int | None:
        return None

    def image_type(self, tags: Tags) -> tuple[str, ...]:
        return tags.values("FrameType") or tags.values("ImageType")

    def part(self, tags: Tags) -> Part | None:
        return part_of(tags.values("ComplexImageComponent")) or part_of(self.image_type(tags)[2:])

    def rescale(self, tags: Tags) -> tuple[float, float]:
        return tags.number("RescaleSlope") or 1.0, tags.number("RescaleIntercept") or 0.0

    def unit(self, tags: Tags) -> tuple[str, tuple[float, float]]:
        """The unit of the values, and the slope and intercept that lead to it."""
        mapping = tags.first("RealWorldValueMappingSequence")
        unit, slope = "", mapping.number("RealWorldValueSlope")
        if mapping.elements:
            unit = mapping.first("MeasurementUnitsCodeSequence").text("CodeValue")
        if not (radians_per(unit) or is_quantity(unit)):
            return tags.text("RescaleType"), self.rescale(tags)
        if not slope:
            return unit, self.rescale(tags)
        return unit, (slope, mapping.number("RealWorldValueIntercept") or 0.0)

    def customary_phase(self, tags: Tags, rescale: tuple[float, float]) -> Meaning:
        """For a phase image that states no unit."""
        return shared_meaning("phase", *rescale)

    def meaning(self, tags: Tags, pixels: Pixels, part: Part) -> Meaning:
        unit, rescale = self.unit(tags)
        description, radians = tags.text("SeriesDescription"), radians_per(unit)
        derived = derivation(part, self.image_type(tags), description, self.sequence(tags))
        if is_quantity(unit):
            derived = f"a map in {unit}"
        elif part != "mag" and tags.text("PhaseContrast") == "YES":
            derived = VELOCITY
        elif part == "phase" and tags.text("LossyImageCompression") == "01":
            derived = "blurred by lossy compression"
        if part != "phase":
            return shared_meaning(part, *rescale, None, derived)
        if radians:
            scale = shared_scale(radians, f"DICOM header: in {unit}")
            return shared_meaning(part, *rescale, scale, derived)
        return shared_meaning(*self.customary_phase(tags, rescale)[:4], derived)

    def coil(self, tags: Tags) -> str:
        return tags.text("ReceiveCoilName")

    def repetition(self, tags: Tags) -> int | None:
        return (
            tags.integer("TemporalPositionIndex")
            or tags.integer("TemporalPositionIdentifier")
            or tags.integer("AcquisitionNumber")
        )

    def elapsed(self, tags: Tags) -> float | None:
        milliseconds = tags.number("TriggerTime")
        return None if milliseconds is None else milliseconds / 1000

    def tiles(self, tags: Tags) -> int:
        """The slices of a mosaic, else 0."""
        return 0

    def slices(self, tags: Tags, plane: Plane, position: Vector) -> tuple[Plane, list[Vector]]:
        """The planes within one of the dataset's frames."""
        return plane, [position]
