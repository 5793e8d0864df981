"""Limits on what a header may claim. Sizes are checked before anything is allocated."""

import math
from collections.abc import Iterable

from inbore.errors import InputError

SAME_PLACE = 0.05
"""Voxels by which two headers may differ on one position."""
MOST_VOXELS = 2**31
"""In memory at once: 16 GiB as complex64."""
MOST_FILE_BYTES = 2**32
"""In one DICOM file, which may have to be parsed in memory."""


def check_size(shape: Iterable[int], name: object) -> None:
    sizes = [int(size) for size in shape]
    if math.prod(sizes) > MOST_VOXELS:
        raise InputError(
            f"{name} claims {' x '.join(map(str, sizes))} voxels, and the limit is "
            f"{MOST_VOXELS:,}. If the header is sound, give fewer files at a time."
        )
