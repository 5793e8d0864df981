"""The few places that are worth a full fit: each cavity, and each peak of the screen."""

from collections.abc import Sequence
from dataclasses import dataclass

from inbore.arrays import Mask, Reals
from inbore.marker.acquisition import Acquisition, Box
from inbore.marker.air import Void
from inbore.marker.patch import Sought
from inbore.marker.screening import Peak


@dataclass(frozen=True, eq=False)
class Site:
    box: Box
    centre: Reals
    cavity: Void | None = None
    peak: Peak | None = None

    @classmethod
    def of_peak(cls, peak: Peak, acquisition: Acquisition, sought: Sought) -> Site:
        centre, reach = peak.metal.position, sought.margin + 1
        return cls(acquisition.box(centre - reach, centre + reach), centre, peak=peak)

    @classmethod
    def of_cavity(cls, cavity: Void, acquisition: Acquisition, sought: Sought) -> Site:
        reach = cavity.extent + sought.margin
        return cls(
            acquisition.box(cavity.centre - reach, cavity.centre + reach), cavity.centre, cavity
        )

    def allowed(self, acquisition: Acquisition, core: float) -> Mask:
        """Where in its box it looks for metal in tissue."""
        if not self.cavity:
            return acquisition.distances(self.box, self.centre) < 1.5 * core
        return self.cavity.outside(acquisition.points(self.box))[0] < 1.1 * core


def apart_from(cavities: Sequence[Void], peaks: Sequence[Peak], core: float) -> list[Peak]:
    """Those that the cavities' own sites would not try."""
    return [
        peak
        for peak in peaks
        if all(void.outside(peak.metal.position)[0] > 0.85 * core for void in cavities)
    ]
