"""What a file's name says: its scan, part, echo and coil, as BIDS and dcm2niix write them."""

import re
from dataclasses import dataclass
from pathlib import Path

from inbore.io.labels import Part

_EXTENSION = re.compile(r"\.(nii(\.gz)?|mat|np[yz])$", re.IGNORECASE)
_PARTS: dict[str, Part] = {
    "mag": "mag",
    "magnitude": "mag",
    "ph": "phase",
    "pha": "phase",
    "phase": "phase",
    "phasediff": "phase",
    "real": "real",
    "imag": "imag",
    "imaginary": "imag",
}
_PART = re.compile(
    # Dixon images are in or out of phase.
    r"(?<!\bin)(?<!_in)(?<!out)(?<!\bof)(?<!_of)(?<!opp)(?<!opposed)(?<!multi)"
    # "real" is an ordinary word too, so it must end the name or follow "part-".
    r"(?:^|[-_. ])(?:part-|(?!real[-_. ](?!e\d|echo)))"
    rf"({'|'.join(_PARTS)})(?=$|[-_. ])",
    re.IGNORECASE,
)
_BIDS_FIELD_MAP = re.compile(r"(?<=_)(magnitude|phase)([12])$")
_ECHO = re.compile(r"(?:^|_)(?:echo-|e)(\d+)(?=$|_)", re.IGNORECASE)
_COIL = re.compile(r"_(?:coil-|c(?=[A-Z]))([A-Z]{0,3}\d+)(?=$|_)")


@dataclass(frozen=True)
class NamedFile:
    path: Path
    scan: str
    """The name less its part, echo and coil."""
    part: Part | None
    echo: int
    coil: str

    @property
    def stem(self) -> str:
        return _EXTENSION.sub("", self.path.name)

    @property
    def sidecars(self) -> list[Path]:
        """The scan's shared sidecar and then this file's own, whether or not they exist."""
        return [self.path.parent / f"{name}.json" for name in dict.fromkeys([self.scan, self.stem])]


def named(path: Path, names_a_part: bool = True) -> NamedFile:
    """Without `names_a_part`, a word such as "phase" is taken as part of the scan's name."""
    name = _BIDS_FIELD_MAP.sub(r"e\2_\1", _EXTENSION.sub("", path.name))
    name, part = _take_last(_PART, name) if names_a_part else (name, "")
    name, echo = _take_last(_ECHO, name)
    name, coil = _take_last(_COIL, name)
    return NamedFile(path, name.strip("-_. "), _PARTS.get(part.lower()), int(echo or 0), coil)


def part_named_in(description: str) -> Part | None:
    words = re.findall("[a-z]+", description.lower())
    return next((_PARTS[word] for word in reversed(words) if word in _PARTS), None)


def natural_order(name: str) -> list[tuple[int, str]]:
    """H2 comes before H10."""
    return [(len(word) * word.isdigit(), word) for word in re.split(r"(\d+)", name)]


def _take_last(pattern: re.Pattern[str], name: str) -> tuple[str, str]:
    matches = list(pattern.finditer(name))
    if not matches:
        return name, ""
    return name[: matches[-1].start()] + name[matches[-1].end() :], matches[-1][1]
