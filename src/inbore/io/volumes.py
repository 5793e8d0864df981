"""Scans saved as whole arrays, with sidecars: what NIfTI, MATLAB and NumPy files share."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from inbore.io.headers import vendor_of
from inbore.io.labels import DIFFERENCE, Part, derivation
from inbore.io.parts import Joiner
from inbore.io.phase_scale import PhaseScale, is_quantity, radians_per
from inbore.series import AXES

_PIECES, _LEAST_PIECE = 8, 2**16
"""A file is copied in pieces, so that it is never in memory beside its copy."""


class Stored(Protocol):
    """An array, or a file that is sliced like one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, index: Any) -> Any: ...


def series_shape(shape: Sequence[int], axes: Sequence[str]) -> tuple[int, ...]:
    sizes = dict(zip(axes, shape, strict=False))
    return tuple(sizes.get(axis, 1) for axis in AXES)


def copy_into(target: NDArray[Any], stored: Stored, axes: Sequence[str]) -> None:
    """`target` has a series' axes, and `stored` those named, less any last ones of size 1."""
    order = [AXES.index(axis) for axis in dict.fromkeys([*axes, *AXES])]
    view = target.transpose(order)
    for piece in _pieces(stored.shape):
        view[piece] = np.reshape(stored[piece], view[piece].shape)


def _pieces(shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    axis = max((axis for axis, size in enumerate(shape) if size > 1), default=0)
    step = -(-shape[axis] // min(_PIECES, 1 + int(np.prod(shape)) // _LEAST_PIECE))
    for start in range(0, shape[axis], step):
        yield (*[slice(None)] * axis, slice(start, start + step))


def derivation_of(part: Part, name: str, sidecar: Mapping[str, Any]) -> str | None:
    """What a file is, if its name or its sidecar says that it is not as acquired."""
    unit = str(sidecar.get("Units") or "").strip()
    if is_quantity(unit):
        return f"a derived map in {unit}"
    if part == "phase" and "EchoTime2" in sidecar:
        return DIFFERENCE
    description = f"{name} {sidecar.get('SeriesDescription', '')}"
    return derivation(part, image_type(sidecar), description, sequence(sidecar))


def listed(value: object) -> int:
    """How many different values a key or an option lists."""
    items: Any = value if np.iterable(value) and not isinstance(value, str) else [value]
    return len(set(map(str, items)))


def image_type(sidecar: Mapping[str, Any]) -> tuple[str, ...]:
    words = sidecar.get("ImageType")
    return tuple(map(str, words)) if isinstance(words, list) else ()


def sequence(sidecar: Mapping[str, Any]) -> str:
    return str(sidecar.get("SequenceName") or sidecar.get("PulseSequenceName") or "")


def joiner_for(
    parts: tuple[Part, ...],
    magnitude_file: str,
    phase_sidecar: Mapping[str, Any],
    given: float | None,
    why_no_phase: str | None,
) -> Joiner:
    unit = str(phase_sidecar.get("Units")).strip().lower()
    radians = radians_per(unit)
    stated = PhaseScale(radians, f"sidecar: Units are {unit}") if radians else None
    vendor = vendor_of(phase_sidecar.get("Manufacturer"))
    description = f"{PurePath(magnitude_file).name} {phase_sidecar.get('SeriesDescription')}"
    return Joiner(parts, magnitude_file, description, vendor, stated, given, why_no_phase)
