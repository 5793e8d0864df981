"""The default method: from the evidence at each site to a verdict."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from operator import call

import numpy as np

from inbore.arrays import Reals
from inbore.marker.air import Void
from inbore.marker.calibration import Calibration, require_open
from inbore.marker.evidence import Evidence, weigh
from inbore.marker.implant import Implant
from inbore.marker.patch import Patch, Sought
from inbore.marker.placing import Placed, place
from inbore.marker.result import DOUBTFUL, PRESENT, Finding, HidingPlace, Marker, Verdict, ras
from inbore.marker.screening import Peak, Screen
from inbore.marker.searched import Ball
from inbore.marker.sites import Site, apart_from
from inbore.marker.tissue import Tissue
from inbore.marker.views import view_of
from inbore.marker.voids import Darkness
from inbore.numerics.threads import parallel_map

MOST_CAVITIES, MOST_PEAKS = 8, 16

_WEAK_PEAK, _STRONG_PEAK, _MOST_WEAK_PEAKS = 9.0, 22.0, 4
_FAINT = 0.55
_WALL_VOLUME = 1000.0
"""mm³: a marker is as likely in this much beside a cavity's wall as in all other tissue."""
_LEAST_VISIBLE, _MOST_BLIND = 20.0, 0.1
"""A weak marker's expected score, and the share of tissue below it that "absent" allows."""
_DECISIVE = 8.0
"""The lead in score that settles the readout's sign."""


def search(
    calibration: Calibration,
    tissue: Tissue,
    implant: Implant,
    ball: Ball | None,
    open_keys: Collection[str],
) -> tuple[Finding, Calibration]:
    """And the calibration, whose readout direction only a marker can settle."""
    key, darkness = "ReadoutDirection", Darkness.of(tissue)
    stated = _Search(darkness, tissue, implant, ball)
    if key in calibration.settled or not (key in open_keys or stated.looks_mirrored()):
        return stated.finding(), calibration
    turned = tissue.acquisition.reversed("readout_direction")
    other = _Search(darkness, replace(tissue, acquisition=turned), implant, ball)
    lead = other.best_score - stated.best_score
    if other.best_score < PRESENT or lead < (0 if key in open_keys else _DECISIVE):
        settled = [key] * (lead < -_DECISIVE and stated.best_score > PRESENT)
        return stated.finding(), replace(calibration, settled=[*calibration.settled, *settled])
    found = calibration.acquisition.reversed("readout_direction")
    require_open(calibration.acquisition, found, open_keys, "A marker fits far better")
    return other.finding(), replace(
        calibration, acquisition=found, settled=[*calibration.settled, key]
    )


