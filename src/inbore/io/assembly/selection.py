"""Which of a scan's images are read, and which are left out."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from inbore.errors import InputError
from inbore.io.assembly.image import Image
from inbore.io.labels import (
    DIFFERENCE,
    MARKED_DERIVED,
    PART_NAMES,
    PROCESSED,
    Part,
    is_echo_difference,
    not_raw,
    parts_to_read,
)

_USABLE = (MARKED_DERIVED, PROCESSED)


@dataclass(frozen=True)
class Selection:
    parts: tuple[Part, ...]
    images: list[Image]
    why_no_phase: str | None
    notes: list[str]


def select(images: Sequence[Image]) -> Selection:
    raw: dict[Part, list[Image]] = defaultdict(list)
    derived: list[tuple[Image, str]] = []
    for image in images:
        if image.meaning.derived:
            derived.append((image, image.meaning.derived))
        else:
            raw[image.meaning.part].append(image)
    if "phase" in raw and _is_difference(raw["phase"], raw.get("mag", [])):
        derived += [(image, DIFFERENCE) for image in raw.pop("phase")]
    # A processed magnitude serves if there is no other, but a map in real units never does.
    usable = [image for image, what in derived if image.meaning.part == "mag" and what in _USABLE]
    if usable and "mag" not in raw:
        raw["mag"] = usable
        derived = [
            (i, what) for i, what in derived if i.meaning.part != "mag" or what not in _USABLE
        ]

    parts = parts_to_read(raw)
    if parts is None:
        raise InputError(_unreadable(raw, derived))
    if parts == ("real", "imag"):
        echoes = {image.echo_time for part in parts for image in raw[part]}
        if alone := next((i for i in raw.get("mag", ()) if i.echo_time not in echoes), None):
            raise InputError(f"The echo in {alone.file} is missing its real and imaginary parts.")
    counts = Counter(what for _, what in derived)
    examples = {what: image for image, what in reversed(derived)}
    notes = [
        f"Left out {count} images that are {what}, such as {examples[what].file_name}."
        for what, count in counts.items()
    ]
    why_no_phase = _why_no_phase(raw, derived) if parts == ("mag",) else None
    return Selection(parts, [image for part in parts for image in raw[part]], why_no_phase, notes)


def _is_difference(phases: list[Image], magnitudes: list[Image]) -> bool:
    acquisition = phases[0].acquisition
    return is_echo_difference(
        acquisition.vendor,
        acquisition.sequence,
        *(sorted({image.echo_time or 0 for image in part}) for part in (magnitudes, phases)),
    )


def _why_no_phase(raw: dict[Part, list[Image]], derived: list[tuple[Image, str]]) -> str:
    for image, what in derived:
        if image.meaning.part != "mag":
            return not_raw(what)
    if derived:
        return f"its other images are {derived[0][1]}. Export each echo's unfiltered phase."
    if len(raw) > 1:
        return "it has a real or an imaginary part, but not both. Export both, or the phase."
    return "it is magnitude only. Export the phase series too, and give the folder that has both."


def _unreadable(raw: dict[Part, list[Image]], derived: list[tuple[Image, str]]) -> str:
    for part, images in raw.items():
        return (
            f"{images[0].file} is the {PART_NAMES[part]} of a scan, and lacks its partner. Give "
            "magnitude with phase, or real with imaginary, from one acquisition."
        )
    image, what = derived[0]
    return f"{image.file} is {what}, not a magnitude or raw phase. Give the scan's own images."
