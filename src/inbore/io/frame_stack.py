"""What the writers take: an array, or anything that gives one frame of it at a time."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray


class FrameStack(Protocol):
    """`values[..., t]` is all that is asked of it, so it need not be in memory."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, index: Any, /) -> Any: ...


def frames_of(values: FrameStack) -> Iterator[NDArray[Any]]:
    """Along the last axis. A volume, which has no time, is one frame."""
    if len(values.shape) <= 3:
        return iter([np.asarray(values[...])])
    return (np.asarray(values[..., frame]) for frame in range(values.shape[-1]))
