"""How well a scene explains a patch, and the fitting of one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from inbore.arrays import Reals
from inbore.marker.imprint import Imprint
from inbore.marker.patch import Patch
from inbore.marker.scene import Metal, Scene
from inbore.marker.whitening import Whitening

Comparison = Callable[[Sequence[Metal]], tuple[Reals, Reals]]
"""Gives each metal's match with a residual, and its squared length: both whitened, and both less
what the air could do by moving a little."""

_BATCH = 8
_FREEDOM = 4.0, 60.0
"""Student's degrees of freedom: for brightness, whose edges give heavy tails, and for the rest."""
_WORTH_ROUGHNESS = 3.0
_SWELLING = slice(3, 4)


@dataclass(frozen=True, eq=False)
class Fit:
    scene: Scene
    cost: float
    """Minus the log of its posterior probability. Costs compare within one likelihood only."""
    signal: Reals
    white: Reals
    """(channel, voxel): the whitened residual."""

    def __lt__(self, other: Fit) -> bool:
        return self.cost < other.cost


@dataclass(frozen=True, eq=False)
class Likelihood:
    patch: Patch
    whiten: Whitening
    roughness: float
    """mm: by how much a cavity's wall strays from its ellipsoid."""

    @classmethod
    def about(cls, patch: Patch, scene: Scene, roughnesses: Sequence[float]) -> Likelihood:
        """With texture and noise where the scene has them, and the least roughness that does."""
        signal, noise = patch.signal(scene), patch.tissue.noise
        expected = noise.mean(signal)
        slope = signal / expected
        wall = np.zeros_like(signal)
        for void in scene.voids:
            if not void.is_bubble:
                wall += patch.void_slopes(void, scene, _SWELLING)[0] / void.radius
        spread = np.where(patch.unseen, np.float32(np.inf), noise.spread(signal))
        textured = signal * slope, patch.share(signal) * patch.by_hertz * slope
        tried: list[tuple[float, Likelihood]] = []
        for roughness in roughnesses if wall.any() else roughnesses[:1]:
            lumps = wall * patch.level * slope * roughness
            whiten = Whitening.of(
                spread, *textured, lumps, patch.tissue.texture, patch.acquisition.voxel
            )
            cost = _misfit(whiten(patch.measured - expected)[0]) + whiten.log_spread
            if tried and cost > tried[-1][0] - _WORTH_ROUGHNESS:
                break
            tried.append((cost, cls(patch, whiten, roughness)))
        return tried[-1][1]

    def judged(self, scene: Scene) -> Fit:
        signal = self.patch.signal(scene)
        white = self.whiten(self.patch.measured - self.patch.tissue.noise.mean(signal))[0]
        return Fit(scene, _misfit(white) + scene.price, signal, white)

    def fitted(
        self, start: Scene | Fit, steps: int = 8, enough: float = 0.3, finely: bool = False
    ) -> Fit:
        """By Levenberg and Marquardt's steps, until one gains less than `enough`."""
        fit, damping = start if isinstance(start, Fit) else self.judged(start), 0.0
        for _ in range(steps):
            normal, downhill = self.normal_equations(fit, finely)
            for _ in range(3):
                step = _limited_step(normal, downhill, damping, fit.scene.prior().longest_steps)
                if step @ downhill < enough:
                    return fit
                if (trial := self.judged(fit.scene.stepped(step))) < fit:
                    break
                damping = 4 * damping + 0.5
            else:
                return fit
            # Reweighted least squares understates how far a heavy-tailed cost can fall.
            if fit.cost - trial.cost > max(0.6 * float(step @ downhill), 1):
                trial = min(trial, self.judged(trial.scene.stepped(step)))
            fit, gained, damping = trial, fit.cost - trial.cost, damping / 5
            if gained < enough:
                break
        return fit

    def normal_equations(self, fit: Fit, finely: bool) -> tuple[Reals, Reals]:
        slopes = self._slopes(fit, self.patch.sought.fine if finely else self.patch.sought.rough)
        offsets, spreads, _ = fit.scene.prior()
        weighted = slopes * _weights(fit.white).ravel()
        normal = weighted @ slopes.T + np.diag(spreads**-2.0)
        return normal, weighted @ fit.white.ravel() - offsets / spreads**2

    def linearised(self, air: Fit) -> Callable[..., tuple[Reals, Reals]]:
        """A `Comparison` with what that fit leaves, which may also be given an `imprint`."""
        patch, noise = self.patch, self.patch.tissue.noise
        residual = (air.white * np.sqrt(_weights(air.white))).ravel()
        slopes = self._slopes(air, patch.sought.rough)
        inverse = np.linalg.inv(slopes @ slopes.T + np.diag(air.scene.prior().spreads ** -2.0))
        level, expected = patch.level * air.scene.gain, noise.mean(air.signal)
        pull = slopes @ residual

        def compared(
            metals: Sequence[Metal], imprint: Imprint = patch.sought.rough
        ) -> tuple[Reals, Reals]:
            def of_some(some: Sequence[Metal]) -> Reals:
                changes = np.array([patch.imprint(air.scene, metal, imprint) for metal in some])
                white = self.whiten(noise.mean(air.signal + level * changes) - expected)
                white = white.reshape(len(some), -1)
                shared = white @ slopes.T
                solved = shared @ inverse
                norms = np.einsum("ij,ij->i", white, white) - np.sum(shared * solved, axis=1)
                return np.array([white @ residual - solved @ pull, norms])

            batches = [metals[n : n + _BATCH] for n in range(0, len(metals), _BATCH)]
            matches, norms = np.hstack(list(map(of_some, batches)))
            return matches, norms

        return compared

    def _slopes(self, fit: Fit, imprint: Imprint) -> Reals:
        slopes = self.patch.slopes(fit.scene, fit.signal, imprint)
        slopes *= fit.signal / self.patch.tissue.noise.mean(fit.signal)
        return self.whiten(slopes).reshape(len(slopes), -1)


def gains(matches: Reals, norms: Reals, expected: Reals | float = 1.0, least: float = 0.7) -> Reals:
    """In log likelihood, if a template may be scaled as far as markers' strengths differ."""
    size = np.clip(matches / (norms + 1e-9), least * expected, 2 * expected)
    return np.asarray(size * (matches - size * norms / 2))


def _freedom(white: Reals) -> Reals:
    return np.array([_FREEDOM[0]] + [_FREEDOM[1]] * (len(white) - 1), np.float32)[:, None]


def _misfit(white: Reals) -> float:
    freedom = _freedom(white)
    return float(np.sum((freedom + 1) / 2 * np.log1p(white**2 / freedom), dtype=float))


def _weights(white: Reals) -> Reals:
    return np.asarray((_freedom(white) + 1) / (_freedom(white) + white**2))


def _limited_step(normal: Reals, downhill: Reals, damping: float, longest: Reals) -> Reals:
    """A parameter that would leap is stiffened, so that it does not shorten the others' steps."""
    stiffness = damping * np.diag(normal)
    for _ in range(7):
        step = np.linalg.solve(normal + np.diag(stiffness), downhill)
        if (excess := np.abs(step) / longest).max() <= 1.3:
            break
        stiffness = stiffness + (np.diag(normal) + stiffness) * np.clip(excess - 1, 0, 1)
    return np.asarray(step / max(excess.max() / 1.3, 1))
