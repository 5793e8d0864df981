"""The default method. It also settles the readout's direction, which only a marker shows."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy import ndimage

from inbore.marker.acquisition import Box
from inbore.marker.calibration import Calibration, require_open
from inbore.marker.implant import Implant
from inbore.marker.result import PRESENT, Finding
from inbore.marker.screening import Screen
from inbore.marker.search import STRONG_PEAK, Search
from inbore.marker.searched import Ball
from inbore.marker.texture import channels
from inbore.marker.tissue import Tissue
from inbore.marker.verdict import finding_of

_KEY = "ReadoutDirection"
_SUSPECTS = 6
_DECISIVE = 8.0
"""The lead in score that overrules a stated direction."""
_UNMISTAKABLE = 150.0
"""A score that no wrong direction gives."""


def auto(
    calibration: Calibration,
    tissue: Tissue,
    implant: Implant,
    ball: Ball | None,
    open_keys: Collection[str],
) -> tuple[Finding, Calibration]:
    """And the calibration, with the readout as the marker shows it."""
    stated = Search(tissue, implant, ball)
    if _KEY in calibration.settled:
        return finding_of(stated), calibration
    best = stated
    if stated.best_score < _UNMISTAKABLE:
        for rival, handicap in _rivals(stated, _KEY in open_keys):
            site = ball and replace(
                ball, centre=rival.acquisition.from_ras(tissue.acquisition.to_ras(ball.centre))
            )
            other = Search(rival, implant, site)
            if other.best_score > max(best.best_score + handicap, PRESENT):
                best = other
    found = best.tissue.acquisition.but(demodulation=calibration.acquisition.protocol.demodulation)
    require_open(calibration.acquisition, found, open_keys, "A marker fits far better")
    settled = [*calibration.settled, *[_KEY] * (best.best_score > PRESENT + _DECISIVE)]
    calibration = replace(
        calibration, images=best.tissue.images, acquisition=found, settled=settled
    )
    return finding_of(best), calibration


def _rivals(stated: Search, is_open: bool) -> list[tuple[Tissue, float]]:
    """The other directions that are worth a search, each with the lead that it needs.

    A preset's sign is a guess. Any other must first match the templates better at some site.
    """
    tissue, unseen, boxes = stated.tissue, stated.darkness.unseen, _odd_spectra(stated)
    across = tissue.transposed(tissue.acquisition.read_across())
    screen = Screen(
        across, replace(stated.sought.rough, acquisition=across.acquisition), unseen.swapaxes(1, 2)
    )
    crossed = [(z, x, y) for z, y, x in boxes]
    least = max(0.7 * STRONG_PEAK, 1.15 * _best_peak(stated.screen, tissue, boxes, 1))
    rivals = [(_reversed(tissue), 0.0)] if is_open else []
    if not is_open and _best_peak(stated.screen, tissue, boxes, -1) > least:
        rivals.append((_reversed(tissue), _DECISIVE))
    peak, way = max((_best_peak(screen, across, crossed, way), way) for way in (1, -1))
    if peak > least:
        rivals.append((across if way == 1 else _reversed(across), _DECISIVE))
    return rivals


def _odd_spectra(search: Search) -> list[Box]:
    """Round the few places whose bins are least like their neighbours', whatever the readout."""
    tissue, acquisition, margin = search.tissue, search.tissue.acquisition, search.sought.margin
    _, by_hertz = np.linalg.qr(channels(acquisition, tissue.frequency))[0].T.astype(np.float32)
    spectral = np.einsum("bz,bzyx->zyx", by_hertz, tissue.noise.removed(tissue.images))
    spectral -= ndimage.uniform_filter(spectral, (1, 7, 7))
    oddness = ndimage.uniform_filter(spectral**2, (1, 3, 3)) * (
        search.searched & ~search.darkness.unseen
    )
    boxes = []
    for _ in range(_SUSPECTS):
        point = np.array(np.unravel_index(oddness.argmax(), oddness.shape)) * acquisition.voxel
        boxes.append(acquisition.box(point - margin - 1, point + margin + 1))
        oddness[boxes[-1]] = 0
    return boxes


def _reversed(tissue: Tissue) -> Tissue:
    return replace(tissue, acquisition=tissue.acquisition.reversed("readout_direction"))


def _best_peak(screen: Screen, tissue: Tissue, boxes: list[Box], way: int) -> float:
    """With a `way` of -1 the images are mirrored, as a reversed readout would mirror a marker."""
    scores = [0.0]
    for box in boxes:
        images = tissue.images[:, *box][..., ::way]
        peaks = screen.peaks(images, box, np.ones(images.shape[1:], bool), 1, 1)
        scores += [peak.score for peak in peaks]
    return max(scores)
