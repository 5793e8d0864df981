"""A scan that has been found but not yet opened, and the last step of opening one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from inbore.arrays import Integers
from inbore.errors import InputError
from inbore.io.headers import UNKNOWN, Found, Headers
from inbore.io.loading import OpenScan, PixelStore
from inbore.io.occasion import Occasion
from inbore.io.overrides import Overrides
from inbore.io.parts import Joiner
from inbore.series import Series

UNREADABLE = "not a scan that can be read"


@dataclass(frozen=True)
class Outline:
    """As much as choosing between scans needs. The headers suffice for it."""

    has_phase: bool
    echoes: int
    protocol: Mapping[str, Any]
    aside: str | None = None
    """Why no job takes it unasked: it is a localiser, say."""
    is_one_frame: bool = False
    """Whether that is plain even if the scan is faulty."""


@dataclass(frozen=True)
class Scan:
    name: str
    """What `--series` takes."""
    format: str
    description: str
    outline: Callable[[], Outline]
    open: Callable[[Overrides], OpenScan]
    aliases: Sequence[str] = ()
    """The numbers of all its series."""
    number: int | None = None
    """If that is its name, which unlike a file's says nothing of the patient."""


def unreadable(name: str, file_format: str, error: InputError, is_stray: bool = False) -> Scan:
    """Unless it is a stray file, it stays in the running, lest another scan be taken for it."""

    def refuse(_: Overrides) -> OpenScan:
        raise error

    outline = Outline(True, 3, {}, UNREADABLE if is_stray else None)
    return Scan(name, file_format, "", lambda: outline, refuse)


@dataclass(frozen=True)
class Source:
    """A series' `source`."""

    files: tuple[str, ...] = field(repr=False)
    """On disk."""
    study: Any = field(default=None, repr=False)
    """For DICOM, the patient's and the study's tags, by keyword."""
    start: float | None = None
    """The first frame's time of day, s."""


def source_files(source: object) -> tuple[str, ...]:
    """The files that a series was read from: for a treatment, those of all its scans."""
    return source.files if isinstance(source, Source) else ()


def finish(
    store: PixelStore,
    joiner: Joiner,
    headers: Headers,
    overrides: Overrides,
    files: Iterable[str],
    occasion: Occasion,
    *,
    study: Any = None,
    echo_times: Callable[[], Found],
    frame_times: Found = UNKNOWN,
    frame_numbers: Integers | None = None,
    affine: Found = UNKNOWN,
    notes: Sequence[str] = (),
) -> OpenScan:
    """Take each value from its option, else from the files.

    What an option overrides is never asked of the files, where it may be faulty.
    """
    data = store.placeholder()
    numbers = np.arange(data.shape[3]) if frame_numbers is None else frame_numbers
    found = {
        "affine": affine,
        "echo_times": _given(overrides.echo_times) or echo_times(),
        "field_strength": _given(overrides.field_strength) or headers.field_strength(),
        "phase_sign": _given(overrides.phase_sign) or headers.phase_sign(),
        "frame_times": _frame_times(overrides, numbers, headers, frame_times),
    }
    known: dict[str, Any] = {name: value for name, (value, _) in found.items()}
    try:
        header = Series(
            data,
            why_no_phase=joiner.why_no_phase,
            protocol=headers.protocol,
            origins={name: origin for name, (value, origin) in found.items() if value is not None},
            notes=tuple(notes),
            source=Source(tuple(files), study, occasion.start),
            **known,
        )
    except InputError as error:
        raise InputError(f"{next(iter(headers.by_file))}: {error}") from None
    return OpenScan(header, store, joiner, occasion)


def _given(option: object) -> Found | None:
    return None if option is None else (option, "option")


def _frame_times(overrides: Overrides, numbers: Integers, headers: Headers, clock: Found) -> Found:
    """RepetitionTime and pixdim are never used: they often describe a line, not a frame."""
    if overrides.frame_times is not None:
        return overrides.frame_times, "option"
    if overrides.frame_interval is not None:
        return numbers * overrides.frame_interval, "option"
    return headers.stated("VolumeTiming") if clock[0] is None else clock
