"""The best estimate of a marker's place, once it is known to be there."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from inbore.arrays import Reals
from inbore.marker.evidence import Evidence
from inbore.marker.likelihood import Fit, Likelihood
from inbore.marker.patch import Patch
from inbore.marker.scene import Metal, strength_spread

_CHAINS, _STEPS = 16, 28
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
    covariance = np.linalg.inv(likelihood.normal_equations(fit, finely=False)[0])[-6:, -6:]
    spread = float(np.sqrt(np.trace(covariance[:3, :3])))
    if spread > _SHARP or evidence.is_at_wall:
        metal, spread = _posterior_mean(likelihood, fit, metal, covariance)
    position = metal.position - [0, 0, _displacement(patch, fit, metal)]
    return Placed(
        replace(metal, position=position), float(np.hypot(spread, _LEAST_UNCERTAINTY)), fit
    )


def _posterior_mean(
    likelihood: Likelihood, fit: Fit, best: Metal, covariance: Reals
) -> tuple[Metal, float]:
    """By Metropolis chains, which start wide and hot so as to find every likely minimum."""
    compared = likelihood.linearised(likelihood.judged(fit.scene.holding(None)))
    random, factor = np.random.default_rng(0), np.linalg.cholesky(covariance)
    implant = likelihood.patch.sought.fine.implant
    cavities = [void for void in fit.scene.voids if not void.is_bubble]

    def log_posteriors(metals: list[Metal]) -> Reals:
        matches, norms = compared(metals)
        sizes = np.log([metal.strength for metal in metals])
        places = np.array([metal.position for metal in metals])
        # A marker rests on the wall: it is no deeper in air than half its length.
        depths = -np.min([void.outside(places)[0] for void in cavities] or [0 * sizes], axis=0)
        afloat = np.maximum(depths - 0.45 * implant.length, 0) / 0.2
        unlikely = (sizes / list(map(strength_spread, sizes))) ** 2 + afloat**2
        return np.asarray(matches - norms / 2 - unlikely / 2)

    metals = [best] * _CHAINS
    current, kept = np.repeat(log_posteriors([best]), _CHAINS), []
    for step in range(_STEPS):
        heat = max(1.25, 4 - 8 * step / _STEPS)
        moves = random.standard_normal((_CHAINS, 6)) @ factor.T * 0.75 * heat**0.5
        trials = [metal.stepped(move) for metal, move in zip(metals, moves, strict=True)]
        proposed = log_posteriors(trials)
        taken = np.log(random.random(_CHAINS)) < (proposed - current) / heat
        metals = [
            new if take else old for new, old, take in zip(trials, metals, taken, strict=True)
        ]
        current = np.where(taken, proposed, current)
        if step >= _STEPS // 2:
            kept += [
                metal.position
                for metal, value in zip(metals, current, strict=True)
                if value > current.max() - 7
            ]
    return replace(best, position=np.mean(kept, axis=0)), float(np.sqrt(np.var(kept, axis=0).sum()))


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
