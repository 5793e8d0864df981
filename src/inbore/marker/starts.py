"""Where to start a fit of metal, whose cost has many minima."""

from dataclasses import replace
from functools import partial

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.marker.air import Void
from inbore.marker.implant import AXES
from inbore.marker.likelihood import Fit, Likelihood, gains
from inbore.marker.patch import Patch
from inbore.marker.sampling import Round, Sample
from inbore.marker.scene import Metal, Scene
from inbore.marker.screening import Peak, Screen

_GOLDEN = (1 + 5**0.5) / 2
FEW_AXES = np.array(
    [np.roll([0, sign, _GOLDEN], n) for n in range(3) for sign in (1, -1)]
) / np.hypot(1, _GOLDEN)
"""The six through an icosahedron's corners."""
# Lengths are in the implant's core radii.
_SHELLS = (0.47, 0.38), (-0.05, 0.9)
"""The depth under a wall of each shell of places, and their spacing."""
_HOPS = np.array(
    [(0, 0, -0.4), (0, 0, 0.4), (0.3, 0, 0), (-0.3, 0, 0), (0, 0.27, 0), (0, -0.27, 0)]
)
_ROUNDS = Round(16, 4, 0.2, 1.5, 0.25), Round(8, 4, 0.15, 0.6, 0.5), Round(5, 4, 0.1, 0.35, 0.7)
_LEAST_PEAK = 6.0
_PLAINLY_AIR = 120.0
"""What a void must be worth for the screen to be trusted about it."""


def in_tissue(
    likelihood: Likelihood, air: Fit, screen: Screen, allowed: Mask, own: Peak | None
) -> list[Scene]:
    """From the templates that best match what the large voids leave, and the site's own."""
    patch, mean = likelihood.patch, likelihood.patch.tissue.noise.mean
    large = air.scene.without(
        *(void for void in air.scene.voids if void.radius <= patch.sought.core)
    )
    filled = patch.measured - mean(patch.signal(large)) + mean(patch.plain * patch.level)
    peaks = screen.peaks(filled, patch.box, allowed, 0.5, 4)
    peaks = [peak for peak in peaks if peak.score > max(peaks[0].score / 2, _LEAST_PEAK)]
    fits = [
        likelihood.judged(_instead(air.scene, peak.metal, patch, patch.sought.core))
        for peak in peaks or filter(None, [own])
    ]
    return [fit.scene for fit in sorted(fits)[:2]]


def in_small_voids(likelihood: Likelihood, air: Fit, allowed: Mask) -> list[Scene]:
    """A weak marker that lies along B0 leaves little but a void, which the screen may pass over."""
    patch, fits = likelihood.patch, []
    for void in air.scene.voids:
        nearest = patch.acquisition.distances(patch.box, void.centre).argmin()
        if void.radius <= patch.sought.core and allowed.flat[nearest]:
            bare = likelihood.judged(air.scene.without(void))
            if bare.cost - air.cost > _PLAINLY_AIR:
                continue
            compared = likelihood.linearised(bare)
            sample = Sample.of(compared, [Metal(void.centre, axis) for axis in AXES])
            sample = sample.bred(compared, _ROUNDS[2:], patch.sought.core)
            fits.append(likelihood.judged(bare.scene.holding(sample.metals[sample.gains.argmax()])))
    return [fit.scene for fit in sorted(fits)[:1]]


def along_wall(likelihood: Likelihood, air: Fit, void: Void) -> list[Scene]:
    """From trying metal all over a cavity's wall, where no template of tissue holds."""
    patch = likelihood.patch
    first, last = patch.acquisition.corners(patch.box)
    places = np.vstack([_shell(void, *np.multiply(shell, patch.sought.core)) for shell in _SHELLS])
    places = places[np.all((places > first - 1) & (places < last + 1), axis=1)]
    if not len(places):
        return []
    metals = [Metal(place, FEW_AXES[n % 6]) for n, place in enumerate(places)]
    compared = likelihood.linearised(air)
    sample = Sample.of(partial(compared, imprint=patch.sought.coarse), metals)
    sample = sample.bred(compared, _ROUNDS, patch.sought.core)
    metals, scores = sample.metals, sample.gains
    chosen = [metals[scores.argmax()]]
    for n in np.argsort(-scores):
        is_new = all(np.linalg.norm(metals[n].position - metal.position) > 0.8 for metal in chosen)
        if is_new and scores[n] > max(scores.max() / 2.5, 0):
            chosen.append(metals[n])
    return [_instead(air.scene, metal, patch, 0.55 * patch.sought.core) for metal in chosen[:3]]


def hopped(likelihood: Likelihood, fit: Fit) -> Scene:
    """The likeliest other minimum close by: a marker shifted along the readout and turned looks
    much the same."""
    here, hops = fit.scene.metal, _HOPS * likelihood.patch.sought.core
    assert here
    compared = likelihood.linearised(likelihood.judged(fit.scene.holding(None)))
    metals = [
        Metal(here.position + hop, axis)
        for hop in hops[:2]
        for axis in AXES
        if abs(axis @ here.axis) < 0.85
    ]
    metals += [Metal(here.position + hop, axis) for hop in hops[2:] for axis in FEW_AXES]
    best = metals[gains(*compared(metals)).argmax()]
    metals = [best] + [replace(best, position=best.position + hop / 2) for hop in hops]
    return fit.scene.holding(metals[gains(*compared(metals)).argmax()])


def _instead(scene: Scene, metal: Metal, patch: Patch, largest: float) -> Scene:
    """Metal, in place of any void up to that radius which stood for it."""
    near = (v for v in scene.voids if np.linalg.norm(v.centre - metal.position) < patch.sought.core)
    return scene.without(*(void for void in near if void.radius <= largest)).holding(metal)


def _shell(void: Void, depth: float, spacing: float) -> Reals:
    """Fibonacci's spiral, on the ellipsoid that far inside the wall."""
    radii, directions = void.principal
    radii = np.maximum(radii - depth, 0.3)
    count = int(np.clip(2 * np.pi * radii[2] * (radii[0] + radii[1]) / spacing**2, 6, 3000))
    height, turn = 1 - (2 * np.arange(count) + 1) / count, 2 * np.pi / _GOLDEN * np.arange(count)
    ring = np.sqrt(1 - height**2)
    sphere = np.column_stack([ring * np.cos(turn), ring * np.sin(turn), height])
    return np.asarray(void.centre + sphere * radii @ directions.T)
