"""A file's variables, of which the large ones stay in it until they are sliced."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inbore.errors import InboreError, InputError
from inbore.io.inputs import ZIP_ERRORS


@dataclass(frozen=True)
class ArrayInFile:
    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    grain: tuple[int, ...]
    """As `volumes.grain_of` has it."""
    read: Callable[[Any], NDArray[Any]]

    def __getitem__(self, index: tuple[slice, ...]) -> NDArray[Any]:
        with explained(self.path):
            return self.read(index)


Variable = NDArray[Any] | ArrayInFile
Variables = dict[str, Variable]


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except InboreError:
        raise
    except (*ZIP_ERRORS, ValueError, TypeError, LookupError, SyntaxError) as error:
        raise InputError(f"Cannot read {path}: {error}. Save it again.") from None
