"""Scans saved as whole arrays, with sidecars: what NIfTI, MATLAB and NumPy files share."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from inbore.io.headers import Headers, vendor_of
from inbore.io.labels import DIFFERENCE, Part, derivation
from inbore.io.occasion import Occasion, Stamp, day_number, time_of_day
from inbore.io.parts import Joiner
from inbore.io.phase_scale import PhaseScale, is_quantity, radians_per
from inbore.series import AXES

_PIECES, _LEAST_PIECE = 8, 2**16
"""A file is copied in pieces, so that it is never in memory beside its copy."""
_ENTITY = re.compile(r"(?:^|_)(sub|ses)-([A-Za-z0-9]+)")


class Stored(Protocol):
    """An array, or a file that is sliced like one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, index: Any) -> Any: ...


def series_shape(shape: Sequence[int], axes: Sequence[str]) -> tuple[int, ...]:
    sizes = dict(zip(axes, shape, strict=False))
    return tuple(sizes.get(axis, 1) for axis in AXES)


def grain_of(stored: Stored) -> tuple[int, ...]:
    """For each axis, the extent below which a slice of a file is no cheaper to read."""
    return getattr(stored, "grain", (1,) * len(stored.shape))


def frames_stored_together(stored: Stored, axes: Sequence[str]) -> int:
    return dict(zip(axes, grain_of(stored), strict=False)).get("time", 1)


def copy_into(target: NDArray[Any], stored: Stored, axes: Sequence[str], frames: range) -> None:
    """`target` has a series' axes, and `stored` those named, less any last ones of size 1."""
    names = list(dict.fromkeys([*axes, *AXES]))
    view = target.transpose([AXES.index(axis) for axis in names])
    starts = [frames.start * (axis == "time") for axis in names]
    for piece in _pieces(view.shape[: len(stored.shape)], grain_of(stored)):
        shifted = (slice(s.start + by, s.stop + by) for s, by in zip(piece, starts, strict=False))
        view[piece] = np.reshape(stored[tuple(shifted)], view[piece].shape)


def _pieces(shape: tuple[int, ...], grain: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    axis = max((axis for axis, size in enumerate(shape) if size > 1), default=0)
    count = min(_PIECES, 1 + math.prod(shape) // _LEAST_PIECE)
    step = math.ceil(shape[axis] / (count * grain[axis])) * grain[axis]
    piece = [slice(0, size) for size in shape]
    for start in range(0, shape[axis], step):
        piece[axis] = slice(start, min(start + step, shape[axis]))
        yield tuple(piece)


def occasion_of(headers: Headers) -> Occasion:
    """From the sidecars, and from BIDS' sub- and ses- in the names of the file and its folders."""
    names = PurePath(next(iter(headers.by_file))).parts
    entities = dict(pair for name in names for pair in _ENTITY.findall(name))
    return Occasion.of(headers.protocol | entities, map(_stamp, headers.by_file.values()))


def _stamp(sidecar: Mapping[str, Any]) -> Stamp:
    day, _, time = str(sidecar.get("AcquisitionDateTime") or "").replace(" ", "T").partition("T")
    return (
        day_number(day or str(sidecar.get("AcquisitionDate"))),
        time_of_day(str(sidecar.get("AcquisitionTime") or time)),
    )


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
