"""The smooth displacement that lays one magnitude image over another.

Cross-correlation finds the shift. Gauss-Newton steps then fit a polynomial displacement, from
coarse to fine, and keep only the orders that the images ask for: none, a shift, or more. A smooth
gain takes up changes of shading, and robust weights discount what else has changed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inbore.arrays import Reals
from inbore.numerics.cells import Box
from inbore.numerics.correlation import Correlator
from inbore.numerics.displacement_fit import FURTHER_ORDERS, Fit, evaluated, order_of
from inbore.numerics.polynomial import PolynomialBasis
from inbore.numerics.pyramid import CELLS, Level
from inbore.numerics.warping import Displacement

_HIGHEST_ORDER, _VOXELS_PER_ORDER = 14, 6
_LEAST_MOTION, _SLIGHT_BEND = 0.02, 0.5
"""Voxels."""
_MOST_STEPS = 5


@dataclass(frozen=True)
class Match:
    coefficients: Reals
    """(term, 2): of the displacement along y and x, voxels. Empty if nothing moved."""
    mismatch: float
    """The share of the tissue that is not found."""
    look: Reals
    """The displaced image, less its gain, at one point of each cell. Bright tissue is about 1."""


class Template:
    """An image to lay others over, and the (y, x) box of it that matters."""

    def __init__(self, image: Reals, box: Box, noise: float) -> None:
        self._image, self._box, self._noise = image, box, noise
        self._shape = tuple(span.stop - span.start for span in box)
        self._highest = min(_HIGHEST_ORDER, max(self._shape) // _VOXELS_PER_ORDER)
        self._finest = Level(image, box, 1, min(4, -(-max(self._shape) // CELLS)), noise)
        self._moves_whole = False

    @property
    def look(self) -> Reals:
        """Its own, as in a `Match`."""
        return self._finest.look(self._finest.values)

    def match(self, image: Reals, dimming: Reals | None = None) -> Match:
        """`dimming`, on the box, is the log of a factor by which the image is thought to differ."""
        fine = Fit(self._finest, image, dimming)
        match = self._shifted(fine, image) if self._moves_whole else None
        match = match or self._searched(fine, image, dimming)
        if len(match.coefficients):
            self._moves_whole = _is_nearly_a_shift(match.coefficients)
        return match

    def _shifted(self, fine: Fit, image: Reals) -> Match | None:
        """The short way, with no coarse levels, if little more than a shift explains the image."""
        coefficients = fine.settled(self._correlator.shift(image)[None], self._highest, _MOST_STEPS)
        if not (fine.is_within_noise and _is_nearly_a_shift(coefficients)):
            return None
        has_moved = np.abs(coefficients).sum() >= _LEAST_MOTION
        return Match(coefficients if has_moved else coefficients[:0], fine.mismatch, fine.look)

    def _searched(self, fine: Fit, image: Reals, dimming: Reals | None) -> Match:
        still = np.zeros((0, 2))
        fine.forget()
        found = fine.step(still, min(FURTHER_ORDERS, self._highest))
        if not len(found) and fine.is_within_noise:
            return Match(still, fine.mismatch, fine.look)
        unmoved, cost = Match(still, fine.mismatch, fine.look), fine.cost()

        coefficients = self._correlator.shift(image)[None]
        for level in self._coarser:
            coefficients = Fit(level, image, dimming).settled(
                coefficients, self._highest // level.blur, 2
            )
        coefficients = fine.settled(coefficients, self._highest, _MOST_STEPS)
        if fine.cost() > 1.1 * cost:  # The correlation misled, so begin again from no motion.
            coefficients = fine.settled(found, self._highest, _MOST_STEPS)
        if np.abs(coefficients).sum() < _LEAST_MOTION:
            return unmoved
        return Match(coefficients, fine.mismatch, fine.look)

    def displacement(self, match: Match, box: Box) -> Displacement:
        """On a box within the template's."""
        within = [
            slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, self._box, strict=True)
        ]
        basis = PolynomialBasis((1, *self._shape), max(order_of(match.coefficients), 0))
        y, x = (
            np.ascontiguousarray(along[*within]) for along in evaluated(basis, match.coefficients)
        )
        return Displacement(box[0].start, box[1].start, y, x)

    @cached_property
    def _coarser(self) -> list[Level]:
        size = max(self._shape)
        blurs = [blur for blur in (16, 8, 4, 2) if 20 <= size / blur < 80]
        return [
            Level(self._image, self._box, b, 1 + (size / b > 40), self._noise / b) for b in blurs
        ]

    @cached_property
    def _correlator(self) -> Correlator:
        return Correlator(self._image, self._box)


def _is_nearly_a_shift(coefficients: Reals) -> bool:
    return bool(np.linalg.norm(coefficients[1:]) < _SLIGHT_BEND)
