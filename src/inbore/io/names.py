"""Which NIfTI files make up a scan, judged by their names."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from inbore.errors import InputError

PathLike = str | os.PathLike[str]
Part = Literal["mag", "phase", "real", "imag"]

_EXTENSION = re.compile(r"\.nii(\.gz)?$", re.IGNORECASE)
_PARTS: dict[str, Part] = {
    "mag": "mag",
    "magnitude": "mag",
    "ph": "phase",
    "phase": "phase",
    "real": "real",
    "imag": "imag",
    "imaginary": "imag",
}
_PART = re.compile(
    # "real" is an ordinary word too, so it must end the name or follow "part-".
    r"(?:^|[-_. ])(?:part-|(?!real[-_. ](?!e\d|echo)))" rf"({'|'.join(_PARTS)})(?=$|[-_. ])",
    re.IGNORECASE,
)
_ECHO = re.compile(r"(?:^|_)(?:echo-|e)(\d+)(?=$|_)", re.IGNORECASE)


@dataclass(frozen=True)
class NamedFile:
    path: Path
    scan: str
    """The name less its part and echo."""
    part: Part
    """A file that names no part is a magnitude, or complex."""
    echo: int

    @property
    def sidecars(self) -> list[Path]:
        """The scan's shared sidecar and then this file's own, where they exist."""
        names = dict.fromkeys([self.scan, _EXTENSION.sub("", self.path.name)])
        return [path for name in names if (path := self.path.parent / f"{name}.json").is_file()]


def find_scans(inputs: Iterable[PathLike]) -> list[list[NamedFile]]:
    """The files named, and the NIfTI files under the folders named, grouped by scan."""
    scans = defaultdict(list)
    for path in dict.fromkeys(file.absolute() for item in inputs for file in _files(Path(item))):
        named = _named(path)
        scans[path.parent, named.scan].append(named)
    return _with_split_pairs_joined(list(scans.values()))


def _with_split_pairs_joined(scans: list[list[NamedFile]]) -> list[list[NamedFile]]:
    """Join a magnitude and a phase whose names differ only in numbers, as Siemens' series do."""
    alike = defaultdict(list)
    for scan in scans:
        alike[scan[0].path.parent, re.sub(r"\d+", "", scan[0].scan)].append(scan)
    joined = []
    for group in alike.values():
        parts = sorted(sorted({file.part for file in scan}) for scan in group)
        joined += [group[0] + group[1]] if parts == [["mag"], ["phase"]] else group
    return joined


def _files(path: Path) -> list[Path]:
    if not os.path.exists(path):  # noqa: PTH110 (pathlib raises for a path that cannot exist)
        raise InputError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        # macOS leaves a hidden twin beside each file on a foreign disk.
        files = [file for file in sorted(path.rglob("[!.]*")) if _EXTENSION.search(file.name)]
    else:
        files = [path] if _EXTENSION.search(path.name) else []
    if not files:
        raise InputError(
            f"There is no NIfTI image (.nii or .nii.gz) at {path}. Convert DICOM with dcm2niix."
        )
    return files


def _named(path: Path) -> NamedFile:
    name, part = _take_last(_PART, _EXTENSION.sub("", path.name))
    name, echo = _take_last(_ECHO, name)
    return NamedFile(path, name.strip("-_. "), _PARTS[(part or "mag").lower()], int(echo or 0))


def _take_last(pattern: re.Pattern[str], name: str) -> tuple[str, str | None]:
    matches = list(pattern.finditer(name))
    if not matches:
        return name, None
    return name[: matches[-1].start()] + name[matches[-1].end() :], matches[-1][1]
