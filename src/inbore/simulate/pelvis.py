"""An axial pelvis. x runs to the right and y to the front, mm."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from inbore.arrays import Mask, Reals
from inbore.simulate.canvas import Canvas

_MIXED_BAND = 7.0
"""Round the gland, over which fat takes the place of water."""
_APPLICATOR_RADIUS = 2.5


@dataclass(frozen=True, eq=False)
class Pelvis:
    """The maps are on the canvas's grid."""

    water: Reals
    fat: Reals
    """Amplitudes at an echo time of zero."""
    water_r2star: Reals
    """1/s."""
    field: Reals
    """The tissue's own, ppm."""
    body: Mask
    fat_fraction: Reals
    """Of each voxel, as `body` is."""
    urethra: Reals
    """(x, y)."""

    @classmethod
    def random(cls, canvas: Canvas) -> Pelvis:
        random = canvas.random
        x, y = random.uniform([-4, 4], [4, 10]).tolist()
        wide, deep = random.uniform([20, 16], [24, 19]).tolist()
        urethra = random.normal([x, y + 2], 0.7)
        lumps = canvas.texture(7)
        skin = canvas.oval((0, 0), random.uniform([80, 72], [85, 78]).tolist(), 2.6)
        skin = skin + 0.8 * canvas.texture(18)
        muscle = skin - random.uniform(8, 11) + lumps
        pad = canvas.oval((x, y - 9), (wide + 24, deep + 31), 2.4) + 1.5 * lumps
        gland = canvas.oval((x, y), (wide, deep, 45)) + 0.6 * lumps
        inner_zone = canvas.oval((x, y + 3), (0.65 * wide, 0.6 * deep, 28)) + lumps
        rectum = canvas.oval((x + random.normal(0, 1.5), y - deep - 18), (15, 11)) + 0.7 * lumps
        applicator = canvas.oval(urethra.tolist(), (_APPLICATOR_RADIUS,) * 2)
        # Gas in the rectum, and the applicator, give no signal.
        outline = np.minimum(skin, -np.maximum(rectum - 5, applicator))

        streaks = 0.3 * np.clip(canvas.texture(2) - 1.2, 0, 1)
        band = np.clip(0.2 - 0.8 * gland / _MIXED_BAND, 0.2, 1)
        fatness: Reals = np.ones((1, 1, 1), np.float32)
        brightness = 1.1 * fatness
        field = 0.04 * canvas.texture(8) + 0.01 * canvas.texture(3)
        for depth, share, value in (
            (muscle, streaks, 0.65),
            (pad, band, 0.9 + 0.2 * band),
            (gland, 0.0, 1.0),
            (np.minimum(inner_zone, gland), 0.0, 0.82 + 0.08 * canvas.texture(2)),
            (rectum, 0.0, 0.7),
        ):
            fatness = canvas.painted(fatness, depth, share)
            brightness = canvas.painted(brightness, depth, value)
            field = field + random.normal(0, 0.02) * canvas.filled(depth)
        brightness *= canvas.filled(outline) * (1 + 0.05 * canvas.texture(1.5))
        fat, body = brightness * fatness, canvas.voxels_in(outline)
        fraction = np.full(body.shape, np.nan, np.float32)
        np.divide(_in_voxels(fat), _in_voxels(brightness), out=fraction, where=body)
        r2star = canvas.painted(35.0, gland, 22.0) * (1 + 0.1 * canvas.texture(4))
        return cls(brightness - fat, fat, r2star, field, body, fraction, urethra)


def _in_voxels(values: Reals) -> Reals:
    """The mean over each voxel, from two points to a voxel."""
    for axis in (0, 1):
        values = ndimage.convolve1d(values, [0.25, 0.5, 0.25], axis)
    return values[::2, ::2]
