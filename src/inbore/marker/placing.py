"""The best estimate of a marker's place, once it is known to be there."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp, softmax

from inbore.marker.evidence import Evidence
from inbore.marker.likelihood import Fit, Likelihood
from inbore.marker.patch import Patch
from inbore.marker.sampling import Round, Sample
from inbore.marker.scene import FIRST_STRENGTH, Metal, strength_spread

_ROUNDS = (
    Round(1, 150, 0.3, 3, 1),
    Round(25, 4, 0.15, 0.5, 0.4),
    Round(30, 3, 0.1, 0.3, 0.7),
    Round(40, 2, 0.08, 0.25, 0.7),
)
_LOG_STRENGTHS = np.linspace(-0.9, 1, 25)
_HEAT = 1.25
"""Tempers the likelihood, which is only linearised here."""
_CLEAR = 120.0
"""The lead from which a marker at a wall has one likely place."""
_SHARP = 0.22
"""mm: below this uncertainty the posterior has one narrow peak, and needs no sampling."""
_LEAST_UNCERTAINTY = 0.06
"""mm: what the implant's unknown shape and the tissue's unknown fat leave."""


@dataclass(frozen=True, eq=False)
class Placed:
    metal: Metal
    uncertainty: float | None
    fit: Fit


def place(evidence: Evidence) -> Placed:
    patch, scene = evidence.likelihood.patch, evidence.fit.scene
    # Texture lies on the metal's bright spots, and its signal is no longer taken for roughness.
    likelihood = Likelihood.about(patch, scene, (0.12, 0.25, 0.5))
    fit = likelihood.fitted(scene, 6, 0.05, finely=True)
    metal = fit.scene.metal
    assert metal
    covariance = np.linalg.inv(likelihood.normal_equations(fit, finely=False)[0])
    spread = float(np.sqrt(np.trace(covariance[-6:-3, -6:-3])))
    if evidence.lead < _CLEAR and (spread > _SHARP or evidence.cavity):
        metal, sampled = _posterior_mean(likelihood, fit, metal)
        spread = float(np.hypot(spread, sampled))
    position = metal.position - [0, 0, _displacement(patch, fit, metal)]
    return Placed(
        replace(metal, position=position), float(np.hypot(spread, _LEAST_UNCERTAINTY)), fit
    )


def _posterior_mean(likelihood: Likelihood, fit: Fit, best: Metal) -> tuple[Metal, float]:
    """And the spread about it. Samples are weighted by the posterior over their own density."""
    sought = likelihood.patch.sought
    compared = likelihood.linearised(likelihood.judged(fit.scene.holding(None)))
    sample = Sample.of(compared, [Metal(best.position, best.axis)]).bred(
        compared, _ROUNDS, sought.core
    )
    places, axes = np.transpose(
        [(metal.position, metal.axis) for metal in sample.metals], (1, 0, 2)
    )
    sizes = np.exp(_LOG_STRENGTHS)[:, None] / FIRST_STRENGTH
    unlikely = np.array([(size / strength_spread(size)) ** 2 / 2 for size in _LOG_STRENGTHS])
    scores = sizes * (sample.matches - sizes * sample.norms / 2) / _HEAT - unlikely[:, None]
    # A marker rests on the wall, so it is no deeper in air than about half its length.
    walls = [void.outside(places)[0] for void in fit.scene.voids if not void.is_bubble]
    afloat = np.maximum(
        -np.min([*walls, 0 * sample.norms], axis=0) - 0.45 * sought.fine.implant.length, 0
    )
    apart = np.sum((places[:, None] - places) ** 2, axis=2) / sought.core**2
    density = np.exp(-(apart / 0.11**2 + (1 - (axes @ axes.T) ** 2) / 0.33**2) / 2).sum(axis=1)
    weights = softmax(logsumexp(scores, axis=0) - (afloat / 0.25) ** 2 / 2 - np.log(density))
    mean = weights @ places
    return replace(best, position=mean), float(
        np.sqrt(weights @ np.sum((places - mean) ** 2, axis=1))
    )


def _displacement(patch: Patch, fit: Fit, metal: Metal) -> float:
    """mm along the readout, by which the tissue right round the marker is displaced more than the
    patch's as a whole, since it is all fat or all gland."""
    acquisition, noise = patch.acquisition, patch.tissue.noise
    slope = fit.signal / noise.mean(fit.signal)
    by_hertz = patch.share(fit.signal) * patch.by_hertz * slope
    along = fit.signal * slope
    by_hertz -= along * np.sum(along * by_hertz, axis=0) / (np.sum(along**2, axis=0) + 1e-30)
    distances = acquisition.distances(patch.box, metal.position) / patch.sought.core
    weighted = by_hertz * (np.exp(-((distances / 1.3) ** 2)) * (distances > 0.6) * ~patch.unseen)
    residual = patch.measured - noise.mean(fit.signal)
    hertz = np.sum(weighted * residual) / (np.sum(weighted * by_hertz) + (noise.total / 60) ** 2)
    return float((hertz + fit.scene.shift) * acquisition.pixels_per_hertz * acquisition.voxel[2])
