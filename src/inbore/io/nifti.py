"""NIfTI files: single images, masks, and a series with its sidecars."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation, ornt_transform
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray

from inbore.arrays import Mask, Reals
from inbore.errors import InputError, RegionError
from inbore.io.names import PathLike
from inbore.series import Series

_UNREADABLE = (
    OSError,
    EOFError,
    ValueError,
    TypeError,
    KeyError,
    zlib.error,
    ImageFileError,
    HeaderDataError,
)
_MILLIMETRES = {"meter": 1e3, "micron": 1e-3}
_SAME_PLACE = 0.05
"""Voxels."""


def load_nifti(path: PathLike) -> tuple[NDArray[Any], Reals]:
    """The scaled values as float32 or complex64, with at least three axes, and the affine."""
    try:
        image = nibabel.load(path, mmap=False)
        if not isinstance(image, nibabel.Nifti1Pair):
            raise ImageFileError("it is in another format")
        dtype = np.complex64 if image.get_data_dtype().kind == "c" else np.float32
        values = np.asarray(image.dataobj, dtype=dtype)
        millimetres = _MILLIMETRES.get(image.header.get_xyzt_units()[0], 1.0)
        affine = np.diag([millimetres] * 3 + [1.0]) @ image.affine
        if not abs(np.linalg.det(affine)) > 0:
            raise HeaderDataError("its affine is singular")
    except _UNREADABLE as error:
        raise InputError(
            f"Cannot read {path} as NIfTI: {error}. Check the path, or export the file again."
        ) from None
    return values.reshape(values.shape + (1,) * (3 - values.ndim)), affine


def same_grid(shape: tuple[int, ...], affine: Reals, other: Reals) -> bool:
    """Whether two affines put the corners of an image of `shape` in the same places."""
    corners = np.indices((2, 2, 2)).reshape(3, -1) * (np.array(shape[:3])[:, None] - 1)
    moved = (affine - other)[:3] @ np.vstack([corners, np.ones(8)])
    return bool(np.abs(moved).max() <= _SAME_PLACE * np.linalg.norm(affine[:3, :3], axis=0).min())


def read_volume(path: PathLike, series: Series) -> Reals:
    """A NIfTI image that shares the series' grid, turned to the series' order of axes."""
    values, affine = load_nifti(path)
    if series.affine is not None:
        turn = ornt_transform(io_orientation(affine), io_orientation(series.affine))
        values, affine = apply_orientation(values, turn), affine @ inv_ornt_aff(turn, values.shape)
    if values.shape[:3] != series.grid_shape:
        raise RegionError(
            f"{path} has shape {values.shape}, but the scan's grid is {series.grid_shape}. "
            "Resample it on to the scan's grid."
        )
    if series.affine is not None and not same_grid(values.shape, series.affine, affine):
        raise RegionError(
            f"{path} lies elsewhere in space than the scan: their affines differ. Resample it on "
            "to the scan's grid, or save it with the scan's affine."
        )
    return values


def read_mask(path: PathLike, series: Series) -> Mask:
    """The positive voxels of a NIfTI image on the series' grid."""
    return np.asarray(read_volume(path, series).real > 0)


def write_nifti(path: Path, values: NDArray[Any], affine: Reals | None) -> None:
    """As float32. An unknown affine is saved as the identity."""
    placed = np.eye(4) if affine is None else affine
    image = nibabel.Nifti1Image(values.astype(np.float32, copy=False), placed)
    image.header.set_xyzt_units("mm")
    nibabel.save(image, path)


def write_series(series: Series, folder: Path, name: str) -> None:
    """As BIDS-named magnitude and phase, in radians, with all that is known in the sidecars."""
    if series.data.shape[5] > 1:
        raise InputError("NIfTI has no axis for coils. Combine them, or write one at a time.")
    echoes = series.data.shape[4]
    for echo in range(echoes):
        images = series.data[..., echo, 0]
        known: dict[str, Any] = {
            "EchoTime": None if series.echo_times is None else float(series.echo_times[echo]),
            "MagneticFieldStrength": series.field_strength,
            "PhaseSign": series.phase_sign,
            "VolumeTiming": None if series.frame_times is None else series.frame_times.tolist(),
        }
        stem = folder / (f"{name}_echo-{echo + 1}" if echoes > 1 else name)
        _write_part(f"{stem}_part-mag", np.abs(images), series.affine, known)
        if series.has_phase:
            sidecar = known | {"Units": "rad"}
            _write_part(f"{stem}_part-phase", np.angle(images), series.affine, sidecar)


def _write_part(stem: str, values: Reals, affine: Reals | None, sidecar: Mapping[str, Any]) -> None:
    write_nifti(Path(f"{stem}.nii.gz"), values, affine)
    content = {key: value for key, value in sidecar.items() if value is not None}
    Path(f"{stem}.json").write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
