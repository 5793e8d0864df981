"""The unheated frames of a scan, and the phase that they predict for any point of the breath.

Each voxel's phase is regressed on the state: the motion, and the look of the anatomy, which
shows motion through the slice. Unlike the nearest baseline, that uses every frame against the
noise, and carries a field that follows the breath on to a deeper one.
"""

from dataclasses import dataclass

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.numerics.cells import smooth

MOST_MEMBERS = 64
"""Further frames are averaged into the member that is most like them."""
_LEAST_MOTION, _LEAST_SHARE = 0.1, 0.05
"""Of a mode of motion that counts: its RMS in voxels, and its share of the first mode's."""
_TERMS = ((0, 1), (0, 2), (1, 1), (0, 3), (2, 1))
"""(mode, power), in the order in which more frames can afford them."""
_FRAMES_PER_TERM = 3
_REACH, _SLACK = 0.5, 1.0
"""How far a frame may lie beyond the library: a share of its range, and then voxels."""
_SMOOTHED_NOISE = 0.08
_OUTLIER = 4.0
"""The mean square of a member's residual, over the median member's."""


@dataclass(frozen=True)
class Prediction:
    phase: Reals
    """(species, z, y, x), rad since the first frame."""
    noise: Reals | float
    """Its variance from noise, over that of one frame."""
    scatter: Reals
    """The variance beyond noise with which the baseline itself departs from it, rad²."""
    is_covered: bool
    """Whether the baseline came near enough to this frame's place."""


@dataclass
class _Member:
    state: Reals
    phase: Reals
    weight: int = 1


class Library:
    def __init__(self, state: Reals, size: Reals) -> None:
        """With the first frame."""
        self._members = [_Member(state, np.zeros(size.shape, np.float32))]
        self.count = 1
        self.size = size.astype(np.float32)
        """The mean of the frames' sizes."""

    def nearest(self, state: Reals) -> Reals:
        return self._nearest(state).phase

    def add(self, state: Reals, phase: Reals, size: Reals) -> None:
        self.count += 1
        self.size += (size > 0) * (self.size > 0) * (size - self.size) / self.count
        if len(self._members) < MOST_MEMBERS:
            self._members.append(_Member(state, phase.astype(np.float32)))
            return
        member = self._nearest(state)
        member.weight += 1
        member.state = member.state + (state - member.state) / member.weight
        member.phase += (phase - member.phase) / member.weight

    def model(self, noise: float, placed: int) -> Model:
        """Less any member that the others contradict. A state begins with `placed` of motion."""
        precision = (self.size / np.float32(noise)) ** 2
        model = Model(self._members, precision, placed)
        if len(self._members) >= 5 and model.outliers.any():
            pairs = zip(self._members, model.outliers, strict=True)
            return Model([member for member, is_out in pairs if not is_out], precision, placed)
        return model

    def _nearest(self, state: Reals) -> _Member:
        """Of those that are as near, the latest, or once the library is full the lightest."""
        distances = np.array([np.sum((m.state - state) ** 2) for m in self._members]) ** 0.5
        near = [
            m
            for m, d in zip(self._members, distances, strict=True)
            if d <= distances.min() + _LEAST_MOTION
        ]
        return min(reversed(near), key=lambda member: member.weight)


class Model:
    def __init__(self, members: list[_Member], precision: Reals, placed: int) -> None:
        weights = np.array([member.weight for member in members], float)
        states = np.array([member.state for member in members])
        self._count, self._centre = weights.sum(), np.average(states, axis=0, weights=weights)
        self._modes, self._placed = _modes(states - self._centre), placed
        self.has_motion = bool(np.any(states[:, :placed]))
        places = np.einsum("nd,md->nm", states - self._centre, self._modes)
        reach = _REACH * np.ptp(places, axis=0)
        self._limits = places.min(axis=0) - reach, places.max(axis=0) + reach
        self._terms, self._to_basis = _orthonormal(places, weights)

        basis = (_features(places, self._terms) @ self._to_basis).astype(np.float32)
        phases = np.array([member.phase for member in members])
        maps = np.einsum("nk,n...->k...", basis * weights[:, None].astype(np.float32), phases)
        phases -= np.einsum("nk,k...->n...", basis, maps)
        self._scatter = _scatter(phases, weights, precision, len(maps))
        leverage = np.minimum(weights * np.sum(basis**2, axis=1), 0.9)
        misses = (
            weights
            * [np.sum(each**2 * precision * (precision > 9)) for each in phases]
            / (1 - leverage)
        )
        self.outliers = misses > _OUTLIER * np.median(misses) + 1e-3 * precision.size
        trend = np.linspace(-0.5, 0.5, len(members), dtype=np.float32)
        trend *= len(members) > 3
        self.trend: Reals = _smoothed(
            np.einsum("n,n...", trend, phases) / max(trend @ trend, 1e-9), precision
        )
        """What changed from the first member to the last, and not with the motion, rad."""

        self._mean = maps[0] * basis[0, 0]
        self._maps = [_denoised(each, precision) for each in maps[1:]]

    def predict(self, state: Reals) -> Prediction:
        place = np.clip(np.einsum("d,md->m", state - self._centre, self._modes), *self._limits)
        beyond = state - self._centre - np.einsum("m,md->d", place, self._modes)
        distance = np.sum(beyond[: self._placed] ** 2)
        factors = (_features(place[None], self._terms) @ self._to_basis)[0, 1:].astype(np.float32)
        phase, noise = self._mean, 1 / float(self._count)
        for factor, (values, kept_noise) in zip(factors, self._maps, strict=True):
            phase, noise = phase + factor * values, noise + factor**2 * kept_noise
        return Prediction(phase, noise, self._scatter, bool(distance <= _SLACK**2))


