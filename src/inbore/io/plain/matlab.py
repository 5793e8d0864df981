"""The variables of a .mat file. Axes of size 1 are kept, since they tell slices from coils."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inbore.io.limits import check_size

_HDF5 = b"\x89HDF"


def load_matlab(path: Path) -> dict[str, NDArray[Any]]:
    """A struct's fields are named as struct.field."""
    with path.open("rb") as stream:
        start = stream.read(516)
    return _version_7_3(path) if _HDF5 in (start[:4], start[512:]) else _version_5(path)


def _version_5(path: Path) -> dict[str, NDArray[Any]]:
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


def _version_7_3(path: Path) -> dict[str, NDArray[Any]]:
    import h5py

    variables = {}

    def load(name: str, item: Any) -> None:
        if not isinstance(item, h5py.Dataset) or name.startswith("#") or not item.size:
            return
        check_size(item.shape, f"{name} in {path}")
        is_complex = item.dtype.names == ("real", "imag")
        pairs = [("real", np.float32), ("imag", np.float32)]
        values = item.astype(pairs)[()].view(np.complex64) if is_complex else np.asarray(item)
        if item.attrs.get("MATLAB_class") == b"char":
            values = np.array("".join(map(chr, values.ravel())))
        variables[name.replace("/", ".")] = values.T

    with h5py.File(path) as file:
        file.visititems(load)
    return variables