class _Search:
    def __init__(
        self, darkness: Darkness, tissue: Tissue, implant: Implant, ball: Ball | None
    ) -> None:
        self._darkness, self._tissue, self._ball = darkness, tissue, ball
        self._acquisition = acquisition = tissue.acquisition
        self._sought = sought = Sought.of(implant, acquisition)
        self._searched = ball.mask(acquisition) if ball else np.ones(acquisition.shape, bool)
        # A marker just outside must be found too, or its outskirts would pass for one inside.
        self._allowed = (
            tissue.beside
            & ~darkness.outside
            & (ball.mask(acquisition, sought.margin) if ball else True)
        )
        volume = np.count_nonzero(self._searched & tissue.mask) * acquisition.voxel.prod()
        self._price_in_tissue = float(np.log(max(volume / _WALL_VOLUME, 1)))
        self._screen = Screen(tissue, sought.rough)
        self._voids = darkness.voids(self._allowed | (self._searched & ~darkness.outside))
        cavities = [
            Site.of_cavity(void, core, acquisition, sought)
            for void, core in self._voids
            if not _is_narrow(void, sought.core)
        ]
        self._is_cluttered = len(cavities) > MOST_CAVITIES
        self._cavities, self._sites = cavities[:MOST_CAVITIES], cavities[:MOST_CAVITIES]
        jobs = [self._weighed_peaks, *(partial(self._weighed, [site]) for site in self._cavities)]
        self._evidence = [each for some in parallel_map(call, jobs) for each in some]

    def _weighed_peaks(self) -> list[Evidence]:
        acquisition, core = self._acquisition, self._sought.core
        peaks = self._screen.peaks(
            self._tissue.images, acquisition.whole, self._allowed, 2.5 * core, 2 * MOST_PEAKS
        )
        peaks = _worth_a_fit(apart_from(self._cavities, peaks, core))
        self._is_cluttered |= len(peaks) > MOST_PEAKS
        sites = [Site.of_peak(peak, acquisition, self._sought) for peak in peaks[:MOST_PEAKS]]
        self._sites += sites
        return self._weighed(sites)

    @property
    def best_score(self) -> float:
        return max(map(self._score, self._evidence), default=0.0)

    def looks_mirrored(self) -> bool:
        """Whether a site matches the templates much better when mirrored along the readout."""

        def best(images: Reals, site: Site) -> float:
            peaks = self._screen.peaks(images, site.box, np.ones(images.shape[1:], bool), 1, 1)
            return peaks[0].score if peaks else 0.0

        crops = [(self._tissue.images[:, *site.box], site) for site in self._sites]
        own, mirrored = (
            max((best(crop[..., ::way], site) for crop, site in crops), default=0)
            for way in (1, -1)
        )
        return mirrored > max(_STRONG_PEAK, 1.15 * own)

    def finding(self) -> Finding:
        markers, rest = self._markers()
        doubtful = [
            e for e in rest if self._score(e) >= DOUBTFUL and self._concerns(e.metal.position)
        ]
        candidates = [self._marker(e, Placed(e.metal, None, e.fit)) for e in doubtful[:3]]
        hiding_places = self._hiding_places(markers)
        if markers:
            return Finding(
                verdict="present",
                markers=markers,
                candidates=candidates,
                hiding_places=hiding_places,
            )
        reason = self._why_not_absent(candidates)
        verdict: Verdict = "indeterminate" if reason else "absent"
        return Finding(
            verdict=verdict, candidates=candidates, hiding_places=hiding_places, reason=reason
        )

    def _markers(self) -> tuple[list[Marker], list[Evidence]]:
        """Each is taken out of the images in turn, and what lay near it is weighed again."""
        markers, core = [], self._sought.core
        taken: list[Reals] = []
        left = sorted(self._evidence, key=self._score, reverse=True)
        while left and self._score(left[0]) >= PRESENT and len(taken) < MOST_PEAKS:
            best, *left = left
            placed, patch = place(best), best.likelihood.patch
            if self._concerns(position := placed.metal.position):
                markers.append(self._marker(best, placed))
            taken.append(position)
            self._take_out(patch, placed)

            def distance(point: Reals) -> float:
                return min(float(np.linalg.norm(point - each)) for each in taken)

            near = [
                e
                for e in left
                if np.linalg.norm(e.metal.position - position) < 2.2 * self._sought.margin
            ]
            sites = [
                e.site
                for e in near
                if distance(e.metal.position) > 2.5 * core and self._score(e) > DOUBTFUL
            ]
            box = self._acquisition.box(position - 4.5 * core, position + 4.5 * core)
            allowed = self._allowed[box] & (
                np.abs(self._acquisition.distances(box, position) / core - 2.2) < 0.8
            )
            peaks = self._screen.peaks(self._tissue.images[:, *box], box, allowed, 2 * core, 2)
            # The model's own error leaves a trace of a strong marker.
            least = _STRONG_PEAK + 0.02 * best.lead
            sites += [
                Site.of_peak(peak, self._acquisition, self._sought)
                for peak in peaks
                if peak.score > least
            ]
            left = [e for e in left if e not in near] + self._weighed(sites)
            left = sorted(
                (e for e in left if distance(e.metal.position) > 1.3 * core),
                key=self._score,
                reverse=True,
            )
        return markers, left

    def _take_out(self, patch: Patch, placed: Placed) -> None:
        images, mean = self._tissue.images.copy(), self._tissue.noise.mean
        images[:, *patch.box] += mean(patch.signal(placed.fit.scene.holding(None))) - mean(
            placed.fit.signal
        )
        self._tissue = replace(self._tissue, images=images)

    def _weighed(self, sites: Sequence[Site]) -> list[Evidence]:
        def weighed(site: Site) -> Evidence | None:
            patch = Patch(self._tissue, site.box, self._sought, self._darkness.outside)
            return weigh(site, patch, self._darkness.guesses(site.box), self._screen)

        return [evidence for evidence in parallel_map(weighed, sites) if evidence]

    def _score(self, evidence: Evidence) -> float:
        if evidence.is_at_wall:
            return evidence.lead
        # Islands of gland mimic only the very weakest markers.
        faintness = max(np.log(_FAINT / evidence.metal.strength), 0)
        return float(evidence.lead - self._price_in_tissue - 10 * faintness)

    def _concerns(self, point: Reals, margin: float = 0.0) -> bool:
        return self._ball is None or self._ball.holds(point, margin)

    def _marker(self, evidence: Evidence, placed: Placed) -> Marker:
        patch, metal, acquisition = evidence.likelihood.patch, placed.metal, self._acquisition
        view = view_of(
            acquisition, patch.box, patch.measured, patch.tissue.noise.mean(placed.fit.signal)
        )
        axis = (
            None if self._sought.fine.implant.shape == "sphere" else acquisition.axes @ metal.axis
        )
        position = acquisition.to_ras(metal.position)
        return Marker(
            position, axis, self._score(evidence), view, placed.uncertainty, metal.strength
        )

    def _hiding_places(self, markers: Sequence[Marker]) -> list[HidingPlace]:
        places: list[HidingPlace] = []
        listed: list[Void] = []
        core = self._sought.core
        for void, point in self._voids:
            position = self._acquisition.to_ras(void.centre)
            is_own = void.radius < 1.5 * core and any(
                np.linalg.norm(m.position_ras_mm - position) < core / 2 for m in markers
            )
            is_new = all(other.outside(point)[0] > 0 for other in listed)
            if (
                void.principal[0][1] > 0.8 * core
                and is_new
                and not is_own
                and self._concerns(point, void.radius)
            ):
                listed.append(void)
                places.append(HidingPlace(position, void.radius))
        return sorted(places, key=lambda each: -each.radius_mm)

    def _why_not_absent(self, candidates: Sequence[Marker]) -> str | None:
        if candidates:
            return (
                f"the evidence at {ras(candidates[0].position_ras_mm)} lies between metal and air."
            )
        if self._is_cluttered:
            return "there are too many voids to examine. Give the biopsy site with --near."
        tissue = self._tissue
        # A slice that no bin excites shows no tissue, though its neighbours do.
        body = self._searched & (
            (tissue.mask & ~self._darkness.outside) | (tissue.mask.any(axis=0) & (tissue.snr < 3))
        )
        if not body.any():
            return "there is no tissue at the site."
        if (blind := np.mean(self._screen.expected_scores()[body] < _LEAST_VISIBLE)) > _MOST_BLIND:
            return f"the signal is too weak to show the marker in {blind:.0%} of the tissue."
        return None


def _is_narrow(void: Void, core: float) -> bool:
    """As a bubble or a needle track is: with tissue so close that the screen would see metal."""
    _, middle, longest = void.principal[0]
    return bool(void.radius < 0.9 * core or middle < core * (1.2 if longest > 2 * middle else 1))


def _worth_a_fit(peaks: Sequence[Peak]) -> list[Peak]:
    strong = [peak for peak in peaks if peak.score > _STRONG_PEAK]
    return strong + [
        peak for peak in peaks[len(strong) :][:_MOST_WEAK_PEAKS] if peak.score > _WEAK_PEAK
    ]
