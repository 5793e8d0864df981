"""How deep each frame's breath is, and where it takes the tissue."""

from dataclasses import dataclass, replace

import numpy as np

from inbore.arrays import Reals
from inbore.simulate.pennes import Points

_PERIODS, _DEPTHS = (3.2, 5.2), (0.7, 1.0)
"""The ranges from which each breath is drawn: s, and a share of the deepest."""
_WAVELENGTHS, _WAVES = (180.0, 360.0), 6
"""Of the deformation, mm."""


def breath_depths(
    times: Reals, baseline_frames: int, deeper: float, random: np.random.Generator
) -> Reals:
    """0 when breathed out, as at first; at most 1 in the baseline, and 1 + `deeper` after it."""
    count = int(times[-1] / _PERIODS[0]) + 2
    least, most = np.transpose([_PERIODS, _DEPTHS])
    periods, heights = random.uniform(least, most, (count, 2)).T
    breaths = np.interp(times, np.cumsum(periods) - periods, np.arange(count))
    depths = heights[breaths.astype(int)] * np.sin(np.pi * breaths) ** 4
    for part, deepest in zip(np.split(depths, [baseline_frames]), (1, 1 + deeper), strict=True):
        # Frames too few to catch a breath in stay shallow.
        part *= deepest / max(part.max(), 0.5)
    return np.asarray(depths)


@dataclass(frozen=True, eq=False)
class Breath:
    """The displacement at a depth of 1: a shift, and long waves about it. Lengths are in mm."""

    shift: Reals
    """Along x and y."""
    wave_vectors: Reals
    phases: Reals
    amplitudes: Reals
    """(wave, 2)."""

    @classmethod
    def random(
        cls, shift: float, deformation: float, body: Points, random: np.random.Generator
    ) -> Breath:
        """Towards the feet. Over the `body`, it departs from its mean by up to `deformation`."""
        lean = random.uniform(-0.25, 0.25)
        angles, phases = random.uniform(0, 2 * np.pi, (2, _WAVES))
        wave_numbers = 2 * np.pi / random.uniform(*_WAVELENGTHS, _WAVES)
        wave_vectors = np.transpose(wave_numbers * [np.cos(angles), np.sin(angles)])
        waves = cls(np.zeros(2), wave_vectors, phases, random.normal(size=(_WAVES, 2)))
        moves = waves.arriving_at(*body[:2])
        mean = moves.mean(axis=0)
        scale = deformation / np.linalg.norm(moves - mean, axis=-1).max()
        rigid = shift * np.array([np.sin(lean), -np.cos(lean)])
        return replace(waves, shift=rigid - scale * mean, amplitudes=scale * waves.amplitudes)

    def arriving_at(self, x: Reals, y: Reals) -> Reals:
        """(..., 2): how far the tissue at these places in the scanner has come, for each depth."""
        places = np.stack(np.broadcast_arrays(x, y), axis=-1)
        waves = np.sin(places @ self.wave_vectors.T + self.phases)
        return np.asarray(self.shift + waves @ self.amplitudes)

    def path(self, start: Reals, depths: Reals) -> Reals:
        """(time, 2): the displacement of the tissue that began at `start`."""
        moved = np.zeros((len(depths), 2))
        for _ in range(60):
            moved = depths[:, None] * self.arriving_at(*(start + moved).T)
        return moved
