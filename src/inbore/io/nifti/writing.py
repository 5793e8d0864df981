"""Writes a NIfTI image a frame at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal.igzip import IGzipFile

from inbore.arrays import Reals
from inbore.errors import OutputError
from inbore.io.frame_stack import FrameStack, frames_of
from inbore.io.inputs import PathLike

_LONGEST_NIFTI_1_AXIS = 32_767


def write_nifti(path: PathLike, values: FrameStack, affine: Reals | None) -> None:
    """As float32, or labels and masks as uint8. With no affine, the header says that it has none.

    `values` is an array, or has a `shape`, a `dtype` and a volume for each `values[..., t]`.
    """
    dtype = np.dtype(np.uint8 if values.dtype in (np.uint8, np.bool_) else np.float32)
    is_long = max(values.shape) > _LONGEST_NIFTI_1_AXIS
    kind: Any = nibabel.Nifti2Image if is_long else nibabel.Nifti1Image
    header = kind(np.broadcast_to(dtype.type(0), values.shape), affine).header
    header.set_xyzt_units("mm")
    header.set_slope_inter(1, 0)
    with _created(Path(path)) as stream:
        header.write_to(stream)
        for frame in frames_of(values):
            stream.write(frame.astype(dtype, copy=False).tobytes("F"))


@contextmanager
def _created(path: Path) -> Iterator[Any]:
    if not path.name.lower().endswith((".nii", ".nii.gz")):
        raise OutputError(f"Cannot write {path} as NIfTI. End its name with .nii or .nii.gz.")
    with path.open("wb") as stream:
        if path.suffix.lower() == ".nii":
            yield stream
        else:
            # With no name and no time, so that the same image gives the same bytes.
            with IGzipFile("", "wb", compresslevel=1, fileobj=stream, mtime=0) as deflated:
                yield deflated
