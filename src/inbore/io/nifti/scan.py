"""One scan's NIfTI files and sidecars, into a series."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from inbore.arrays import Complexes
from inbore.errors import InputError
from inbore.io.headers import UNKNOWN, Found, Headers, vendor_of
from inbore.io.labels import (
    DIFFERENCE,
    MARKED_DERIVED,
    PART_NAMES,
    PROCESSED,
    Part,
    is_echo_difference,
    is_localiser,
    late_first_echo,
    not_raw,
    parts_to_read,
    skipped_echo,
)
from inbore.io.loading import OpenScan, PixelStore
from inbore.io.names import named, natural_order
from inbore.io.nifti.files import NiftiFile
from inbore.io.nifti.pairing import ScanFile, group_files
from inbore.io.overrides import Overrides
from inbore.io.parts import WORTH_THREADS, slot
from inbore.io.scan import Outline, Scan, finish
from inbore.io.sidecar import load_sidecars
from inbore.io.text import identifying_words, masked
from inbore.io.volumes import (
    copy_into,
    derivation_of,
    frames_stored_together,
    image_type,
    joiner_for,
    listed,
    occasion_of,
    sequence,
    series_shape,
)
from inbore.numerics.threads import parallel_map
from inbore.series import axis_names

Table = dict[tuple[int, int, Part], ScanFile]
"""By the echo's index, the coil's index and the part."""


def nifti_scans(paths: Iterable[str]) -> list[Scan]:
    return [_scan(files) for files in group_files(paths)]


def nifti_pair(magnitude: str, phase: str) -> Scan:
    parts: dict[Part, str] = {"mag": magnitude, "phase": phase}
    names = {part: named(Path(path)) for part, path in parts.items()}
    return _scan(
        [ScanFile(name.path, name.scan, part, 0, "", True) for part, name in names.items()]
    )


def _scan(files: list[ScanFile]) -> Scan:
    numbers = sorted({str(f.hints["SeriesNumber"]) for f in files if "SeriesNumber" in f.hints})
    first = min(files, key=lambda file: file.part)
    name = first.scan or first.path.parent.name
    outline, opener = partial(_outline, files), partial(_open, files)
    return Scan(_masked(name, first), "NIfTI", "", outline, opener, [name, *numbers])


def _masked(text: str, file: ScanFile) -> str:
    details = (str(file.hints.get(key, "")) for key in ("PatientName", "PatientID"))
    return masked(text, identifying_words(*details))


def _outline(files: list[ScanFile]) -> Outline:
    raw, _ = _raw(files)
    first = min(files, key=lambda file: file.part != "mag")
    keys = first.hints
    has_phase = any(file.part in ("phase", "imag", "complex") for file in raw)
    aside = None
    if is_localiser(image_type(keys), str(keys.get("SeriesDescription", ""))):
        aside = "a localiser"
    elif not has_phase:
        aside = derivation_of(first.part, first.stem, keys) or (None if keys else "a mask or a map")
    echoes = max(listed(keys.get(key)) for key in ("EchoTime", "SpectralBinOffsets"))
    return Outline(has_phase, max(echoes, len({file.echo for file in files})), keys, aside)


def _raw(files: Sequence[ScanFile]) -> tuple[list[ScanFile], str | None]:
    """Less any derived phase and maps; and what one of those was."""
    derived = {file: what for file in files if (what := _derivation(file))}
    raw = [file for file in files if file not in derived]
    phases = [file for file in raw if file.part == "phase"]
    if phases:
        keys, magnitudes = phases[0].hints, [file for file in raw if file.part == "mag"]
        echoes = (sorted({file.echo for file in part}) for part in (magnitudes, phases))
        if is_echo_difference(vendor_of(keys.get("Manufacturer")), sequence(keys), *echoes):
            return magnitudes, DIFFERENCE
    return raw, next(iter(derived.values()), None)


def _derivation(file: ScanFile) -> str | None:
    what = derivation_of(file.part, file.stem, file.hints)
    tolerated = (MARKED_DERIVED, PROCESSED) if file.part == "mag" or file.is_given else ()
    return None if what in tolerated else what


def _open(files: Sequence[ScanFile], overrides: Overrides) -> OpenScan:
    sidecars = {str(file.path): load_sidecars(file.sidecars) for file in files}
    raw, derived = _raw(files)
    if derived and not raw:
        raise InputError(f"{files[0].path} is {derived}. Give a scan's own images.")
    parts, table = _tabulated(raw)
    headers = Headers("sidecar", {str(f.path): sidecars[str(f.path)] for f in table.values()})
    images = {place: NiftiFile(file.path) for place, file in table.items()}
    first = _checked_alike(list(images.values()))
    last_echo, last_coil, _ = max(table)
    echoes, coils = last_echo + 1, last_coil + 1
    axes = _axes(first, echoes, coils, headers, overrides)
    shape = series_shape(first.shape, axes)
    if overrides.frame_interval is not None and shape[3] == 1:
        raise InputError(
            f"A frame interval was given, but {first.path} has one frame: NIfTI's third axis is "
            'slices. If it is time, give --axes "x y time".'
        )

    def fill(data: Complexes, frames: range) -> None:
        def copy(place: tuple[int, int, Part]) -> None:
            echo, coil, part = place
            own = slot(data, part, parts)[..., echo : echo + shape[4], coil : coil + shape[5]]
            copy_into(own, images[place], axes, frames)

        parallel_map(copy, list(images), data.size >= WORTH_THREADS)

    whole = (*shape[:4], shape[4] * echoes, shape[5] * coils)
    grain = max(frames_stored_together(image, axes) for image in images.values())
    why_no_phase = None
    if parts == ("mag",):
        why_no_phase = not_raw(derived) if derived else _no_phase_file(raw[0])
    last = sidecars[str(table[0, 0, parts[-1]].path)]
    notes = [f"Left out a file that is {derived}."] if derived else []
    notes += late_first_echo(_numbered_echoes(raw)) if echoes > 1 else []
    return finish(
        PixelStore(str(first.path), whole, fill, grain),
        joiner_for(parts, str(first.path), last, overrides.phase_scale, why_no_phase),
        headers,
        overrides,
        sidecars,
        occasion_of(headers),
        echo_times=partial(_echo_times, table, echoes, sidecars, whole[4]),
        affine=_affine(first),
        notes=notes,
    )


def _tabulated(files: Sequence[ScanFile]) -> tuple[tuple[Part, ...], Table]:
    parts = parts_to_read({file.part for file in files})
    if parts is None:
        raise _lacks_partner(files[0], "its partner")
    files = [file for file in files if file.part in parts]
    echoes = sorted({file.echo for file in files})
    coils = sorted({file.coil for file in files}, key=natural_order)
    found: Table = {}
    for file in files:
        twin = found.setdefault((echoes.index(file.echo), coils.index(file.coil), file.part), file)
        if twin is not file:
            raise InputError(
                f"{twin.path} and {file.path.name} name the same part of one scan. "
                "Remove one, or give the files to read."
            )
    table: Table = {}
    for place in product(range(len(echoes)), range(len(coils)), parts):
        if place not in found:
            nearest = max(found, key=lambda other: (other[0] == place[0], other[1] == place[1]))
            raise _lacks_partner(found[nearest], f"its partner, the {PART_NAMES[place[2]]}")
        table[place] = found[place]
    if message := skipped_echo(_numbered_echoes(files)):
        raise InputError(message)
    return parts, table


def _numbered_echoes(files: Iterable[ScanFile]) -> dict[int, str]:
    """dcm2niix may leave the first echo's name bare."""
    return {file.echo or 1: _masked(str(file.path), file) for file in files}


