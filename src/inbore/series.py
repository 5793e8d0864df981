"""The complex images of one scan, and what is known about them."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from inbore.arrays import Complexes, Reals
from inbore.choices import Choices
from inbore.errors import InputError, MissingParameterError

AXES = ("x", "y", "z", "time", "echo", "coil")
SHORTEST_ECHO_TIME, LONGEST_ECHO_TIME = 1e-4, 0.5
STRONGEST_FIELD = 30.0

_UNITS = {
    "echo_times": "s",
    "field_strength": "T",
    "phase_sign": "",
    "frame_times": "s",
    "affine": "RAS mm",
}
_REMEDIES = {
    "echo_times": "The echo time is unknown. Give --te-ms (Python: echo_times=[...], in seconds), "
    "or EchoTime in the sidecar.",
    "field_strength": "The field strength is unknown. Give --field-strength (Python: "
    "field_strength=, in tesla), or MagneticFieldStrength in the sidecar.",
    "phase_sign": "The phase sign is unknown, and the wrong one turns heating into cooling. Give "
    "--phase-sign (Python: phase_sign=), or PhaseSign in the sidecar: +1 if heating lowers the "
    "phase (Siemens, Philips), -1 if it raises it (GE).",
}


@dataclass(frozen=True)
class Parameter:
    """A value that shaped a result, and where it came from."""

    value: Any
    unit: str
    origin: str


def parameters_of(options: Choices, plain: Callable[[str, Any], Any]) -> dict[str, Parameter]:
    """Those that the method heeds. `plain` turns each name's value into JSON."""
    return {
        name: Parameter(
            plain(name, getattr(options, name)),
            options.UNITS.get(name, ""),
            "default" if options.is_default(name) else "option",
        )
        for name in options.heeded()
    }


@runtime_checkable
class Recording(Protocol):
    """The frames of one scan, which need not all be in memory. A `Series` is one."""

    @property
    def frame_count(self) -> int: ...

    def frame(self, index: int) -> Series:
        """The series of one time point."""

    def frames(self) -> Iterator[Series]:
        """Each time point in turn, from the first on every call."""


