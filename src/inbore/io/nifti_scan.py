"""The images of one scan's NIfTI files, joined into complex data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inbore.arrays import Complexes, Reals
from inbore.errors import InputError, MissingParameterError
from inbore.io.names import NamedFile, Part
from inbore.io.nifti import load_nifti, same_grid
from inbore.io.phase_scale import PhaseScale, phase_scale
from inbore.numerics.threads import parallel_map

_COMPLETE_SETS: tuple[tuple[Part, ...], ...] = (("real", "imag"), ("mag", "phase"), ("mag",))


@dataclass(frozen=True)
class Images:
    data: Complexes
    """(x, y, z, volume, file's echo, 1)."""
    affine: Reals
    scale: PhaseScale | None = None
    why_no_phase: str | None = None


def by_echo(files: Sequence[NamedFile]) -> list[dict[Part, NamedFile]]:
    """Each echo's files, by part, with only the parts that will be read."""
    echoes: dict[int, dict[Part, NamedFile]] = {}
    for file in sorted(files, key=lambda file: file.echo):
        twin = echoes.setdefault(file.echo, {}).setdefault(file.part, file)
        if twin is not file:
            raise InputError(
                f"{twin.path} and {file.path.name} name the same part of one scan. "
                "Remove one, or give the files to read."
            )
    present = {file.part for file in files}
    wanted = next((parts for parts in _COMPLETE_SETS if present.issuperset(parts)), None)
    for parts in echoes.values():
        if wanted is None or not set(wanted) <= set(parts):
            raise InputError(
                f"{next(iter(parts.values())).path} lacks its partner. Each echo needs magnitude "
                "with phase, or real with imaginary, named as scan_part-mag.nii.gz and "
                "scan_part-phase.nii.gz."
            )
    return [{part: parts[part] for part in wanted or ()} for parts in echoes.values()]


def load_images(
    echoes: Sequence[Mapping[Part, NamedFile]], units: object, given_scale: float | None
) -> Images:
    paths = [file.path for parts in echoes for file in parts.values()]
    loaded = dict(zip(paths, parallel_map(load_nifti, paths), strict=True))
    affine = _common_affine(loaded)
    values = {part: [loaded[parts[part].path][0] for parts in echoes] for part in echoes[0]}
    first = loaded[paths[0]][0]
    volumes = (*first.shape[:3], first.size // int(np.prod(first.shape[:3])))
    data = np.zeros((*volumes, len(echoes), 1), np.complex64, order="F")
    images = [data[..., echo, 0].reshape(first.shape, order="F") for echo in range(len(echoes))]

    for image, value in zip(images, values.get("real") or values["mag"], strict=True):
        image[...] = value
    if np.iscomplexobj(first):
        return Images(data, affine)
    if "imag" in values:
        for image, value in zip(images, values["imag"], strict=True):
            image.imag = value
        return Images(data, affine)
    if "phase" not in values:
        return Images(data, affine, why_no_phase=_no_phase_file(paths[0]))
    try:
        scale = phase_scale(values["phase"], units, given_scale)
    except MissingParameterError as unknown:
        return Images(data, affine, why_no_phase=str(unknown))
    for parts, image, magnitude, phase in zip(
        echoes, images, values["mag"], values["phase"], strict=True
    ):
        _check_is_magnitude(magnitude, parts["mag"].path)
        with np.errstate(invalid="ignore"):  # Infinite voxels become NaN, which no fit uses.
            phase -= scale.zero
            phase *= scale.radians
            image.real, image.imag = magnitude * np.cos(phase), magnitude * np.sin(phase)
    return Images(data, affine, scale)


def _common_affine(loaded: Mapping[Path, tuple[NDArray[Any], Reals]]) -> Reals:
    first, (reference, affine) = next(iter(loaded.items()))
    for path, (values, other) in loaded.items():
        if set(values.shape[4:]) - {1}:
            raise InputError(
                f"{path} has shape {values.shape}, and nothing says what its fifth axis is. Save "
                "each echo as its own file, or name the axes with Series.from_array."
            )
        if values.shape != reference.shape:
            raise InputError(
                f"{path} has shape {values.shape}, but {first.name} has {reference.shape}. "
                "Export both from the same scan."
            )
        if not same_grid(values.shape, affine, other):
            raise InputError(
                f"{path} and {first.name} lie in different places: their affines differ. "
                "Export both from the same scan."
            )
    return affine


def _check_is_magnitude(magnitude: Reals, path: Path) -> None:
    # Interpolation can undershoot zero a little; a phase image does so by half its range.
    if (
        np.count_nonzero(magnitude < -0.25 * np.fmax.reduce(magnitude, axis=None))
        > 0.01 * magnitude.size
    ):
        raise InputError(
            f"{path} has large negative values, so it is no magnitude. Check that the magnitude "
            "and phase files are not swapped."
        )


def _no_phase_file(magnitude: Path) -> str:
    return (
        f"{magnitude.name} is magnitude only. Export the phase too, name the pair as "
        "scan_part-mag.nii.gz and scan_part-phase.nii.gz, and give both or their folder."
    )
