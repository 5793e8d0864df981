"""The evidence at every site of a scan, and the markers that it shows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import call

import numpy as np

from inbore.arrays import Reals
from inbore.marker.air import Void
from inbore.marker.evidence import Evidence, weigh
from inbore.marker.implant import Implant
from inbore.marker.patch import Patch, Sought
from inbore.marker.placing import Placed, place
from inbore.marker.result import DOUBTFUL, PRESENT
from inbore.marker.screening import Peak, Screen
from inbore.marker.searched import Ball
from inbore.marker.sites import Site, apart_from
from inbore.marker.tissue import Tissue
from inbore.marker.voids import WIDEST, Darkness
from inbore.numerics.threads import parallel_map

MOST_CAVITIES, MOST_PEAKS = 8, 16
STRONG_PEAK = 22.0

_WEAK_PEAK, _MOST_WEAK_PEAKS = 9.0, 4
_FAINT = 0.55
"""Islands of gland mimic only markers weaker than this."""
_USUAL_CAVITY = 4.5
"""mm. A wider one has more wall, and an ellipsoid follows it less well."""
_WALL_VOLUME = 1000.0
"""mm³: a marker is as likely in this much beside a cavity's wall as in all other tissue."""


class Search:
    def __init__(self, tissue: Tissue, implant: Implant, ball: Ball | None) -> None:
        self.tissue, self.ball, acquisition = tissue, ball, tissue.acquisition
        self.darkness, self.sought = Darkness.of(tissue), Sought.of(implant, acquisition)
        self.screen = Screen(tissue, self.sought.rough, self.darkness.unseen)
        whole = np.ones(acquisition.shape, bool)
        self.searched = ball.mask(acquisition) if ball else whole
        # A marker just outside must be found too, or its outskirts would pass for one inside.
        wider = ball.mask(acquisition, self.sought.margin) if ball else whole
        self._allowed = wider & tissue.beside
        volume = np.count_nonzero(self.searched & tissue.mask) * acquisition.voxel.prod()
        self._price_in_tissue = float(np.log(max(volume / _WALL_VOLUME, 1)))
        self.voids = self.darkness.voids(wider & ~self.darkness.outside)
        cavities = [void for void, _ in self.voids if not _is_narrow(void, self.sought.core)]
        fitted = [void for void in cavities if void.principal[0][2] < WIDEST][:MOST_CAVITIES]
        self.is_complete = len(fitted) == len(cavities)
        sites = [Site.of_cavity(void, acquisition, self.sought) for void in fitted]
        jobs = [partial(self._weighed, [site]) for site in sites]
        found = parallel_map(call, [partial(self._weighed_peaks, fitted), *jobs])
        self._evidence = [each for some in found for each in some]

    @property
    def best_score(self) -> float:
        return max(map(self.score, self._evidence), default=0.0)

    def score(self, evidence: Evidence) -> float:
        """Its lead, less the log of how many other places could as well have shown one."""
        if cavity := evidence.cavity:
            return float(evidence.lead - 4 * np.log(max(cavity.radius / _USUAL_CAVITY, 1)))
        faintness = max(np.log(_FAINT / evidence.metal.strength), 0)
        return float(evidence.lead - self._price_in_tissue - 10 * faintness)

    def markers(self) -> tuple[list[tuple[Evidence, Placed]], list[Evidence]]:
        """And the evidence that falls short, best first.

        Each marker is taken out of the images in turn, and what lay near it is weighed again.
        """
        found: list[tuple[Evidence, Placed]] = []

        def distance(evidence: Evidence) -> float:
            """From the nearest marker so far, in core radii."""
            offsets = [evidence.metal.position - placed.metal.position for _, placed in found]
            return float(np.linalg.norm(offsets, axis=1).min() / self.sought.core)

        left = sorted(self._evidence, key=self.score, reverse=True)
        while left and self.score(left[0]) >= PRESENT and len(found) < MOST_PEAKS:
            best, *left = left
            found.append((best, placed := place(best)))
            self._take_out(best.likelihood.patch, placed)
            position = placed.metal.position
            near = [
                e
                for e in left
                if np.linalg.norm(e.metal.position - position) < 2.2 * self.sought.margin
            ]
            sites = [e.site for e in near if distance(e) > 2.5 and self.score(e) > DOUBTFUL]
            left = [e for e in left if e not in near] + self._weighed(
                sites + self._beside(position, best.lead)
            )
            left = sorted((e for e in left if distance(e) > 1.3), key=self.score, reverse=True)
        return sorted(found, key=lambda pair: -self.score(pair[0])), left

    def _weighed_peaks(self, cavities: Sequence[Void]) -> list[Evidence]:
        acquisition, core = self.tissue.acquisition, self.sought.core
        box = acquisition.whole
        if self.ball:
            reach = self.ball.radius + 3 * self.sought.margin
            box = acquisition.box(self.ball.centre - reach, self.ball.centre + reach)
        peaks = self.screen.peaks(
            self.tissue.images[:, *box], box, self._allowed[box], 2.5 * core, 2 * MOST_PEAKS
        )
        peaks = _worth_a_fit(apart_from(cavities, peaks, core), self._price_in_tissue)
        self.is_complete &= len(peaks) <= MOST_PEAKS
        return self._weighed(
            [Site.of_peak(peak, acquisition, self.sought) for peak in peaks[:MOST_PEAKS]]
        )

    def _beside(self, position: Reals, lead: float) -> list[Site]:
        """Peaks that were too close to a marker to have sites of their own."""
        acquisition, core = self.tissue.acquisition, self.sought.core
        box = acquisition.box(position - 4.5 * core, position + 4.5 * core)
        ring = np.abs(acquisition.distances(box, position) / core - 2.2) < 0.8
        peaks = self.screen.peaks(
            self.tissue.images[:, *box], box, self._allowed[box] & ring, 2 * core, 2
        )
        # The model's own error leaves a trace of a strong marker.
        strong = (peak for peak in peaks if peak.score > STRONG_PEAK + 0.02 * lead)
        return [Site.of_peak(peak, acquisition, self.sought) for peak in strong]

    def _take_out(self, patch: Patch, placed: Placed) -> None:
        images, mean = self.tissue.images.copy(), self.tissue.noise.mean
        images[:, *patch.box] += mean(patch.signal(placed.fit.scene.holding(None))) - mean(
            placed.fit.signal
        )
        self.tissue = replace(self.tissue, images=images)

    def _weighed(self, sites: Sequence[Site]) -> list[Evidence]:
        def weighed(site: Site) -> Evidence | None:
            patch = Patch(self.tissue, site.box, self.sought, self.darkness.unseen)
            return weigh(site, patch, self.darkness.guesses(site.box), self.screen)

        return [evidence for evidence in parallel_map(weighed, sites) if evidence]


def _is_narrow(void: Void, core: float) -> bool:
    """As a bubble or a needle track is: with tissue so close that the screen would see metal."""
    _, middle, longest = void.principal[0]
    return bool(void.radius < 0.9 * core or middle < core * (1.2 if longest > 2 * middle else 1))


def _worth_a_fit(peaks: Sequence[Peak], price: float) -> list[Peak]:
    """In a large scan a weak peak could not pay the price of its place."""
    strong = [peak for peak in peaks if peak.score > STRONG_PEAK]
    weak = peaks[len(strong) :][:_MOST_WEAK_PEAKS]
    return strong + [peak for peak in weak if peak.score > _WEAK_PEAK + max(1.5 * (price - 3.5), 0)]
