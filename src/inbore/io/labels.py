"""What an image is, by its labels. DICOM and its sidecars use the same ones."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import PurePath
from typing import Literal

Part = Literal["mag", "phase", "real", "imag", "complex"]

PART_NAMES: dict[Part, str] = {
    "mag": "magnitude",
    "phase": "phase",
    "real": "real part",
    "imag": "imaginary part",
    "complex": "complex image",
}
DIFFERENCE, FIELD_MAP = "a phase difference", "a field map"
VELOCITY, FILTERED = "a velocity map", "filtered phase"
MARKED_DERIVED, PROCESSED = "marked as derived", "a derived map"

_COMPLETE_SETS: tuple[tuple[Part, ...], ...] = (
    ("complex",),
    ("real", "imag"),
    ("mag", "phase"),
    ("mag",),
)
_PARTS: dict[str, Part] = {
    "M": "mag",
    "MAGNITUDE": "mag",
    "P": "phase",
    "PHASE": "phase",
    "PHASE MAP": "phase",
    "R": "real",
    "REAL": "real",
    "I": "imag",
    "IMAGINARY": "imag",
}
# What it is; then patterns for a word of ImageType, the description and the sequence's name.
_DERIVED_PHASE = (
    (DIFFERENCE, r"PHASE[ _]?DIFF\w*|SUB(TRACTION)?", r"ph(a|ase)?[-_ ]?diff", None),
    (FIELD_MAP, r"B0([ _]?MAP)?|FIELD[ _]?MAP(HZ)?", r"map[-_ (]*hz", None),
    (VELOCITY, r"VELOCITY.*|PCA|FLOW_ENCODED", None, r"\dd\d\w*_v\d\d"),
    ("a temperature map", r"TEMP(ERATURE)?([ _]?MAP)?|TMAP", None, None),
    (
        FILTERED,
        r"SWI\w*|SW_P\w*",
        r"pha_images|(?<!un)filt(ered)?[-_ ]?pha|pha(se)?[-_ ]?filt|swi[-_ ]?pha|high[-_ ]?pass",
        r"swi\dd",
    ),
)
_DERIVED_MAGNITUDE = re.compile(r"SWI\w*|SW_M\w*|M(I?N)?IP|ADC|FIELDMAPHZ|B0|W|F|IP|OP")
_LOCALISER = re.compile(r"locali[sz]er|scout|survey|3[-_ ]?pl(ane)?[-_ ]?loc", re.IGNORECASE)


def part_of(image_type: Sequence[str]) -> Part | None:
    """Vendors put it in different places, after the standard's two values."""
    return next((_PARTS[word] for word in image_type if word in _PARTS), None)


def parts_to_read(present: Collection[Part]) -> tuple[Part, ...] | None:
    """Real and imaginary come before phase, since they need no scale."""
    return next((parts for parts in _COMPLETE_SETS if set(parts) <= set(present)), None)


@lru_cache(maxsize=256)
def derivation(
    part: Part, image_type: tuple[str, ...], description: str, sequence: str
) -> str | None:
    """What the image is, if it is not as acquired."""
    if part != "mag":
        for what, word, described, named in _DERIVED_PHASE:
            if (
                any(re.fullmatch(word, item) for item in image_type)
                or (described and re.search(described, description, re.IGNORECASE))
                or (named and re.search(named, sequence, re.IGNORECASE))
            ):
                return what
    elif any(map(_DERIVED_MAGNITUDE.fullmatch, image_type)):
        return PROCESSED
    return MARKED_DERIVED if image_type[:1] == ("DERIVED",) else None


def is_echo_difference(
    vendor: str | None,
    sequence: str,
    magnitude_echoes: Sequence[object],
    phase_echoes: Sequence[object],
) -> bool:
    """Siemens' field map stores the difference of its two echoes, labelled as the second."""
    return len(phase_echoes) == 1 and bool(
        re.search(r"fm\dd2", sequence)
        or (vendor == "Siemens" and list(magnitude_echoes[1:]) == list(phase_echoes))
    )


def hints_at_filtering(description: str) -> bool:
    """Not proof: such protocols are often set to save their raw phase."""
    return bool(re.search(r"(?<![a-z])(swip?|swan|filt\w*)(?![a-z])", description.lower()))


def is_localiser(image_type: Sequence[str], description: str) -> bool:
    return "LOCALIZER" in image_type or bool(_LOCALISER.search(description))


def skipped_echo(files: Mapping[int, str]) -> str | None:
    """A message, if the echo numbers of these files have a gap."""
    for before, after in pairwise(sorted(files)):
        if after > before + 1:
            return (
                f"Echo {before + 1} is missing after {files[before]}. Export the whole series, or "
                "give the files of one echo."
            )
    return None


def late_first_echo(files: Mapping[int, str]) -> list[str]:
    """A note, if the echo numbers begin after 1."""
    if (first := min(files, default=1)) <= 1:
        return []
    return [f"Echo 1 is missing: the first is echo {first}, in {PurePath(files[first]).name}."]


def not_raw(what: str) -> str:
    """As a series' `why_no_phase`."""
    return f"its phase is {what}, not raw phase. Export each echo's unfiltered phase."