def _lacks_partner(file: ScanFile, partner: str) -> InputError:
    return InputError(
        f"{file.path} lacks {partner}. Each echo needs magnitude with phase, or real with "
        "imaginary. Name them as x_part-mag and x_part-phase, or give --magnitude and --phase."
    )


def _checked_alike(images: Sequence[NiftiFile]) -> NiftiFile:
    first = images[0]
    for image in images:
        if np.trim_zeros(np.subtract(image.shape, 1), "b").tolist() != (
            np.trim_zeros(np.subtract(first.shape, 1), "b").tolist()
        ):
            raise InputError(
                f"{image.path} has shape {image.shape}, but {first.path.name} has {first.shape}. "
                "Export both from the same scan."
            )
        if not image.shares_grid(first):
            raise InputError(
                f"{image.path} and {first.path.name} lie in different places: their affines "
                "differ. Export both from the same scan."
            )
    return first


def _axes(
    first: NiftiFile, echoes: int, coils: int, headers: Headers, overrides: Overrides
) -> list[str]:
    if overrides.axes is not None:
        axes = axis_names(overrides.axes, first.shape)
        if axes[:2] != ["x", "y"] or "z" in axes[3:]:
            raise InputError("NIfTI's axes begin x y, and z can only be the third.")
        if ("echo" in axes and echoes > 1) or ("coil" in axes and coils > 1):
            raise InputError(f"The name of {first.path} gives its echo or coil. Drop that axis.")
        return axes
    if set(first.shape[4:]) - {1}:
        raise InputError(
            f"{first.path} has shape {first.shape}, and nothing says what its fifth axis is. "
            'Name the axes, as in --axes "x y z time echo".'
        )
    # The sidecar's list still says so when an option overrides its values.
    lists: list[Any] = [overrides.echo_times]
    for keys in headers.by_file.values():
        lists += [keys.get("EchoTime"), keys.get("SpectralBinOffsets")]
    volumes = (*first.shape, 1, 1, 1)[3]
    are_echoes = volumes > 1 and volumes in map(listed, lists)
    return ["x", "y", "z", "echo" if are_echoes and echoes == 1 else "time"]


def _echo_times(
    table: Table, echoes: int, sidecars: Mapping[str, Mapping[str, Any]], count: int
) -> Found:
    times: list[float] = []
    for echo in range(echoes):
        files = [str(file.path) for place, file in table.items() if place[0] == echo]
        stated, _ = Headers("sidecar", {file: sidecars[file] for file in files}).echo_times()
        if not stated:
            return UNKNOWN
        times += stated[:1] if len(set(stated)) == 1 else stated
    if len(times) == 1 and any("SpectralBinOffsets" in keys for keys in sidecars.values()):
        return times * count, "sidecar: EchoTime"
    # Some of GE's sequences write the first echo's time on all of them.
    return (times, "sidecar: EchoTime") if len(set(times)) == len(times) else UNKNOWN


def _affine(image: NiftiFile) -> Found:
    if image.is_placed:
        return image.affine, "NIfTI header"
    sized = not np.allclose(np.linalg.norm(image.affine[:3, :3], axis=0), 1)
    return (image.affine, "NIfTI header: voxel size only") if sized else UNKNOWN


def _no_phase_file(file: ScanFile) -> str:
    return (
        f"{_masked(file.path.name, file)} is magnitude only. Export the phase too, and name the "
        "pair as scan_part-mag and scan_part-phase, or give --magnitude and --phase."
    )