@dataclass(frozen=True, eq=False, repr=False)
class Series:
    """One scan. Make it with `inbore.read` or `Series.from_array`. None means unknown."""

    data: Complexes
    """complex64 (x, y, z, time, echo, coil), with the phase as stored, in radians."""
    echo_times: Reals | None = None
    """One for each echo, s."""
    field_strength: float | None = None
    """T."""
    phase_sign: int | None = None
    """+1 if phase rises with field, so that heating lowers it; else -1."""
    frame_times: Reals | None = None
    """One for each frame, s."""
    affine: Reals | None = None
    """4 × 4, from (x, y, z) to RAS mm."""
    phase_scale: Parameter = Parameter(None, "", "complex images need none")
    """What a stored unit of phase was taken to be, rad."""
    why_no_phase: str | None = None
    """For a series of magnitudes alone: the cause and its remedy."""
    protocol: Mapping[str, Any] = field(default_factory=dict)
    """The sidecar's keys, or a header's as a sidecar would have them, in BIDS units."""
    origins: Mapping[str, str] = field(default_factory=dict)
    """Where the times, the field strength, the sign and the affine came from."""
    notes: tuple[str, ...] = ()
    """What the reader left out or put right."""
    source: object = None
    """The reader's own record of the files."""
    new_baselines: tuple[int, ...] = ()
    """The frames at which the user of a live monitor began a new baseline."""

    def __post_init__(self) -> None:
        if self.data.ndim != len(AXES) or self.data.dtype != np.complex64 or not self.data.size:
            raise InputError(
                f"A series holds a non-empty complex64 array {AXES}, not {self.data.dtype} of "
                f"shape {self.data.shape}. Series.from_array converts other layouts."
            )
        checked = {
            "echo_times": _checked_echo_times(self.echo_times, self.data.shape[4]),
            "field_strength": _checked_field_strength(self.field_strength),
            "phase_sign": _checked_phase_sign(self.phase_sign),
            "frame_times": _checked_frame_times(self.frame_times, self.frame_count),
            "affine": _checked_affine(self.affine),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @classmethod
    def from_array(
        cls,
        data: ArrayLike,
        axes: str,
        *,
        echo_times: ArrayLike | None = None,
        field_strength: float | None = None,
        phase_sign: int | None = None,
        frame_times: ArrayLike | None = None,
        affine: ArrayLike | None = None,
        protocol: Mapping[str, Any] | None = None,
    ) -> Series:
        """Copy an array whose `axes` are named in order, from "x y z time echo coil".

        A real array is a magnitude-only series. Times are in s and the field in T.

        >>> Series.from_array(np.ones((3, 8, 6), complex), "time x y").data.shape
        (8, 6, 1, 3, 1, 1)
        """
        array = np.asanyarray(data)
        if isinstance(array, np.ma.MaskedArray):
            array = np.where(np.ma.getmaskarray(array), np.nan, array.data)
        names = axis_names(axes, array.shape)
        if not np.issubdtype(array.dtype, np.number):
            raise InputError(f"The array holds {array.dtype}. Pass complex images.")
        names += [name for name in AXES if name not in names]
        array = array.reshape(array.shape + (1,) * (len(AXES) - array.ndim))
        array = array.transpose([names.index(name) for name in AXES])
        known: dict[str, Any] = {
            "echo_times": echo_times,
            "field_strength": field_strength,
            "phase_sign": phase_sign,
            "frame_times": frame_times,
            "affine": affine,
        }
        return cls(
            np.array(array, dtype=np.complex64, order="F"),
            why_no_phase=None
            if np.iscomplexobj(array)
            else "a real array is magnitude only. Pass magnitude * exp(1j * phase).",
            protocol=dict(protocol or {}),
            origins={name: "option" for name, value in known.items() if value is not None},
            **known,
        )

    @property
    def has_phase(self) -> bool:
        return self.why_no_phase is None

    @property
    def grid_shape(self) -> tuple[int, ...]:
        """(x, y, z)."""
        return self.data.shape[:3]

    @property
    def frame_count(self) -> int:
        return int(self.data.shape[3])

    def frame(self, index: int) -> Series:
        """The series of one time point. It shares this one's data."""
        index = range(self.frame_count)[index]
        return self.holding(self.data[:, :, :, index : index + 1], index)

    def holding(self, data: Complexes, start: int) -> Series:
        """The series of some frames in a row, whose `data` begins with frame `start`."""
        stop, times = start + data.shape[3], self.frame_times
        return replace(
            self,
            data=data,
            frame_times=None if times is None else times[start:stop],
            new_baselines=tuple(i - start for i in self.new_baselines if start <= i < stop),
        )

    def frames(self) -> Iterator[Series]:
        return map(self.frame, range(self.frame_count))

    def parameter(self, name: str) -> Parameter:
        """One of the times, the field strength, the sign or the affine, as plain values."""
        value = np.asarray(getattr(self, name)).tolist()
        return Parameter(
            value, _UNITS[name], "" if value is None else self.origins.get(name, "caller")
        )

    def require(self, *names: str, phase: bool = True) -> None:
        """Refuse a series that lacks phase or any of the fields named, listing all it lacks."""
        lacking = [_REMEDIES[name] for name in names if getattr(self, name) is None]
        if phase and not self.has_phase:
            lacking.insert(0, f"The scan has no usable phase: {self.why_no_phase}")
        if lacking:
            raise MissingParameterError("\n".join(lacking))

    def __repr__(self) -> str:
        sizes = ", ".join(f"{n}={size}" for n, size in zip(AXES, self.data.shape, strict=True))
        echo_times = None if self.echo_times is None else self.echo_times.tolist()
        return (
            f"Series({sizes}, echo_times={echo_times}, field_strength={self.field_strength}, "
            f"phase_sign={self.phase_sign}, has_phase={self.has_phase})"
        )


def axis_names(axes: object, shape: tuple[int, ...]) -> list[str]:
    """From such text as "x y time", checked against an array's shape."""
    names = re.findall(r"\w+", str(axes))
    if len(set(names)) != len(names) or not {"x", "y"} <= set(names) <= set(AXES):
        raise InputError(
            f"Cannot use the axes {axes!r}. Name x, y and any of z, time, echo and coil, "
            "once each, in the array's order."
        )
    if len(shape) != len(names):
        raise InputError(
            f"The array has shape {shape}, but {axes!r} names {len(names)} axes. Name every axis."
        )
    return names


def require_series(value: object) -> None:
    if not isinstance(value, Series):
        raise InputError(
            f"A Series is needed, not {type(value).__name__}. Make one with inbore.read or "
            "inbore.Series.from_array."
        )


def _numbers(values: ArrayLike, count: int, name: str, remedy: str) -> Reals:
    try:
        numbers = np.array(values, dtype=np.float64).ravel()
    except TypeError, ValueError:
        raise InputError(f"The {name} must be numeric, not {values!r}. {remedy}") from None
    if numbers.size != count:
        raise InputError(f"The {name}: {numbers.size} given, {count} needed. {remedy}")
    if not np.isfinite(numbers).all():
        raise InputError(f"The {name} must be finite. {remedy}")
    return numbers


def _checked_echo_times(values: ArrayLike | None, echoes: int) -> Reals | None:
    if values is None:
        return None
    times = _numbers(values, echoes, "echo times", "Give one for each echo.")
    if times.min() < SHORTEST_ECHO_TIME or times.max() > LONGEST_ECHO_TIME:
        raise InputError(
            f"An echo time of {times.tolist()} s is implausible. EchoTime and echo_times are in "
            "seconds (20 ms is 0.02); --te-ms takes milliseconds."
        )
    return times


def _checked_field_strength(value: float | None) -> float | None:
    if value is None:
        return None
    tesla = float(_numbers(value, 1, "field strength", "Give one number, in tesla.")[0])
    if not 0 < tesla <= STRONGEST_FIELD:
        raise InputError(f"A field strength of {tesla:g} T is implausible. Give it in tesla.")
    return tesla


def _checked_phase_sign(value: int | None) -> int | None:
    if value is None:
        return None
    sign = _numbers(value, 1, "phase sign", "Give +1 or -1.")[0]
    if abs(sign) != 1:
        raise InputError(f"The phase sign is {sign:g}. Give +1 or -1.")
    return int(sign)


def _checked_frame_times(values: ArrayLike | None, frames: int) -> Reals | None:
    if values is None:
        return None
    times = _numbers(values, frames, "frame times", "Give one for each frame, in seconds.")
    if (times[1:] <= times[:-1]).any():
        raise InputError("The frame times do not increase. Give them, and the frames, in order.")
    return times


def _checked_affine(values: ArrayLike | None) -> Reals | None:
    if values is None:
        return None
    affine = _numbers(values, 16, "affine's entries", "Give a 4 x 4 matrix.").reshape(4, 4)
    if np.linalg.det(affine) == 0:
        raise InputError("The affine is singular. Give one that maps voxels to RAS millimetres.")
    return affine
