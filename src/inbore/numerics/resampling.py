"""Linear interpolation from one rectilinear grid to another."""

from collections.abc import Sequence

import numpy as np

from inbore.arrays import Reals


def resampled(values: Reals, places: Sequence[Reals]) -> Reals:
    """float32, at fractional indices along each axis. Beyond an edge it keeps the edge's value."""
    result = np.asarray(values, np.float32)
    # Axes that shrink go first, so that no step is larger than it need be.
    for axis in np.argsort(
        [len(along) / size for along, size in zip(places, values.shape, strict=True)]
    ):
        place = np.clip(places[axis], 0, values.shape[axis] - 1)
        below = place.astype(int)
        past = np.expand_dims(
            (place - below).astype(np.float32), tuple(range(1, values.ndim - axis))
        )
        lower = result.take(below, axis)
        result = result.take(np.minimum(below + 1, values.shape[axis] - 1), axis)
        result -= lower
        result *= past
        result += lower
    return result
