"""Weighs metal against air at one site."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from inbore.arrays import Reals
from inbore.marker import starts
from inbore.marker.air import Void
from inbore.marker.likelihood import Fit, Likelihood
from inbore.marker.patch import Patch
from inbore.marker.scene import Metal, Scene
from inbore.marker.screening import Screen
from inbore.marker.sites import Site
from inbore.numerics.noise import MEDIAN_OF_NORMAL

_ROUGHNESSES = 0.15, 0.28, 0.5, 0.9
"""mm."""
# Differences of cost.
_HOPELESS, _WORTH_A_CONTEST, _BEYOND_DOUBT = -8.0, 3.0, 60.0


@dataclass(frozen=True, eq=False)
class Evidence:
    site: Site
    likelihood: Likelihood
    fit: Fit
    """The best with metal."""
    lead: float
    """In log likelihood, over the best with air alone."""

    @property
    def metal(self) -> Metal:
        assert self.fit.scene.metal
        return self.fit.scene.metal

    @property
    def cavity(self) -> Void | None:
        """The one at whose wall the metal lies."""
        core = self.likelihood.patch.sought.core
        cavities = (void for void in self.fit.scene.voids if void.radius > 0.9 * core)
        return next((v for v in cavities if v.outside(self.metal.position)[0] < 0.45 * core), None)


def weigh(site: Site, patch: Patch, voids: tuple[Void, ...], screen: Screen) -> Evidence | None:
    """None if metal fits nowhere. `voids` are first guesses."""
    scene = Scene(voids)
    if voids:
        scene = Likelihood.about(patch, scene, _ROUGHNESSES[1:2]).fitted(scene, 4, 2.0).scene
    likelihood = Likelihood.about(patch, scene, _ROUGHNESSES)
    air = likelihood.fitted(scene, enough=0.2)
    allowed = site.allowed(patch.acquisition, patch.sought.core)
    scenes = starts.in_tissue(likelihood, air, screen, allowed, site.peak)
    scenes += starts.in_small_voids(likelihood, air, allowed)
    if site.cavity and voids:
        centre = site.cavity.centre
        cavity = min(air.scene.voids, key=lambda void: float(np.linalg.norm(void.centre - centre)))
        scenes += starts.along_wall(likelihood, air, cavity)
    if not scenes:
        return None
    metal = min(likelihood.fitted(scene, 2) for scene in scenes)
    # Metal that took a bubble's place may be far from its best yet.
    is_far = len(metal.scene.voids) < len(air.scene.voids)
    if air.cost - metal.cost < _HOPELESS * (4 if is_far else 1):
        return None
    metal = likelihood.fitted(metal, 3, 0.5)
    for _ in range(2 if is_far else int(air.cost - metal.cost > _WORTH_A_CONTEST)):
        metal, before = (
            min(metal, likelihood.fitted(starts.hopped(likelihood, metal), 4, 0.5)),
            metal,
        )
        if metal.cost > before.cost - 2:
            break
    if air.cost < metal.cost:
        return None
    air, metal = _contest(likelihood, air, likelihood.fitted(metal, enough=0.2, finely=True))
    lead = _lead(likelihood, air, metal)
    if _WORTH_A_CONTEST < lead < _BEYOND_DOUBT and not all(
        void.is_bubble for void in air.scene.voids
    ):
        # A lump in the wall can pass for metal, but not once far larger lumps are allowed for.
        wary = Likelihood.about(patch, air.scene, [3 * likelihood.roughness])
        lead = (lead + _lead(wary, wary.fitted(air.scene, 3), wary.fitted(metal.scene, 3))) / 2
    return Evidence(site, likelihood, metal, lead / max(_local_misfit(patch, air, metal), 1))


def _lead(likelihood: Likelihood, air: Fit, metal: Fit) -> float:
    """Metal has no credit for air that merely came to fit better beside it."""
    return min(air, likelihood.judged(metal.scene.holding(None))).cost - metal.cost


def _contest(likelihood: Likelihood, air: Fit, metal: Fit) -> tuple[Fit, Fit]:
    """Each explanation in turn borrows what the other has found."""
    for _ in range(2):
        if air.cost - metal.cost < _WORTH_A_CONTEST:
            break
        air, before = _best_air(likelihood, air, metal), air
        if air.cost > before.cost - 2 or air.cost - metal.cost > _BEYOND_DOUBT:
            break
        again = likelihood.fitted(air.scene.holding(metal.scene.metal), enough=0.2)
        if again.cost > metal.cost - 2:
            break
        metal = again
    assert metal.scene.metal
    for void in _small_voids_near(likelihood.patch, metal.scene, metal.scene.metal.position, 1.6):
        if (fewer := likelihood.fitted(metal.scene.without(void), 6)) < metal:
            return air, fewer
    return air, metal


def _best_air(likelihood: Likelihood, air: Fit, metal: Fit) -> Fit:
    """With bubbles where the metal is, and wherever close by the image is darker than the fit."""
    assert metal.scene.metal
    patch, place, bare = likelihood.patch, metal.scene.metal.position, metal.scene.holding(None)
    if bare.voids:
        air = min(air, likelihood.fitted(bare, enough=0.2))
    if air.cost - metal.cost > 1.5 * _BEYOND_DOUBT and _small_voids_near(
        patch, air.scene, place, 0.9
    ):
        return air
    air = min(air, _with_bubble(likelihood, bare, place))
    for _ in range(2):
        if (
            air.cost - metal.cost < _WORTH_A_CONTEST
            or (dark := _darkest(patch, air, place)) is None
        ):
            break
        if not (trial := _with_bubble(likelihood, air.scene, dark)) < air:
            break
        air = trial
    return air


def _small_voids_near(patch: Patch, scene: Scene, place: Reals, cores: float) -> list[Void]:
    core = patch.sought.core
    small = (void for void in scene.voids[::-1] if void.radius < core)
    return [void for void in small if np.linalg.norm(void.centre - place) < cores * core]


def _with_bubble(likelihood: Likelihood, scene: Scene, place: Reals) -> Fit:
    bubbles = (Void.bubble(place, share * likelihood.patch.sought.core) for share in (0.4, 0.7))
    scenes = (replace(scene, voids=(*scene.voids, bubble)) for bubble in bubbles)
    return likelihood.fitted(min(map(likelihood.judged, scenes)), 10)


def _darkest(patch: Patch, fit: Fit, near: Reals) -> Reals | None:
    short = patch.share(patch.tissue.noise.mean(fit.signal) - patch.measured) / patch.level
    blobs = ndimage.gaussian_filter(short, (0, 0.7, 0.7)) - ndimage.gaussian_filter(
        short, (0, 2, 2)
    )
    close = (
        blobs
        * (patch.acquisition.distances(patch.box, near) < 1.6 * patch.sought.core)
        * ~patch.unseen
    )
    if close.max() < 2.5 * np.median(np.abs(blobs)) / MEDIAN_OF_NORMAL:
        return None
    return np.asarray(patch.acquisition.points(patch.box).reshape(-1, 3)[close.argmax()])


def _local_misfit(patch: Patch, air: Fit, metal: Fit) -> float:
    """The mean square of what metal leaves of the brightness, round where the two fits differ.

    It is above 1 if neither is the truth, and then a lead means less.
    """
    change = np.sum((metal.white - air.white) ** 2, axis=0).reshape(patch.level.shape)
    weights = (
        ndimage.gaussian_filter(change, 1.3 / patch.acquisition.voxel) * ~patch.unseen
    ).ravel()
    return float(metal.white[0] ** 2 @ weights / (weights.sum() + 1e-30))
