"""The variables of MATLAB or NumPy files, into a series."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from inbore.arrays import Complexes
from inbore.errors import InputError
from inbore.io.headers import UNKNOWN, Headers
from inbore.io.labels import Part, not_raw, parts_to_read
from inbore.io.limits import check_size
from inbore.io.loading import OpenScan, PixelStore
from inbore.io.names import NamedFile, named, part_named_in
from inbore.io.overrides import Overrides
from inbore.io.parts import slot
from inbore.io.plain.matlab import load_matlab
from inbore.io.plain.numpy_files import load_numpy
from inbore.io.plain.variables import Variable, Variables, explained
from inbore.io.scan import UNREADABLE, Outline, Scan, finish
from inbore.io.sidecar import load_sidecars
from inbore.io.volumes import (
    copy_into,
    derivation_of,
    frames_stored_together,
    joiner_for,
    listed,
    occasion_of,
    series_shape,
)
from inbore.series import axis_names

Files = Mapping[Part | None, NamedFile]
"""By the part that the name or the user gives."""

# The sidecar's key for each variable's name, in lower case and with no underscores.
_KEYS = {
    "te": "EchoTime",
    "echotime": "EchoTime",
    "echotimes": "EchoTime",
    "tesla": "MagneticFieldStrength",
    "fieldstrength": "MagneticFieldStrength",
    "magneticfieldstrength": "MagneticFieldStrength",
    "phasesign": "PhaseSign",
    "precessionisclockwise": "PrecessionIsClockwise",
    "frametimes": "VolumeTiming",
    "axes": "Axes",
    "affine": "Affine",
}
_USUAL_NAMES = ("images", "data", "img", "image")
_PLAIN_NAMES = {
    "complex": _USUAL_NAMES,
    "mag": ("mag", "magnitude", *_USUAL_NAMES),
    "phase": ("phase", "ph", "pha"),
    "real": ("real",),
    "imag": ("imag", "imaginary"),
}
_K_SPACE = re.compile("ksp|k_sp|kdata", re.IGNORECASE)


@dataclass(frozen=True)
class _Contents:
    images: dict[Part, Variable]
    headers: Headers
    is_fat_water_struct: bool
    names: str
    """Of the files and variables, which may say that they are derived."""


def plain_scans(paths: Iterable[str]) -> list[Scan]:
    scans: dict[object, dict[Part | None, NamedFile]] = defaultdict(dict)
    for file in (named(Path(path)) for path in paths):
        key = file.path.with_name(f"{file.scan}_"), file.path.suffix, file.echo, file.coil
        if file.part is None or file.part in scans[key]:
            scans[file.path][None] = file
        else:
            scans[key][file.part] = file
    return [_scan(files) for files in scans.values() if files]


def plain_pair(magnitude: str, phase: str) -> Scan:
    return _scan({"mag": named(Path(magnitude)), "phase": named(Path(phase))})


def _scan(files: Files) -> Scan:
    first = next(iter(files.values()))
    kind = "MATLAB" if first.path.suffix.lower() == ".mat" else "NumPy"
    return Scan(first.path.name, kind, "", partial(_outline, files), partial(_open, files))


def _outline(files: Files) -> Outline:
    try:
        contents = _contents(files, None)
    except InputError:
        return Outline(False, 0, {}, UNREADABLE)
    protocol, has_phase = contents.headers.protocol, set(contents.images) != {"mag"}
    aside = None if has_phase or protocol else "a mask or a map"
    return Outline(has_phase, listed(protocol.get("EchoTime")), protocol, aside)


def _open(files: Files, overrides: Overrides) -> OpenScan:
    contents = _contents(files, overrides.variable)
    headers, parts = contents.headers, tuple(contents.images)
    protocol, path = headers.protocol, next(iter(headers.by_file))
    shape, *other_shapes = (image.shape for image in contents.images.values())
    if set(other_shapes) - {shape}:
        raise InputError(f"The parts of {path} differ in shape: {shape} and {other_shapes[0]}.")
    axes = _axes(shape, contents, overrides, path)

    def fill(data: Complexes, frames: range) -> None:
        for part, image in contents.images.items():
            copy_into(slot(data, part, parts), image, axes, frames)

    grain = max(frames_stored_together(image, axes) for image in contents.images.values())
    why_no_phase = None
    if parts == ("mag",):
        why_no_phase = (
            f"{path} is magnitude only. Save it complex, or give --magnitude and --phase."
        )
    elif derived := derivation_of(parts[-1], contents.names, protocol):
        why_no_phase = not_raw(derived)
    return finish(
        PixelStore(path, series_shape(shape, axes), fill, grain),
        joiner_for(parts, path, protocol, overrides.phase_scale, why_no_phase),
        headers,
        overrides,
        headers.by_file,
        occasion_of(headers),
        echo_times=headers.echo_times,
        affine=(protocol["Affine"], "variables: Affine") if "Affine" in protocol else UNKNOWN,
    )


def _contents(files: Files, variable: str | None) -> _Contents:
    images: dict[Part, Variable] = {}
    by_file, is_struct, names = {}, False, []
    for part, file in files.items():
        variables = _variables(file.path)
        chosen = _chosen(variables, part if len(files) > 1 else None, variable, file.path)
        images |= {part: variables[name] for part, name in chosen.items()}
        name = next(iter(chosen.values()))
        by_file[str(file.path)] = _keys(variables, name) | load_sidecars(file.sidecars)
        is_struct |= _field(name) == "images" and "precessionisclockwise" in map(_field, variables)
        is_struct |= name == "imDataParams.images"
        names += [file.stem, *chosen.values()]
    parts = parts_to_read(images)
    if parts is None or (parts == ("mag",) and set(files) - {None, "mag"} and len(files) == 1):
        raise InputError(f"{next(iter(by_file))} lacks its partner. Give --magnitude and --phase.")
    return _Contents(
        {part: images[part] for part in parts},
        Headers("variables", by_file),
        is_struct,
        " ".join(names),
    )


def _variables(path: Path) -> Variables:
    with explained(path):
        return load_matlab(path) if path.suffix.lower() == ".mat" else load_numpy(path)


def _field(name: str) -> str:
    return name.rpartition(".")[2].lower().replace("_", "")


def _chosen(
    variables: Variables, part: Part | None, wanted: str | None, path: Path
) -> dict[Part, str]:
    """The name of each part's variable."""
    images = [
        name
        for name, value in variables.items()
        if value.dtype.kind in "iufc" and math.prod(value.shape) > max(value.shape, default=1)
        if _field(name) not in _KEYS
    ]
    asked = re.findall(r"[\w.]+", wanted or "")
    candidates = [name for name in images if not asked or {name, *name.split(".")} & set(asked)]
    candidates = [name for name in candidates if asked or not _K_SPACE.search(name)]
    by_part: dict[Part, list[str]] = defaultdict(list)
    for name in candidates:
        is_complex = variables[name].dtype.kind == "c"
        by_part["complex" if is_complex else part_named_in(name) or part or "mag"].append(name)
    # Of several for one part, only a plain name can be meant: phase, and not ref_phase.
    for own, names in by_part.items():
        by_part[own] = [name for name in names if _field(name) in _PLAIN_NAMES[own]] or names
    parts = (part,) if part else parts_to_read(by_part) or tuple(by_part)
    if not parts or any(len(by_part[own]) != 1 for own in parts):
        raise InputError(
            f"Cannot tell which variable in {path} is the scan. Its images are: "
            f"{', '.join(images) or 'none'}. Name it, or its two parts, with --variable."
        )
    return {own: by_part[own][0] for own in parts}