def _modes(states: Reals) -> Reals:
    """(mode, landmark): the principal directions of the motion."""
    powers, mixtures = np.linalg.eigh(np.einsum("nd,md->nm", states, states))
    sizes = np.sqrt(np.maximum(powers[::-1], 0))[:3]
    count = np.count_nonzero(
        sizes > max(_LEAST_MOTION * len(states) ** 0.5, _LEAST_SHARE * sizes[0])
    )
    return np.asarray(np.einsum("nm,nd->md", mixtures[:, ::-1][:, :count] / sizes[:count], states))


def _features(places: Reals, terms: list[tuple[int, int]]) -> Reals:
    return np.column_stack([np.ones(len(places)), *(places[:, m] ** power for m, power in terms)])


def _orthonormal(places: Reals, weights: Reals) -> tuple[list[tuple[int, int]], Reals]:
    """The terms that the frames can tell apart, and the matrix that makes them orthonormal."""

    def factor(terms: list[tuple[int, int]]) -> Reals:
        return np.asarray(
            np.linalg.qr(weights[:, None] ** 0.5 * _features(places, terms), mode="r")
        )

    terms: list[tuple[int, int]] = []
    for term in _TERMS:
        if term[0] < places.shape[1] and len(terms) < max(1, (len(places) - 1) // _FRAMES_PER_TERM):
            column = factor([*terms, term])[:, -1]
            terms += [term] * bool(abs(column[-1]) > 0.1 * np.linalg.norm(column))
    return terms, np.linalg.inv(factor(terms))


def _smoothed(values: Reals, precision: Reals | Mask) -> Reals:
    """Within each slice of each species."""
    planes = zip(
        *(a.reshape(-1, 1, *a.shape[-2:]).astype(float) for a in (values, precision)), strict=True
    )
    means = [smooth(plane * weight) / (smooth(weight) + 1e-30) for plane, weight in planes]
    return np.array(means, np.float32).reshape(values.shape)


def _denoised(values: Reals, precision: Reals) -> tuple[Reals, Reals]:
    """A map with one frame's noise, less any detail that is only noise; and the noise kept."""
    broad = _smoothed(values, precision)
    detail = values - broad
    kept = np.clip(1 - 1.5 / (_smoothed(detail**2 * precision, precision > 0) + 1e-9), 0, 1)
    return broad + kept * detail, _SMOOTHED_NOISE + (1 - _SMOOTHED_NOISE) * kept


def _scatter(residuals: Reals, weights: Reals, precision: Reals, terms: int) -> Reals:
    freedom = len(residuals) - terms
    if freedom < 2:
        return np.zeros(precision.shape, np.float32)
    ratio = (
        np.einsum("n,n...,n...->...", weights.astype(np.float32), residuals, residuals)
        * precision
        / freedom
    )
    # Against the typical voxel, since each frame measures the level of its own noise.
    usual = float(np.median(ratio[precision > 9])) if (precision > 9).any() else 1.0
    usual /= (1 - 2 / (9 * freedom)) ** 3
    spread = (2 / freedom) ** 0.5
    # Capped, or one wild voxel would speak for its neighbours.
    nearby = _smoothed(np.minimum(ratio, 4 * usual), precision > 0) - usual * (1 + 0.8 * spread)
    excess = np.maximum(np.maximum(nearby, ratio - usual * (1 + 3 * spread)), 0)
    return np.asarray(excess / np.maximum(precision, 1))
