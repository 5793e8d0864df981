"""Robust Gauss-Newton steps for a polynomial displacement, at one level of a template."""

from math import isqrt

import numpy as np

from inbore.arrays import Integers, Reals
from inbore.numerics.jit import kernel
from inbore.numerics.noise import MEDIAN_OF_NORMAL, median
from inbore.numerics.polynomial import PolynomialBasis
from inbore.numerics.pyramid import CELLS, Level, resampled
from inbore.numerics.regression import Design, Observations, cholesky, solve, whiten

_GAIN_ORDER = 4
FURTHER_ORDERS = 4
"""How many orders beyond the last step's are tried."""
_TERM_PENALTY, _SHIFT_PENALTY, _BEND_PENALTY = 2.5, 6.0, 26.0
"""The fall in chi-squared that a coefficient must bring; a shift; and any deformation."""
_SETTLED = 0.02
"""Voxels."""
_SLOWEST = 0.6
"""The greatest share of a step that the next is taken to repeat."""
_BEND = 0.04
"""The likely size of a coefficient of degree 1, over the box's. Higher degrees are smaller."""
_UNSEEN = 4.0
"""The most that such a coefficient is likely to be, over the bend that the edges show."""
_SLACK = 0.15
"""The error that an edge may have however well it is placed, in voxels of its own slope."""
_OUTLIER = 3.0
_UNLIKE = 0.25
"""The share of a voxel's magnitude by which it may differ and still be the same tissue."""


class Fit:
    """One image against one level."""

    def __init__(self, level: Level, image: Reals, dimming: Reals | None) -> None:
        self._level, self._image = level, level.blurred(image)
        self._values, self._trust = level.values, np.ones(level.values.shape)
        if dimming is not None:
            none = np.zeros(level.values.shape)
            dimmed = resampled(dimming, level.offsets, none, none, 1)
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
            order = min(order_of(coefficients) + FURTHER_ORDERS, highest)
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
        own = level.basis(level.points, max(order_of(coefficients), 0))
        found = level.sampled(self._image, *evaluated(own, coefficients))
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
        degrees = level.basis(CELLS, order).terms.sum(axis=1).repeat(2)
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
        cells = Observations(Design(level.basis(CELLS, _GAIN_ORDER)), ratio, weight)
        matrix, projection = cells.normal_equations(np.zeros(cells.design.size))
        matrix[1:, 1:] += 1e-3 * matrix[0, 0] * np.eye(len(matrix) - 1)
        fit = solve(matrix, projection)
        gain = level.basis(level.points, _GAIN_ORDER).evaluate(fit)[0]
        return np.asarray(self._values - found / np.maximum(gain, 0.2 * abs(fit[0]) + 1e-30))

    def _equations(self, sums: Reals, order: int) -> tuple[Reals, Reals]:
        """With each term's y and x side by side, so that a lower order's come first."""
        design = Design(self._level.basis(CELLS, order))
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


def order_of(coefficients: Reals) -> int:
    """-1 for none."""
    return (isqrt(8 * len(coefficients) + 1) - 3) // 2


def evaluated(basis: PolynomialBasis, coefficients: Reals) -> tuple[Reals, Reals]:
    own = coefficients if len(coefficients) else np.zeros((1, 2))
    y, x = (basis.evaluate(np.ascontiguousarray(along))[0] for along in own.T)
    return y, x


@kernel
def _cell_ratios(template: Reals, found: Reals, weight: Reals) -> tuple[Reals, Reals]:
    per_cell = len(template) // CELLS
    ratio, total = np.zeros((1, CELLS, CELLS)), np.zeros((1, CELLS, CELLS))
    for j in range(len(template)):
        for cell in range(CELLS):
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
    per_cell = len(residual) // CELLS
    sums, robust = np.zeros((5, 1, CELLS, CELLS)), np.zeros(residual.shape)
    for j in range(len(residual)):
        for cell in range(CELLS):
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
