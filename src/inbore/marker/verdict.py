"""From a search to what can be said of it."""

from collections.abc import Iterator, Sequence

import numpy as np

from inbore.arrays import Reals
from inbore.marker.air import Void
from inbore.marker.evidence import Evidence
from inbore.marker.placing import Placed
from inbore.marker.result import DOUBTFUL, Finding, HidingPlace, Marker, Verdict, ras
from inbore.marker.search import Search
from inbore.marker.views import view_of

_LEAST_VISIBLE, _MOST_BLIND = 20.0, 0.1
"""A weak marker's expected score, and the share of tissue below it that "absent" allows."""
_CLEAR_IN_DIM, _MOST_DIM = 120.0, 200.0
"""Dim tissue has sharp edges, and needs a higher expected score but for this many mm³."""
_MOST_MISSING = 0.005
"""The share of the searched voxels that may lack a value, if they are scattered."""
_MOST_CANDIDATES = 3
_TOO_STRONG = 2.8


def finding_of(search: Search) -> Finding:
    found, rest = search.markers()
    everywhere = [
        (_marker(search, *pair), _concerns(search, pair[1].metal.position)) for pair in found
    ]
    markers = [marker for marker, counts in everywhere if counts]
    doubtful = [
        e for e in rest if search.score(e) >= DOUBTFUL and _concerns(search, e.metal.position)
    ]
    candidates = [
        _marker(search, e, Placed(e.metal, None, e.fit)) for e in doubtful[:_MOST_CANDIDATES]
    ]
    reason = None if markers else _why_not_absent(search, candidates)
    verdict: Verdict = "present" if markers else "indeterminate" if reason else "absent"
    return Finding(
        verdict=verdict,
        markers=markers,
        candidates=candidates,
        hiding_places=_hiding_places(search, markers),
        reason=reason,
        notes=tuple(_notes(everywhere)),
    )


def _concerns(search: Search, point: Reals, margin: float = 0.0) -> bool:
    return search.ball is None or search.ball.holds(point, margin)


def _marker(search: Search, evidence: Evidence, placed: Placed) -> Marker:
    patch, metal = evidence.likelihood.patch, placed.metal
    acquisition, is_round = patch.acquisition, search.sought.fine.implant.shape == "sphere"
    return Marker(
        acquisition.to_ras(metal.position),
        None if is_round else acquisition.axes @ metal.axis,
        search.score(evidence),
        view_of(acquisition, patch.box, patch.measured, patch.tissue.noise.mean(placed.fit.signal)),
        placed.uncertainty,
        metal.strength,
    )


def _hiding_places(search: Search, markers: Sequence[Marker]) -> list[HidingPlace]:
    core, to_ras = search.sought.core, search.tissue.acquisition.to_ras
    listed: list[Void] = []
    for void, point in search.voids:
        offsets = (marker.position_ras_mm - to_ras(void.centre) for marker in markers)
        is_a_markers = void.radius < 1.5 * core and any(
            np.linalg.norm(o) < core / 2 for o in offsets
        )
        is_new = all(other.outside(point)[0] > 0 for other in listed)
        is_wide = void.principal[0][1] > 0.8 * core
        if is_wide and is_new and not is_a_markers and _concerns(search, point, void.radius):
            listed.append(void)
    listed.sort(key=lambda void: -void.radius)
    return [HidingPlace(to_ras(void.centre), void.radius) for void in listed]


def _why_not_absent(search: Search, candidates: Sequence[Marker]) -> str | None:
    tissue, inside = search.tissue, search.searched & ~search.darkness.outside
    if candidates:
        return f"the evidence at {ras(candidates[0].position_ras_mm)} lies between metal and air."
    if not search.is_complete:
        return "there are voids too many or too large to examine. Give the biopsy site with --near."
    missing = tissue.missing & inside
    if (
        missing[:, 1:, 1:] & missing[:, :-1, :-1]
    ).any() or missing.sum() > _MOST_MISSING * inside.sum():
        return f"{missing.sum()} voxels of the tissue have no value."
    # A slice that no bin excites shows no tissue, though its neighbours do.
    body = (tissue.mask & inside) | (search.searched & tissue.mask.any(axis=0) & (tissue.snr < 3))
    if not body.any():
        return "there is no tissue at the site."
    if (blind := np.mean(search.screen.expected_scores(body) < _LEAST_VISIBLE)) > _MOST_BLIND:
        return f"the signal is too weak to show the marker in {blind:.0%} of the tissue."
    faint = np.argwhere(tissue.dim & inside)[
        search.screen.expected_scores(tissue.dim & inside) < _CLEAR_IN_DIM
    ]
    if len(faint) * tissue.acquisition.voxel.prod() > _MOST_DIM:
        place = tissue.acquisition.to_ras(faint[len(faint) // 2] * tissue.acquisition.voxel)
        return f"some tissue, as at {ras(place)}, is too dark to be cleared."
    return None


def _notes(everywhere: Sequence[tuple[Marker, bool]]) -> Iterator[str]:
    for marker, counts in everywhere:
        if not counts:
            yield f"A marker lies just outside the site, at {ras(marker.position_ras_mm)}."
        elif (marker.strength or 0) > _TOO_STRONG:
            yield (
                f"The marker at {ras(marker.position_ras_mm)} is {marker.strength:.1f} times as "
                "magnetic as the one described, or more. Describe it better to place it well."
            )
