"""The smooth displacement that lays one magnitude image over another.

Cross-correlation finds the shift. Gauss-Newton steps then fit a polynomial displacement, from
coarse to fine, and keep only the orders that the images ask for: none, a shift, or more. A smooth
gain takes up changes of shading, and robust weights discount what else has changed.
"""

from dataclasses import dataclass
from functools import cached_property
from math import isqrt

import numpy as np

from inbore.arrays import Integers, Reals
from inbore.numerics.cells import Box, smooth
from inbore.numerics.correlation import Correlator
from inbore.numerics.jit import inlined, kernel
from inbore.numerics.noise import MEDIAN_OF_NORMAL, median
from inbore.numerics.polynomial import PolynomialBasis
from inbore.numerics.regression import Design, Observations, cholesky, solve, whiten
from inbore.numerics.warping import Displacement

_CELLS = 32
"""Along each side of the box. The normal equations are built on these."""
_HIGHEST_ORDER, _VOXELS_PER_ORDER, _GAIN_ORDER = 14, 6, 4
_FURTHER_ORDERS = 4
"""How many orders beyond the last step's are tried."""
_TERM_PENALTY, _SHIFT_PENALTY, _BEND_PENALTY = 2.5, 6.0, 26.0
"""The fall in chi-squared that a coefficient must bring; a shift; and any deformation."""
_LEAST_MOTION, _SETTLED, _SLIGHT_BEND = 0.02, 0.02, 0.5
"""Voxels."""
_MOST_STEPS, _SLOWEST = 5, 0.6
_BEND = 0.04
"""The likely size of a coefficient of degree 1, over the box's. Higher degrees are smaller."""
_UNSEEN = 4.0
"""The most that such a coefficient is likely to be, over the bend that the edges show."""
_SLACK = 0.15
"""The error that an edge may have however well it is placed, in voxels of its own slope."""
_OUTLIER = 3.0
_NOISE_AREA = 13.0
"""The voxels over which smoothing spreads each one's noise."""
_FLAT = 0.4
"""The mean square of the gradient of smoothed noise of 1."""
_UNLIKE = 0.25
"""The share of a voxel's magnitude by which it may differ and still be the same tissue."""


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
        self._finest = _Level(image, box, 1, min(4, -(-max(self._shape) // _CELLS)), noise)
        self._moves_whole = False

    @property
    def look(self) -> Reals:
        """Its own, as in a `Match`."""
        return self._finest.look(self._finest.values)

    def match(self, image: Reals, dimming: Reals | None = None) -> Match:
        """`dimming`, on the box, is the log of a factor by which the image is thought to differ."""
        fine = _Fit(self._finest, image, dimming)
        match = self._shifted(fine, image) if self._moves_whole else None
        match = match or self._searched(fine, image, dimming)
        if len(match.coefficients):
            self._moves_whole = _is_nearly_a_shift(match.coefficients)
        return match

    def _shifted(self, fine: _Fit, image: Reals) -> Match | None:
        """The short way, with no coarse levels, if little more than a shift explains the image."""
        coefficients = fine.settled(self._correlator.shift(image)[None], self._highest, _MOST_STEPS)
        if not (fine.is_within_noise and _is_nearly_a_shift(coefficients)):
            return None
        has_moved = np.abs(coefficients).sum() >= _LEAST_MOTION
        return Match(coefficients if has_moved else coefficients[:0], fine.mismatch, fine.look)

    def _searched(self, fine: _Fit, image: Reals, dimming: Reals | None) -> Match:
        still = np.zeros((0, 2))
        fine.forget()
        found = fine.step(still, min(_FURTHER_ORDERS, self._highest))
        if not len(found) and fine.is_within_noise:
            return Match(still, fine.mismatch, fine.look)
        unmoved, cost = Match(still, fine.mismatch, fine.look), fine.cost()

        coefficients = self._correlator.shift(image)[None]
        for level in self._coarser:
            coefficients = _Fit(level, image, dimming).settled(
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
        basis = PolynomialBasis((1, *self._shape), max(_order(match.coefficients), 0))
        y, x = (
            np.ascontiguousarray(along[*within]) for along in _evaluated(basis, match.coefficients)
        )
        return Displacement(box[0].start, box[1].start, y, x)

    @cached_property
    def _coarser(self) -> list[_Level]:
        size = max(self._shape)
        blurs = [blur for blur in (16, 8, 4, 2) if 20 <= size / blur < 80]
        return [
            _Level(self._image, self._box, b, 1 + (size / b > 40), self._noise / b) for b in blurs
        ]

    @cached_property
    def _correlator(self) -> Correlator:
        return Correlator(self._image, self._box)


class _Level:
    """The template, blurred, at `per_cell` points along each side of each cell."""

    def __init__(self, image: Reals, box: Box, blur: int, per_cell: int, noise: float) -> None:
        self.blur, self.noise = blur, noise / _NOISE_AREA**0.5
        self.points = count = _CELLS * per_cell
        self.sizes = np.array([span.stop - span.start for span in box])
        self.offsets = (np.arange(count) + 0.5) / count * self.sizes[:, None] - 0.5
        self.places = self.offsets + np.array([[span.start] for span in box])
        blurred, none = self.blurred(image), np.zeros((count, count))
        self.values = self.sampled(blurred, none, none)
        gradient = np.array(np.gradient(blurred))
        # A slope that is only noise would hold each step back.
        gradient *= np.maximum(1 - _FLAT * self.noise**2 / (np.sum(gradient**2, 0) + 1e-300), 0.1)
        self.slopes = np.array([self.sampled(slope / blur, none, none) for slope in gradient])
        self.bright = bright = float(np.percentile(self.values[::2, ::2], 95)) or 1.0
        self.tissue = self.values > 0.25 * bright
        self.floor = 1e-3 * bright
        self.redundancy = max(1.0, _NOISE_AREA * (blur * count) ** 2 / self.sizes.prod())
        self._bases: dict[tuple[int, int], PolynomialBasis] = {}

    def basis(self, count: int, order: int) -> PolynomialBasis:
        key = count, order
        return self._bases.get(key) or self._bases.setdefault(
            key, PolynomialBasis((1, count, count), order)
        )

    def look(self, values: Reals) -> Reals:
        step = self.points // _CELLS
        return values[step // 2 :: step, step // 2 :: step].ravel() / self.bright

    def blurred(self, image: Reals) -> Reals:
        """Binned by `blur`, and smoothed."""
        return np.asarray(smooth(_binned(image, self.blur))[0, 2:-2, 2:-2])

    def sampled(self, blurred: Reals, down: Reals, across: Reals) -> Reals:
        return _sampled(blurred, self.places, down, across, self.blur)


class _Fit:
    """One image against one level."""

    def __init__(self, level: _Level, image: Reals, dimming: Reals | None) -> None:
        self._level, self._image = level, level.blurred(image)
        self._values, self._trust = level.values, np.ones(level.values.shape)
        if dimming is not None:
            none = np.zeros(level.values.shape)
            dimmed = _sampled(dimming, level.offsets, none, none, 1)
            self._values = level.values * np.exp(dimmed)
            self._trust = 1 / (1 + (dimmed / 0.1) ** 2)
        self._weight: Reals = self._trust
        self._residual, self._spread = self._values, 0.0

    def forget(self) -> None:
        """The robust weights, which belong to the last displacement tried."""
        self._weight = self._trust

    def settled(self, coefficients: Reals, highest: int, most_steps: int) -> Reals:
        self.forget()
        last = np.zeros((0, 2))
        for _ in range(most_steps):
            order = min(_order(coefficients) + _FURTHER_ORDERS, highest)
            before, coefficients = coefficients, self.step(coefficients, max(order, 0))
            change = np.zeros((max(len(before), len(coefficients)), 2))
            change[: len(coefficients)] = coefficients
            change[: len(before)] -= before
            size = np.sqrt(np.sum(change**2)) / (self._level.blur * (1 + len(change) / 10))
            if len(last) == len(before) == len(coefficients) == 1:
                # At sharp edges the steps of a shift fall short, each by the same share.
                ratio = np.clip(np.sum(change * last) / np.sum(last**2), 0, _SLOWEST)
                coefficients, change = coefficients + change * ratio / (1 - ratio), change[:0]
            if size < _SETTLED / (4 if len(change) == self._level.blur == 1 else 1):
                break
            last = change
        return coefficients

    def step(self, coefficients: Reals, order: int) -> Reals:
        """To the best coefficients of any order up to `order`, by the fall in chi-squared."""
        level = self._level
        own = level.basis(level.points, max(_order(coefficients), 0))
        found = level.sampled(self._image, *_evaluated(own, coefficients))
        self._residual = self._less_gain(found)
        misses = np.abs(self._residual[level.tissue][::3])
        self._spread = max(median(misses[misses >= 0]) / MEDIAN_OF_NORMAL, level.floor)
        sums, self._weight = _cell_equations(
            self._residual, level.slopes, self._trust, self._spread, _SLACK * level.blur
        )
        sums[3:] /= sums[:2] + 1e-300
        matrix, projection = self._equations(sums, order)
        kept = coefficients.ravel()[: len(matrix)]
        projection += np.einsum("ij,j", matrix[:, : len(kept)], kept)
        degrees = level.basis(_CELLS, order).terms.sum(axis=1).repeat(2)
        likely = _BEND * level.sizes.max()
        best = _best_order(matrix, projection, degrees, likely)
        # Along an edge, and where there is none, a large bend costs nothing but the prior.
        if len(best) > 2 and (seen := _UNSEEN * _seen_bend(matrix, best)) < likely:
            best = _best_order(matrix, projection, degrees, seen)
        return best.reshape(-1, 2)

    @property
    def is_within_noise(self) -> bool:
        return self.mismatch < 0.005 and self._spread < 3 * self._level.noise + self._level.floor

    @property
    def mismatch(self) -> float:
        """Of the tissue that is still in view; 1 if too little is."""
        level = self._level
        seen = level.tissue & (self._residual == self._residual)
        if 4 * np.count_nonzero(seen) <= np.count_nonzero(level.tissue):
            return 1.0
        unlike = np.abs(self._residual) > _UNLIKE * self._values + 4 * level.noise
        return np.count_nonzero(seen & unlike) / np.count_nonzero(seen)

    @property
    def look(self) -> Reals:
        level = self._level
        departure = np.nan_to_num(
            level.look(self._residual) * level.look(self._trust) * level.bright
        )
        return level.look(level.values) - departure

    def cost(self) -> float:
        return float(np.nanmean(np.abs(self._residual))) if self.mismatch < 1 else np.inf

    def _less_gain(self, found: Reals) -> Reals:
        """The template, less what is found over the smooth gain between them."""
        level = self._level
        ratio, weight = _cell_ratios(self._values, found, self._weight)
        cells = Observations(Design(level.basis(_CELLS, _GAIN_ORDER)), ratio, weight)
        matrix, projection = cells.normal_equations(np.zeros(cells.design.size))
        matrix[1:, 1:] += 1e-3 * matrix[0, 0] * np.eye(len(matrix) - 1)
        fit = solve(matrix, projection)
        gain = level.basis(level.points, _GAIN_ORDER).evaluate(fit)[0]
        return np.asarray(self._values - found / np.maximum(gain, 0.2 * abs(fit[0]) + 1e-30))

    def _equations(self, sums: Reals, order: int) -> tuple[Reals, Reals]:
        """With each term's y and x side by side, so that a lower order's come first."""
        design = Design(self._level.basis(_CELLS, order))
        (yy, to_y), (xx, to_x), (both, _) = (
            Observations(design, target, weight).normal_equations(np.zeros(design.size))
            for weight, target in ((sums[0], sums[3]), (sums[1], sums[4]), (sums[2], sums[3]))
        )
        matrix = np.empty((2 * design.size,) * 2)
        matrix[::2, ::2], matrix[1::2, 1::2] = yy, xx
        matrix[::2, 1::2] = matrix[1::2, ::2] = (both - yy - xx) / 2
        redundancy = self._level.redundancy
        return matrix / redundancy, np.column_stack([to_y, to_x]).ravel() / redundancy


def _best_order(matrix: Reals, projection: Reals, degrees: Integers, likely: float) -> Reals:
    """The coefficients of the order that pays best, where one of degree 1 is `likely` voxels."""
    matrix = matrix + np.diag((degrees / likely) ** 2 * degrees + 1e-4)
    falls = np.cumsum(whiten(cholesky(matrix), projection) ** 2 - _TERM_PENALTY)
    counts = np.cumsum(np.bincount(degrees))
    gains = falls[counts - 1] - np.where(counts > 2, _BEND_PENALTY, _SHIFT_PENALTY)
    count = counts[gains.argmax()] * (gains.max() > 0)
    return solve(matrix[:count, :count].copy(), projection[:count])


def _seen_bend(matrix: Reals, coefficients: Reals) -> float:
    """The RMS displacement across the image's edges that no shift explains, voxels."""
    own = matrix[: len(coefficients), : len(coefficients)]
    pulls = np.einsum("ij,j", own, coefficients)
    shift = solve(own[:2, :2].copy(), pulls[:2])
    beyond = np.sum(coefficients * pulls) - np.sum(shift * pulls[:2])
    return float(np.sqrt(max(beyond / np.trace(own[:2, :2]), 1e-6)))


def _is_nearly_a_shift(coefficients: Reals) -> bool:
    return bool(np.linalg.norm(coefficients[1:]) < _SLIGHT_BEND)


def _order(coefficients: Reals) -> int:
    """-1 for none."""
    return (isqrt(8 * len(coefficients) + 1) - 3) // 2


def _evaluated(basis: PolynomialBasis, coefficients: Reals) -> tuple[Reals, Reals]:
    own = coefficients if len(coefficients) else np.zeros((1, 2))
    y, x = (basis.evaluate(np.ascontiguousarray(along))[0] for along in own.T)
    return y, x


@kernel
def _binned(image: Reals, factor: int) -> Reals:
    """(1, y, x) means, with the edges repeated twice, so that smoothing makes no edge there."""
    height, width = -(-image.shape[0] // factor), -(-image.shape[1] // factor)
    bins, line = np.empty((1, height + 4, width + 4)), np.empty(width * factor)
    for y in range(height + 4):
        line[:] = 0
        for j in range(factor):
            row = image[min(min(max(y - 2, 0), height - 1) * factor + j, len(image) - 1)]
            for x in range(len(row)):
                line[x] += row[x]
        line[image.shape[1] :] = line[image.shape[1] - 1]
        out = bins[0, y]
        for x in range(width):
            total = 0.0
            for i in range(factor):
                total += line[np.uint64(x * factor + i)]
            out[x + 2] = total / factor**2
        out[:2], out[-2:] = out[2], out[-3]
    return bins


@inlined
def _between(place: float, count: int) -> tuple[np.uint64, np.uint64, float]:
    inside = min(max(place, 0.0), count - 1.0)
    below = int(inside)
    return np.uint64(below), np.uint64(min(below + 1, count - 1)), inside - below


@kernel
def _sampled(image: Reals, places: Reals, down: Reals, across: Reals, factor: int) -> Reals:
    """Linearly, from an image binned by `factor`. NaN beyond its edges."""
    height, width = image.shape
    values, scale = np.empty(down.shape), 1 / factor
    for j in range(down.shape[0]):
        for i in range(down.shape[1]):
            y = (places[0, j] + down[j, i] + 0.5) * scale - 0.5
            x = (places[1, i] + across[j, i] + 0.5) * scale - 0.5
            (top, bottom, v), (left, right, u) = _between(y, height), _between(x, width)
            upper = image[top, left] + u * (image[top, right] - image[top, left])
            lower = image[bottom, left] + u * (image[bottom, right] - image[bottom, left])
            inside = (-0.5 <= y <= height - 0.5) & (-0.5 <= x <= width - 0.5)
            values[j, i] = upper + v * (lower - upper) if inside else np.nan
    return values


@kernel
def _cell_ratios(template: Reals, found: Reals, weight: Reals) -> tuple[Reals, Reals]:
    per_cell = len(template) // _CELLS
    ratio, total = np.zeros((1, _CELLS, _CELLS)), np.zeros((1, _CELLS, _CELLS))
    for j in range(len(template)):
        for cell in range(_CELLS):
            for i in range(np.uint64(cell * per_cell), np.uint64((cell + 1) * per_cell)):
                if found[j, i] == found[j, i]:
                    ratio[0, j // per_cell, cell] += weight[j, i] * template[j, i] * found[j, i]
                    total[0, j // per_cell, cell] += weight[j, i] * template[j, i] ** 2
    return ratio / (total + 1e-300), total


@kernel
def _cell_equations(
    residual: Reals, slopes: Reals, trust: Reals, spread: float, slack: float
) -> tuple[Reals, Reals]:
    """Each cell's precision along y, x and their sum, and its pull along y and x.

    Also each point's robust weight.
    """
    per_cell = len(residual) // _CELLS
    sums, robust = np.zeros((5, 1, _CELLS, _CELLS)), np.zeros(residual.shape)
    for j in range(len(residual)):
        for cell in range(_CELLS):
            yy = xx = both = to_y = to_x = 0.0
            for i in range(np.uint64(cell * per_cell), np.uint64((cell + 1) * per_cell)):
                miss, y, x = residual[j, i], slopes[0, j, i], slopes[1, j, i]
                if miss == miss:
                    variance = spread**2 + slack**2 * (y * y + x * x)
                    weight = trust[j, i] / (variance + (miss / _OUTLIER) ** 2)
                    robust[j, i] = weight * spread**2
                    yy, xx, both = (
                        yy + weight * y * y,
                        xx + weight * x * x,
                        both + weight * (y + x) ** 2,
                    )
                    to_y, to_x = to_y + weight * y * miss, to_x + weight * x * miss
            for index, value in enumerate((yy, xx, both, to_y, to_x)):
                sums[index, 0, j // per_cell, cell] += value
    return sums, robust