def _keys(variables: Variables, image: str) -> dict[str, Any]:
    """From the variables at the top, and then those in the image's own struct."""
    keys: dict[str, Any] = {}
    for struct in dict.fromkeys(["", image.rpartition(".")[0]]):
        for name, value in variables.items():
            if name.rpartition(".")[0] == struct and _field(name) in _KEYS and all(value.shape):
                check_size(value.shape, name)
                keys[_KEYS[_field(name)]] = np.squeeze(value[()]).tolist()
    if isinstance(clockwise := keys.pop("PrecessionIsClockwise", None), int | float):
        keys.setdefault("PhaseSign", 1 if clockwise > 0 else -1)
    return keys


def _axes(
    shape: tuple[int, ...], contents: _Contents, overrides: Overrides, path: str
) -> list[str]:
    protocol = contents.headers.protocol
    if stated := overrides.axes or protocol.get("Axes"):
        return axis_names(stated, shape)
    echoes = listed(protocol["EchoTime"]) if "EchoTime" in protocol else overrides.echo_count
    if len(shape) == 2 or (contents.is_fat_water_struct and (len(shape) == 5 or echoes == 1)):
        return ["x", "y", "z", "coil", "echo"]
    # A squeezed struct has lost its coil axis first, since few have more than one coil.
    most = 4 if contents.is_fat_water_struct else 3
    if len(shape) <= most and shape[-1] == echoes > 1:
        return [*["x", "y", "z"][: len(shape) - 1], "echo"]
    raise InputError(
        f"The array in {path} has shape {shape}, and nothing says what its axes are. Name them "
        'from x y z time echo coil, as in --axes "x y coil" (Python: axes=).'
    )
