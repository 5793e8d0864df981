"""How the tissue's signal is shared among the bins, slice by slice."""

from dataclasses import dataclass

import numpy as np

from inbore.arrays import Integers, Mask, Reals
from inbore.marker.acquisition import Acquisition


@dataclass(frozen=True, eq=False)
class Profile:
    power: Reals
    """(bin, slice): the mean square magnitude."""
    counts: Integers
    """Of voxels, in each slice."""
    slices: slice

    @classmethod
    def of(cls, images: Reals, mask: Mask, slices: slice = slice(None)) -> Profile:
        counts = mask.sum(axis=(1, 2))
        power = np.einsum("bzyx,bzyx->bz", images * mask, images) / np.maximum(counts, 1)
        return cls(power, counts, slices)

    @property
    def is_flat(self) -> bool:
        """As noise is: the same in every bin."""
        excess = np.var(self.power, axis=0) / (np.mean(self.power, axis=0) ** 2 + 1e-30)
        return bool(excess @ self.counts < 0.01 * self.counts.sum() + 3 * len(self.counts))

    def fit(
        self, acquisition: Acquisition, floor: float, frequencies: Reals
    ) -> tuple[float, float]:
        """The best of the frequencies, and the relative misfit that it leaves.

        Each slice may have any brightness.
        """
        weights = acquisition.slice_weights(frequencies[:, None], self.slices)
        signal = np.sqrt(np.maximum(self.power - floor, 0))
        matched = np.einsum("bfz,bz->fz", weights, signal) ** 2 / (
            np.sum(weights**2, axis=0) + 1e-30
        )
        misfits = 1 - matched @ self.counts / (np.sum(signal**2, axis=0) @ self.counts + 1e-30)
        return float(frequencies[misfits.argmin()]), float(np.sqrt(max(misfits.min(), 0)))
