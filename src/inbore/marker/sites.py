"""The few places that are worth a full fit: each cavity, and each peak of the screen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.marker.acquisition import Acquisition, Box
from inbore.marker.air import Void
from inbore.marker.patch import Sought
from inbore.marker.screening import Peak

_WIDEST = 7.0
"""mm: how far a cavity's site reaches from its core. A larger void takes several."""


@dataclass(frozen=True, eq=False)
class Site:
    box: Box
    centre: Reals
    cavity: Void | None = None

    @classmethod
    def of_peak(cls, peak: Peak, acquisition: Acquisition, sought: Sought) -> Site:
        centre, reach = peak.metal.position, sought.margin + 1
        return cls(acquisition.box(centre - reach, centre + reach), centre)

    @classmethod
    def of_cavity(cls, cavity: Void, core: Reals, acquisition: Acquisition, sought: Sought) -> Site:
        low, high = span(cavity, core)
        return cls(acquisition.box(low - sought.margin, high + sought.margin), core, cavity)

    def allowed(self, acquisition: Acquisition, core: float) -> Mask:
        """Where in its box it looks for metal in tissue."""
        if not self.cavity:
            return acquisition.distances(self.box, self.centre) < 1.5 * core
        return self.covers(acquisition.points(self.box), core)

    def covers(self, points: Reals, core: float) -> Mask:
        assert self.cavity
        low, high = span(self.cavity, self.centre)
        inside = np.all((points > low - core) & (points < high + core), axis=-1)
        return np.asarray(inside & (self.cavity.outside(points)[0] < 1.1 * core))


def span(void: Void, core: Reals) -> tuple[Reals, Reals]:
    """The corners of the part of a void that one site takes in."""
    low = np.clip(void.centre - void.extent, core - _WIDEST, core)
    return low, np.clip(void.centre + void.extent, core, core + _WIDEST)


def apart_from(sites: Sequence[Site], peaks: Sequence[Peak], core: float) -> list[Peak]:
    return [
        peak
        for peak in peaks
        if not any(site.covers(peak.metal.position, 0.8 * core) for site in sites)
    ]
