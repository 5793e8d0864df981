"""Volumes that arrive one at a time, kept in memory or on disk."""

import os
import tempfile
import weakref
from dataclasses import dataclass
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inbore.errors import OutputError


class InMemory:
    def __init__(self) -> None:
        self._volumes: list[NDArray[Any]] = []

    def append(self, volume: NDArray[Any]) -> None:
        """(x, y, z)."""
        self._volumes.append(volume.T.copy())

    def so_far(self) -> NDArray[Any]:
        """(x, y, z, time)."""
        volumes = self._volumes
        whole = np.empty((len(volumes), *volumes[0].shape), volumes[0].dtype)
        for index, volume in enumerate(volumes):  # Each is freed as it is copied.
            whole[index] = volume
            volumes[index] = whole[index]
        return whole.T


class OnDisk:
    """In a file with no name, which goes when this does."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder, self._lock, self._count = folder, Lock(), 0
        try:
            self.file = tempfile.TemporaryFile(dir=folder, prefix=".inbore-", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise self._failure(error) from None
        weakref.finalize(self, self.file.close)

    def append(self, volume: NDArray[Any]) -> None:
        self._example = volume
        try:
            with self._lock:
                self.file.seek(self._count * volume.nbytes)
                volume.T.tofile(self.file)
        except OSError as error:
            raise self._failure(error) from None
        self._count += 1

    def so_far(self) -> Spooled:
        return Spooled(self, (*self._example.shape, self._count), self._example.dtype)

    def read(self, into: NDArray[Any], first: int) -> None:
        """From the `first` value on."""
        with self._lock:
            self.file.seek(first * into.itemsize)
            self.file.readinto(into.data)

    def _failure(self, error: OSError) -> OutputError:
        return OutputError(
            f"Cannot keep the maps in {self._folder}: {error.strerror or error}. Free some space, "
            "or choose another folder."
        )


@dataclass(frozen=True)
class Spooled:
    """(x, y, z, time), on disk. It gives one frame, `[..., t]`, or one voxel, `[x, y, z]`."""

    spool: OnDisk
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, index: tuple[Any, ...]) -> NDArray[Any]:
        grid, size = self.shape[:3], int(np.prod(self.shape[:3]))
        if index[0] is Ellipsis:
            volume = np.empty(grid[::-1], self.dtype)
            self.spool.read(volume, range(self.shape[3])[index[1]] * size)
            return volume.T
        curve, voxel = (
            np.empty(self.shape[3], self.dtype),
            np.ravel_multi_index(index, grid, order="F"),
        )
        for frame in range(len(curve)):
            self.spool.read(curve[frame : frame + 1], frame * size + int(voxel))
        return curve

    def mapped(self) -> NDArray[Any]:
        return np.memmap(self.spool.file, self.dtype, "r", 0, self.shape, "F")


Stack = NDArray[Any] | Spooled
