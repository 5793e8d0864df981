"""The variables of a .mat file. Axes of size 1 are kept, since they tell slices from coils."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inbore.io.limits import check_size
from inbore.io.plain.variables import ArrayInFile, Variables

_HDF5 = b"\x89HDF"
_COMPLEX = ("real", "imag")


def load_matlab(path: Path) -> Variables:
    """A struct's fields are named as struct.field."""
    with path.open("rb") as stream:
        start = stream.read(516)
    return _version_7_3(path) if _HDF5 in (start[:4], start[512:]) else _version_5(path)


def _version_5(path: Path) -> Variables:
    from scipy.io import loadmat, whosmat
    from scipy.io.matlab import MatReadError

    try:
        for name, shape, _ in whosmat(path):
            check_size(shape, f"{name} in {path}")
        content = loadmat(path)
    except MatReadError as error:
        raise ValueError(error) from None
    variables: dict[str, Any] = {}
    for name, value in content.items():
        if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:
            variables |= {f"{name}.{field}": value[field].flat[0] for field in value.dtype.names}
        else:
            variables[name] = value
    return {name: value for name, value in variables.items() if isinstance(value, np.ndarray)}


def _version_7_3(path: Path) -> Variables:
    import h5py

    variables: Variables = {}

    def load(name: str, item: Any) -> None:
        if not isinstance(item, h5py.Dataset) or name.startswith("#") or not item.size:
            return
        key = name.replace("/", ".")
        if item.attrs.get("MATLAB_class") == b"char":
            check_size(item.shape, f"{name} in {path}")
            variables[key] = np.array("".join(map(chr, np.ravel(item))))
            return
        dtype = np.dtype(np.complex64) if item.dtype.names == _COMPLEX else item.dtype
        grain, read = item.chunks or (1,) * item.ndim, partial(_slice_of, path, name)
        variables[key] = ArrayInFile(path, item.shape[::-1], dtype, grain[::-1], read)

    with h5py.File(path) as file:
        file.visititems(load)
    return variables


def _slice_of(path: Path, name: str, index: tuple[slice, ...]) -> NDArray[Any]:
    """MATLAB's axes are the reverse of HDF5's."""
    import h5py

    with h5py.File(path) as file:
        item = file[name]
        if item.dtype.names != _COMPLEX:
            return np.asarray(item[index[::-1]]).T
        pairs = item.astype([(part, np.float32) for part in _COMPLEX])[index[::-1]]
        return np.asarray(pairs).view(np.complex64).T
