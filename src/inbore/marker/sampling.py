"""A random search over metal's place and axis, whose likelihood has many narrow peaks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inbore.arrays import Reals
from inbore.marker.likelihood import Comparison, gains
from inbore.marker.scene import Metal


class Round(NamedTuple):
    parents: int
    children: int
    """Of each."""
    step: float
    """In the implant's core radii."""
    turn: float
    """About, in radians."""
    least: float
    """How far a parent may be scaled down. A near miss matches at a fraction of its strength."""


@dataclass(frozen=True, eq=False)
class Sample:
    metals: list[Metal]
    matches: Reals
    norms: Reals

    @classmethod
    def of(cls, compared: Comparison, metals: Sequence[Metal]) -> Sample:
        return cls(list(metals), *compared(metals))

    @property
    def gains(self) -> Reals:
        return gains(self.matches, self.norms)

    def bred(self, compared: Comparison, rounds: Sequence[Round], core: float) -> Sample:
        """With the children of its best, round after round. The same every time."""
        sample, random = self, np.random.default_rng(0)
        for parents, children, step, turn, least in rounds:
            best = np.argsort(-gains(sample.matches, sample.norms, least=least))[:parents]
            new = []
            for parent in (sample.metals[n] for n in best.repeat(children)):
                move, tilt = random.standard_normal((2, 3))
                axis = parent.axis + turn * tilt
                new.append(Metal(parent.position + step * core * move, axis / np.linalg.norm(axis)))
            sample = Sample(
                sample.metals + new, *np.hstack([(sample.matches, sample.norms), compared(new)])
            )
        return sample
