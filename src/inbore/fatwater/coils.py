"""One frame's images, as the methods take them: one coil, finite, and of order 1."""

import numpy as np

from inbore.arrays import Complexes
from inbore.numerics.patterns import local_patterns, weighted_sum
from inbore.numerics.threads import parallel_map


def combined(frame: Complexes) -> tuple[Complexes, float]:
    """From (x, y, z, echo, coil): a copy as (echo, z, y, x), and the factor that it lost.

    A voxel that is not finite in every image becomes 0.
    """
    coils = frame.T
    sample = np.abs(coils[:, 0].ravel()[:: coils[:, 0].size // 4000 | 1])
    scale = float(sample.max(where=np.isfinite(sample), initial=0)) or 1.0
    images = np.empty(coils.shape[1:], np.complex64)

    def combine(z: int) -> None:
        with np.errstate(invalid="ignore"):
            own = np.multiply(coils[:, :, z], np.float32(1 / scale), order="C")
            if not np.isfinite(own.view(np.float32).sum()):
                own[..., ~np.isfinite(own).all(axis=(0, 1))] = 0
        # All echoes share weights of norm 1, so neither the spectrum nor the noise changes.
        images[:, z] = own[0] if len(own) == 1 else weighted_sum(local_patterns(own), own)

    parallel_map(combine, range(frame.shape[2]), coils.size > 2**21)
    return images, scale
