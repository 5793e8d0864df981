"""Where the dark places inside the body are, and first guesses at their shapes."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from inbore.arrays import Mask, Reals
from inbore.marker.acquisition import Box
from inbore.marker.air import Void
from inbore.marker.tissue import DARK, Tissue

_OUTSIDE = 7.0
"""mm: air that reaches the image's edge is outside the body where a ball of this radius fits."""
_SIGNIFICANT = 4.5
_BUBBLE = 2.0
"""mm: the greatest radius that is taken to be round."""
WIDEST = 13.0
"""mm: the greatest semi-axis of a void that is fitted."""
_CORE = 1.8
"""mm: the blur under which a void must still be dark."""
_MOST_IN_A_PATCH, _MOST_VOIDS = 5, 60


@dataclass(frozen=True, eq=False)
class Darkness:
    """Maps are (slab, phase, readout)."""

    tissue: Tissue
    share: Reals
    """Of each voxel that seems to be void; 0 away from any clear void."""
    outside: Mask
    """The air round the body, and the voxels at the skin that share in it."""
    unseen: Mask
    """That, and the voxels with no value: what no fit takes in."""

    @classmethod
    def of(cls, tissue: Tissue) -> Darkness:
        smooth = ndimage.correlate1d(tissue.brightness, [0.2, 0.6, 0.2], 1)
        smooth = ndimage.correlate1d(smooth, [0.2, 0.6, 0.2], 2)
        dark = smooth < DARK
        outside = _outside(dark | ~tissue.beside, tissue.acquisition.voxel)
        beyond = ndimage.maximum_filter(outside & (dark | ~tissue.beside), (1, 3, 3))
        unseen = beyond | tissue.missing
        dark &= ~unseen & ((1 - smooth) * tissue.snr > 0.44 * _SIGNIFICANT)
        rim = ndimage.maximum_filter(dark, (1, 3, 3))
        share = np.clip(1.15 - 1.25 * tissue.brightness, 0, 1) * (rim & ~tissue.missing)
        return cls(tissue, share, beyond, unseen)

    def voids(self, allowed: Mask) -> list[tuple[Void, Reals]]:
        """Those wider than a bubble, largest first, each with its darkest point.

        A long or crooked one comes in several parts.
        """
        acquisition = self.tissue.acquisition
        blurred = ndimage.gaussian_filter(self.share, _CORE / acquisition.voxel, truncate=2)
        indices = np.argwhere((blurred > 0.2) & (self.share > 0.5) & allowed)
        cores = indices[np.argsort(-blurred[*indices.T], kind="stable")] * acquisition.voxel
        found: list[tuple[Void, Reals]] = []
        while len(cores) and len(found) < _MOST_VOIDS:
            core, box = cores[0], acquisition.box(cores[0] - WIDEST - 3, cores[0] + WIDEST + 3)
            dark = self.share[box] > 0
            void = _grown(
                acquisition.points(box)[dark], self.share[box][dark], core, acquisition.voxel
            )
            covered = void.outside(cores)[0] < 1.5
            cores = cores[~covered & (np.linalg.norm(cores - core, axis=1) > _CORE)]
            # A second core, such as a marker's own void, may grow into the same cavity.
            if not any(_is_within(void, earlier) for earlier, _ in found):
                found.append((void, core))
        return found

    def guesses(self, box: Box) -> tuple[Void, ...]:
        """Ellipsoids that cover what is dark in the box, largest first."""
        acquisition = self.tissue.acquisition
        low, high = acquisition.corners(box)
        wider = acquisition.box(low - 4, high + 4)
        left = self.share[wider].copy()
        points = acquisition.points(wider)
        within = np.all((points > low - 1) & (points < high + 1), axis=-1)
        voids: list[Void] = []
        while len(voids) < _MOST_IN_A_PATCH:
            blurred = ndimage.gaussian_filter(left, 1.3 / acquisition.voxel) * within * (left > 0.3)
            if blurred.max() < 0.06:
                break
            void = _grown(
                points[left > 0],
                left[left > 0],
                points.reshape(-1, 3)[blurred.argmax()],
                acquisition.voxel,
            )
            left[void.outside(points)[0] < 1.0] = 0
            left.ravel()[blurred.argmax()] = 0
            voids.append(void)
        return tuple(voids)


def _is_within(void: Void, other: Void) -> bool:
    reach = np.linalg.norm(void.centre - other.centre) + void.radius
    return bool(reach < 1.15 * other.radius and other.outside(void.centre)[0] < 0)


def _grown(points: Reals, shares: Reals, seed: Reals, voxel: Reals) -> Void:
    """From the moments of the darkness within reach, again and again."""
    void = Void.bubble(seed, 1.2)
    for step in range(30):
        weights = shares * (void.outside(points)[0] < 0.9) + 1e-9
        centre = weights @ points / weights.sum()
        scatter = (points - centre).T * weights @ (points - centre) / weights.sum()
        variances, directions = np.linalg.eigh(scatter + np.diag(voxel**2 / 16))
        radius = max(float(np.cbrt(weights.sum() * voxel.prod() * 3 / (4 * np.pi))), 0.6)
        radii = np.sqrt(variances)
        void, before = Void.cavity(centre, radii * radius / np.cbrt(radii.prod()), directions), void
        if step >= 6 and radius < before.radius + 0.2:
            break
    is_round = radius < _BUBBLE and radii[2] < 2.2 * radii[0]
    return Void.bubble(centre, radius) if is_round else void


def _outside(dark: Mask, voxel: Reals) -> Mask:
    step = np.maximum(np.round(1.8 / voxel), 1).astype(int)
    coarse = dark[:: step[0], :: step[1], :: step[2]]
    if coarse.all():
        return np.ones_like(dark)
    # Specks of noise in the air are no tissue.
    coarse = coarse | (ndimage.uniform_filter(coarse.astype(np.float32), 3) > 0.85)
    labels, _ = ndimage.label(ndimage.distance_transform_edt(coarse, voxel * step) > _OUTSIDE)
    edge = np.unique(np.concatenate([labels[:, [0, -1]].ravel(), labels[:, :, [0, -1]].ravel()]))
    if not (open_air := np.isin(labels, edge[edge > 0])).any():
        return np.zeros_like(dark)
    near = ndimage.distance_transform_edt(~open_air, voxel * step) < _OUTSIDE + 3
    return np.asarray(
        near[np.ix_(*(np.arange(size) // n for size, n in zip(dark.shape, step, strict=True)))]
    )
