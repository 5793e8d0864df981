"""JSON sidecars, in BIDS keys and units."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from inbore.errors import InputError
from inbore.io.names import NamedFile
from inbore.physics import GYROMAGNETIC_RATIO

Found = tuple[Any, str]
"""A value, or None, and its origin."""

_VENDOR_SIGNS = {"siemens": 1, "philips": 1, "ge": -1, "gems": -1}
_MEGAHERTZ_PER_TESLA = GYROMAGNETIC_RATIO / (2e6 * np.pi)


def load_sidecar(file: NamedFile) -> dict[str, Any]:
    return {key: value for path in file.sidecars for key, value in _load(path).items()}


def numbers(sidecars: Mapping[Path, Mapping[str, Any]], key: str) -> list[float] | None:
    """The numbers under `key`, on which every sidecar that has it must agree."""
    found = {
        path: _as_numbers(sidecar[key], key, path)
        for path, sidecar in sidecars.items()
        if sidecar.get(key) is not None
    }
    first = next(iter(found), None)
    if first is None:
        return None
    for path, values in found.items():
        if len(values) != len(found[first]) or not np.allclose(values, found[first], 1e-4, 0):
            raise InputError(
                f"The sidecars of {first.name} and {path.name} disagree on {key}: "
                f"{sidecars[first][key]} and {sidecars[path][key]}. Correct one of them, or check "
                "that the images belong to one scan."
            )
    return found[first]


def field_strength(sidecars: Mapping[Path, Mapping[str, Any]]) -> Found:
    """From the frequency if possible: a nominal 3 T is 2.89 T on some scanners."""
    nominal = numbers(sidecars, "MagneticFieldStrength")
    frequency = numbers(sidecars, "ImagingFrequency")
    if not frequency:
        return nominal, "sidecar: MagneticFieldStrength"
    exact = frequency[0] / _MEGAHERTZ_PER_TESLA
    if nominal and not np.isclose(exact, nominal[0], rtol=0.1):
        raise InputError(
            f"ImagingFrequency ({frequency[0]:g} MHz) and MagneticFieldStrength ({nominal[0]:g} T) "
            "disagree for protons. Correct the sidecar, or give --field-strength."
        )
    return exact, "sidecar: ImagingFrequency"


def phase_sign(sidecars: Mapping[Path, Mapping[str, Any]]) -> Found:
    if stated := numbers(sidecars, "PhaseSign"):
        return stated, "sidecar: PhaseSign"
    makers = " ".join(str(sidecar.get("Manufacturer")) for sidecar in sidecars.values())
    vendors = sorted(set(re.findall("[a-z]+", makers.lower())).intersection(_VENDOR_SIGNS))
    if len({_VENDOR_SIGNS[vendor] for vendor in vendors}) != 1:
        return None, ""
    name = "GE" if vendors[0].startswith("ge") else vendors[0].title()
    return _VENDOR_SIGNS[vendors[0]], f"vendor's convention: {name}"


def _load(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=_without_conflicts)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the sidecar {path}: {error}. Correct it.") from None
    if not isinstance(content, dict):
        raise InputError(f'The sidecar {path} must be one JSON object, as {{"EchoTime": 0.02}}.')
    return content


def _without_conflicts(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for key, value in pairs:
        if key in content and content[key] != value:
            raise ValueError(f"it gives {key} twice, with different values")
        content[key] = value
    return content


def _as_numbers(value: Any, key: str, image: Path) -> list[float]:
    try:
        # By way of text, so that "0.02" is a number and true is not.
        items = [float(str(item)) for item in (value if isinstance(value, list) else [value])]
        return [float(item) for item in np.asarray_chkfinite(items)]
    except ValueError:
        raise InputError(
            f"{key} is {value!r} in the sidecar of {image.name}. Write a bare number with a "
            "decimal point, in seconds or tesla."
        ) from None
