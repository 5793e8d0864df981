"""An explanation of a patch, as air and perhaps metal; and how likely it is beforehand."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from inbore.arrays import Reals
from inbore.marker.air import Void

FIRST_STRENGTH = 0.75
"""What searches try first, since it is the weak markers that they must not miss."""
_BUBBLE_PRICE, _CAVITY_PRICE = 9.0, 12.0
"""In log likelihood: about how much of its parameters' range a fit rules out."""
_STRENGTH_SPREAD, _WEAKEST = 0.4, -0.7
"""Of its logarithm, as a diameter is seldom known. Below the second, the spread closes."""


class Prior(NamedTuple):
    """One of each for every parameter."""

    offsets: Reals
    """From what was expected."""
    spreads: Reals
    longest_steps: Reals


@dataclass(frozen=True, eq=False)
class Metal:
    position: Reals
    axis: Reals
    strength: float = FIRST_STRENGTH
    """Its moment, over that of the implant described."""

    def stepped(self, step: Reals) -> Metal:
        """By three mm, the strength's logarithm, and two radians."""
        axis = self.axis
        if step[4:].any():
            axis = axis + step[4:] @ np.linalg.svd(axis[None])[2][1:]
            axis /= np.linalg.norm(axis)
        return Metal(self.position + step[:3], axis, self.strength * float(np.exp(step[3])))


def strength_spread(logarithm: float) -> float:
    return float(_STRENGTH_SPREAD / np.hypot(1, 5 * min(logarithm - _WEAKEST, 0)))


@dataclass(frozen=True, eq=False)
class Scene:
    voids: tuple[Void, ...] = ()
    metal: Metal | None = None
    gain: float = 1.0
    """On the tissue's level."""
    shift: float = 0.0
    """Of its frequency, Hz."""

    def stepped(self, step: Reals) -> Scene:
        """By the gain's logarithm, the shift, each void's parameters, and the metal's."""
        own, *steps, last = np.split(step, np.cumsum([2] + [void.size for void in self.voids]))
        return Scene(
            tuple(void.stepped(part) for void, part in zip(self.voids, steps, strict=True)),
            self.metal and self.metal.stepped(last),
            self.gain * float(np.exp(own[0])),
            self.shift + float(own[1]),
        )

    def holding(self, metal: Metal | None) -> Scene:
        return replace(self, metal=metal)

    def without(self, *voids: Void) -> Scene:
        return replace(self, voids=tuple(void for void in self.voids if void not in voids))

    def prior(self) -> Prior:
        # Whitening hardly sees a patch's mean, so a free gain would only fade what does not fit.
        rows = [(np.log(self.gain), 0.03, 0.3), (self.shift, 40.0, 150.0)]
        for void in self.voids:
            rows += [(0.0, 10.0, max(0.7, 0.3 * void.radius))] * 3 + [(0.0, 2.0, 0.3)]
            rows += [(strain, 0.35, 0.3) for strain in void.strains[1:]]
        if self.metal:
            size = float(np.log(self.metal.strength))
            rows += (
                [(0.0, 3.0, 0.6)] * 3 + [(size, strength_spread(size), 0.3)] + [(0.0, 1.0, 0.5)] * 2
            )
        return Prior(*np.array(rows).T)

    @property
    def price(self) -> float:
        """Minus the log of its prior probability, but for the metal's place."""
        offsets, spreads, _ = self.prior()
        voids = sum(_BUBBLE_PRICE if void.is_bubble else _CAVITY_PRICE for void in self.voids)
        return float(np.sum((offsets / spreads) ** 2) / 2 + voids)
