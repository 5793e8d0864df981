"""A coronal abdomen. x runs to the right and y to the head, mm."""

from dataclasses import dataclass

import numpy as np

from inbore.arrays import Reals
from inbore.simulate.canvas import Canvas
from inbore.simulate.moving_tissue import MovingTissue

_WALL = 13.0


@dataclass(frozen=True, eq=False)
class Abdomen:
    tissue: MovingTissue
    dome: Reals
    """The top of the liver, where it meets the lung: (x, y)."""

    @classmethod
    def random(cls, canvas: Canvas) -> Abdomen:
        random = canvas.random
        dome = random.uniform([38, 70], [52, 84])
        width = random.uniform(120, 130)

        def organ(x: float, y: float, *radii: float) -> Reals:
            centre = random.normal([x, y], 2.5).tolist()
            return canvas.oval(centre, (radii * random.uniform(0.9, 1.1, len(radii))).tolist())

        # It ends short of the view, so that no breath takes tissue out of it.
        torso = canvas.oval((0, 14), (width, 118), 4) + 1.2 * canvas.texture(25)
        cavity = torso - _WALL
        lumps = 1.5 * canvas.texture(12)
        right = canvas.oval((dome[0], dome[1] - 100), (92, 100, 130), 2.3)
        under_diaphragm = np.maximum(right, organ(-45, -32, 88, 92, 130))
        heart = organ(-18, 84, 36, 32, 70)
        lungs = np.minimum(np.minimum(-under_diaphragm, -heart), cavity)
        lungs = np.minimum(lungs, canvas.points[1] - 20)
        below = np.minimum(under_diaphragm, cavity) - 2
        lobes = np.maximum(organ(62, 28, 72, 76, 110), organ(0, 38, 62, 32, 70))
        liver = np.minimum(lobes + lumps, below)
        kidneys = np.maximum(organ(66, -62, 22, 27, 45), organ(-68, -48, 23, 36, 45)) + lumps
        kidneys = np.minimum(kidneys, np.minimum(-liver - 3, cavity))
        spleen = np.minimum(organ(-84, 22, 25, 32, 50) + lumps, below)
        vessels = np.minimum(_vessels(canvas, dome), liver - 3)

        bowel = 0.72 + 0.16 * np.tanh(2 * canvas.texture(5))
        brightness: Reals = np.full((1, 1, 1), 0.66, np.float32)
        field = 0.03 * canvas.texture(9) + 0.008 * canvas.texture(3)
        for depth, value in (
            (below, bowel),
            (np.minimum(heart, -under_diaphragm), 1.05),
            (liver, 0.9),
            (spleen, 1.1),
            (kidneys, 1.15),
            (kidneys - 11, 0.75),
            (vessels, 1.25),
        ):
            brightness = canvas.painted(brightness, depth, value)
            field = field + random.normal(0, 0.015) * canvas.filled(depth)
        brightness *= 1 + 0.06 * canvas.texture(2.5)
        return cls(MovingTissue.of(canvas, np.minimum(torso, -lungs), brightness, field), dome)


def _vessels(canvas: Canvas, dome: Reals) -> Reals:
    """Veins that fan out from under the dome, and others that cross the slices."""
    random, (x, y, z) = canvas.random, canvas.points
    root_x, root_y = (dome + random.normal([-35, -25], 4)).tolist()
    depth = np.full((1, 1, 1), -np.inf, np.float32)
    for angle in random.normal([-0.15, -0.65, -1.15, -2.8], 0.12):
        cos, sin, bend = float(np.cos(angle)), float(np.sin(angle)), random.normal(0, 0.002)
        along = (x - root_x) * cos + (y - root_y) * sin
        across = (y - root_y) * cos - (x - root_x) * sin - bend * along**2
        radius = random.uniform(3, 4.5) * (1 - along / 130)
        distance = np.sqrt(across**2 + np.minimum(along, 0) ** 2 + (z / 3) ** 2)
        depth = np.maximum(depth, radius - distance)
    for *centre, radius in random.uniform([-30, -35, 1.5], [115, 70, 4], (16, 3)):
        depth = np.maximum(depth, canvas.oval(centre, (radius, radius)))
    return depth
