"""Single NIfTI images: a scan's part, a mask or a map."""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal.isal_zlib import IsalError
from nibabel.arrayproxy import ArrayProxy
from nibabel.filebasedimages import ImageFileError
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation, ornt_transform
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray

from inbore.arrays import Mask, Reals
from inbore.errors import InboreError, InputError, RegionError
from inbore.io.inputs import PathLike
from inbore.io.limits import SAME_PLACE, check_size
from inbore.io.loading import CHUNK_VOXELS
from inbore.io.nifti.inflating import MOST_PLACES, Inflated
from inbore.series import Series

_UNREADABLE: Any = (
    OSError,
    EOFError,
    ValueError,
    TypeError,
    KeyError,
    zlib.error,
    IsalError,
    ImageFileError,
    HeaderDataError,
)
_MILLIMETRES = {"meter": 1e3, "micron": 1e-3}
_MOST_DEFLATION = 1032


class NiftiFile:
    """The header is read at once, and the scaled values when they are sliced."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        with self._explained():
            image = nibabel.load(path, mmap=False)
            if not isinstance(image, nibabel.Nifti1Pair):
                raise ImageFileError("it is in another format")
            self.shape: tuple[int, ...] = tuple(map(int, image.shape))
            dtype, header = image.get_data_dtype(), image.header
            stored = str(image.file_map["image"].filename)
            room, is_deflated = Path(stored).stat().st_size, stored.lower().endswith(".gz")
            room *= _MOST_DEFLATION if is_deflated else 1
            size = math.prod(self.shape) * dtype.itemsize
            if min(self.shape, default=0) < 1 or size > room:
                check_size(self.shape, path)
                raise HeaderDataError(f"it is truncated, and cannot hold its shape {self.shape}")
            millimetres = _MILLIMETRES.get(header.get_xyzt_units()[0], 1.0)
            self.affine: Reals = np.diag([millimetres] * 3 + [1.0]) @ image.affine
            if not abs(np.linalg.det(self.affine)) > 0:
                raise HeaderDataError("its affine is singular")
        self.is_complex = dtype.kind == "c"
        self.is_placed = bool(header["sform_code"] or header["qform_code"])
        """If not, the affine has only the voxels' size."""
        self._values: Any = image.dataobj
        self.grain = (1,) * len(self.shape)
        if is_deflated:
            proxy: Any = image.dataobj
            offset, scaling = proxy.offset, (proxy.slope, proxy.inter)
            inflated, layout = Inflated(stored, offset + size), (self.shape, dtype, offset)
            self._values = ArrayProxy(inflated, (*layout, *scaling), mmap=False)
            self.grain = tuple(
                extent if math.prod(self.shape[axis + 1 :]) > MOST_PLACES else 1
                for axis, extent in enumerate(self.shape)
            )

    def __getitem__(self, index: Any) -> NDArray[Any]:
        with self._explained():
            return np.asarray(self._values[index], np.complex64 if self.is_complex else np.float32)

    def beginning(self) -> NDArray[Any]:
        """All of a small image, and the first volumes of a large one."""
        check_size(self.shape[:-1], self.path)
        return self[..., : max(1, CHUNK_VOXELS // math.prod(self.shape[:-1]))]

    def shares_grid(self, other: NiftiFile) -> bool:
        return self.shape[:3] == other.shape[:3] and same_grid(
            self.shape, self.affine, other.affine
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except InboreError:
            raise
        except _UNREADABLE as error:
            raise InputError(
                f"Cannot read {self.path} as NIfTI: {error}. Check the path, or export it again."
            ) from None


def same_grid(shape: tuple[int, ...], affine: Reals, other: Reals) -> bool:
    """Whether two affines put the corners of an image of `shape` in the same places."""
    corners = np.indices((2, 2, 2)).reshape(3, -1) * (np.array((*shape, 1, 1)[:3])[:, None] - 1)
    moved = (affine - other)[:3] @ np.vstack([corners, np.ones(8)])
    return bool(np.abs(moved).max() <= SAME_PLACE * np.linalg.norm(affine[:3, :3], axis=0).min())


def read_volume(path: PathLike, series: Series) -> Reals:
    """A NIfTI image that shares the series' grid, turned to the series' order of axes."""
    file = NiftiFile(path)
    check_size(file.shape, path)
    values, affine = file[...].reshape(file.shape + (1,) * (3 - len(file.shape))), file.affine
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
