"""The part of a scan that a verdict concerns."""

from dataclasses import dataclass

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.marker.acquisition import Acquisition


@dataclass(frozen=True, eq=False)
class Ball:
    centre: Reals
    radius: float

    def holds(self, point: Reals, margin: float = 0.0) -> bool:
        return bool(np.linalg.norm(point - self.centre) <= self.radius + margin)

    def mask(self, acquisition: Acquisition, margin: float = 0.0) -> Mask:
        return acquisition.distances(acquisition.whole, self.centre) <= self.radius + margin
