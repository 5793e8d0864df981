"""`read`: from paths to a `Series`, recording where each value came from."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from inbore.errors import InputError
from inbore.io import sidecar
from inbore.io.names import NamedFile, Part, PathLike, find_scans
from inbore.io.nifti_scan import by_echo, load_images
from inbore.series import Parameter, Series


def read(
    inputs: PathLike | Iterable[PathLike],
    *,
    echo_times: ArrayLike | None = None,
    field_strength: float | None = None,
    phase_sign: int | None = None,
    phase_scale: float | None = None,
    frame_times: ArrayLike | None = None,
    frame_interval: float | None = None,
) -> Series:
    """Read one scan from a NIfTI file, a folder or a list. Keywords override the sidecars.

    Times are in s, the field in T and `phase_scale` in radians per stored unit. What the files do
    not say stays None, for the job that needs it to refuse.
    """
    files = _one_scan(find_scans([inputs] if isinstance(inputs, str | os.PathLike) else inputs))
    echoes = by_echo(files)
    sidecars = {
        file.path: sidecar.load_sidecar(file) for parts in echoes for file in parts.values()
    }
    units = sidecars[echoes[0]["phase"].path].get("Units") if "phase" in echoes[0] else None
    images = load_images(echoes, units, phase_scale)
    data = images.data

    found = {
        "affine": (images.affine, "NIfTI header"),
        "echo_times": _given(echo_times) or _echo_times(echoes, sidecars),
        "field_strength": _given(field_strength) or sidecar.field_strength(sidecars),
        "phase_sign": _given(phase_sign) or sidecar.phase_sign(sidecars),
    }
    if len(echoes) == 1 and _volumes_are_echoes(data.shape[3], found["echo_times"][0], sidecars):
        data = data.swapaxes(3, 4)
    found["frame_times"] = _frame_times(frame_times, frame_interval, data.shape[3], sidecars)

    extra: dict[str, Any] = {name: value for name, (value, _) in found.items()}
    if images.scale:
        extra["phase_scale"] = Parameter(images.scale.radians, "rad", images.scale.origin)
    return Series(
        data,
        why_no_phase=images.why_no_phase,
        protocol={
            key: value for keys in reversed(sidecars.values()) for key, value in keys.items()
        },
        origins={name: origin for name, (value, origin) in found.items() if value is not None},
        source=tuple(sidecars),
        **extra,
    )


def source_files(source: object) -> tuple[Path, ...]:
    """The images that `read` made a series from."""
    return source if isinstance(source, tuple) else ()


def _given(option: object) -> sidecar.Found | None:
    return None if option is None else (option, "option")


def _one_scan(scans: list[list[NamedFile]]) -> list[NamedFile]:
    """A scan with phase is preferred, so that maps and masks in its folder are passed over."""
    with_phase = [scan for scan in scans if {file.part for file in scan} != {"mag"}]
    with_sidecar = [scan for scan in scans if any(file.sidecars for file in scan)]
    candidates = with_phase or with_sidecar or scans
    if len(candidates) != 1:
        listed = "".join(f"\n  {scan[0].path}" for scan in candidates)
        raise InputError(f"Found {len(candidates)} scans. Give the files of one.{listed}")
    return candidates[0]


def _echo_times(
    echoes: Sequence[Mapping[Part, NamedFile]], sidecars: Mapping[Path, Mapping[str, Any]]
) -> sidecar.Found:
    times: list[float] = []
    for parts in echoes:
        own = {file.path: sidecars[file.path] for file in parts.values()}
        stated = sidecar.numbers(own, "EchoTime")
        if not stated:
            return None, ""
        times += stated[:1] if len(set(stated)) == 1 else stated
    return times, "sidecar: EchoTime"


def _volumes_are_echoes(
    volumes: int, echo_times: Any, sidecars: Mapping[Path, Mapping[str, Any]]
) -> bool:
    """The sidecar's list still says so when an option overrides its values."""
    lists: list[Any] = [echo_times, *(keys.get("EchoTime") for keys in sidecars.values())]
    return any(
        np.size(times) == volumes and len(set(map(str, np.ravel(times)))) > 1 for times in lists
    )


def _frame_times(
    given: ArrayLike | None,
    interval: float | None,
    frames: int,
    sidecars: Mapping[Path, Mapping[str, Any]],
) -> sidecar.Found:
    """RepetitionTime and pixdim are never used: they often describe a line, not a frame."""
    if given is not None:
        return given, "option"
    if interval is None:
        return sidecar.numbers(sidecars, "VolumeTiming"), "sidecar: VolumeTiming"
    if not interval > 0:
        raise InputError(f"The frame interval is {interval}. Give a positive number of seconds.")
    if frames == 1:
        raise InputError(
            "A frame interval was given, but the scan has one frame: NIfTI's third axis is slices. "
            "Save a time series as (x, y, z, time), with z of size 1 for one slice."
        )
    return np.arange(frames) * interval, "option"
