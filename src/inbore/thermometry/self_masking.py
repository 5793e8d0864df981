"""The background fit of `auto`: find the blobs that the fit misses, mask them, and fit again.

Reweighting cannot tell a hot spot's faint skirt from noise, and so reads low. Smoothing the
residual shows the skirt, and growing each blob takes in the part that is fainter still.

The fit runs on cells, about 50 across the object whatever the matrix, after the slope fit has been
taken out so that the voxels of a cell add up in phase.
"""

from dataclasses import dataclass

import numpy as np

from inbore.arrays import Complexes, Mask, Reals
from inbore.numerics.blobs import grown_blobs
from inbore.numerics.cells import (
    SMOOTHED_VARIANCE,
    cell_factors,
    cell_means,
    cell_sums,
    share,
    smooth,
)
from inbore.numerics.noise import MEDIAN_OF_NORMAL, median
from inbore.numerics.phase import angle, demodulate, wrap
from inbore.numerics.regression import (
    Design,
    Observations,
    cauchy_weight,
    cholesky,
    solve,
    whiten,
)
from inbore.numerics.unwrap import unwrap
from inbore.thermometry.patch import Patch
from inbore.thermometry.slope_fit import fit_slopes

_CELLS_ACROSS = 50
_MOST_ROUNDS = 7
_BLOB_PEAK, _BLOB_EXTENT = 4.0, 3.0
"""In standard deviations of the smoothed residual."""
_LEAST_BLOB = 0.5
"""°C. Tissue is full of lower ones, and masking them all would leave little to fit."""
_BLOB_GROWTH = 0.12
_OUTLIER_SCALE = 3.0
_FINEST = 1e-4
"""The least noise assumed of a cell, rad."""
_ORDER_PENALTY = 5.0
"""The fall in chi-squared that a further term must bring."""
_MOST_FORGONE = 0.7
"""°C rms that may be left unexplained for the sake of a lower order."""
_CELLS_PER_MISFIT = 35.0
"""About how many cells share one feature of tissue's smooth misfit."""


@dataclass(frozen=True)
class Background:
    phases: list[Reals]
    """For each coil, on the patch, rad."""
    order: int
    cells: Reals
    """The smoothed residual of each cell, in units of 1 °C."""
    misfit: float
    """Standard deviation of the smooth residual outside the blobs, beyond noise, °C."""
    explains_all: bool
    """Whether that misfit is lost in the noise."""
    fitted_share: float
    """Of the voxels offered to the fit, the share outside the blobs or within 1 °C."""

    def residual(self, images: Complexes) -> Reals:
        """The wrapped phase that is left, with the coils combined for the least noise."""
        total = demodulate(images[0], self.phases[0])
        for image, phase in zip(images[1:], self.phases[1:], strict=True):
            total += demodulate(image, phase)
        return angle(total)


def fit_background(
    patch: Patch, orders: range, first: int, degree: float, tolerance: float = 0.0
) -> Background:
    """Fit at order `first`, then move to whichever of `orders` the data ask for.

    `degree` is the size of 1 °C in radians. No higher order is taken to explain less than
    `tolerance` (°C rms).
    """
    design = patch.design(orders[-1])
    refit = _Refit(patch, design, first, degree)
    refit.settle(first)
    order = first
    for _ in range(2 * (len(orders) > 1)):
        best = refit.best_order(orders, tolerance)
        if best == order:
            break
        order, lowered = best, best < order
        refit.settle(order)
        if lowered:  # Each step down masks more of the edge, which would excuse another.
            break
    return refit.background(design, order)


class _Refit:
    """The cells' phases, each coil's coefficients, and the cells that count as background."""

    def __init__(self, patch: Patch, design: Design, order: int, degree: float) -> None:
        self._degree = degree
        factors = cell_factors(patch.support, _CELLS_ACROSS, design.polynomial.order)
        extras = [cell_means(extra, patch.snr**2, factors) for extra in design.extras]
        polynomial, to_cells = design.polynomial.binned(factors)
        self._design = Design(polynomial, extras, to_cells)

        start = patch.design(order)
        self.fits: list[Reals] = []
        sums = []
        for image, slopes in zip(patch.images, fit_slopes(patch, start), strict=True):
            rotated = demodulate(image, start.evaluate(slopes))
            if patch.anatomy.fat is not None:
                water, fat = (rotated[tissue].sum() for tissue in patch.tissues)
                slopes[-1] = np.angle(fat * np.conj(water))
                rotated[patch.anatomy.fat] *= np.exp(-1j * slopes[-1])
            cells = cell_sums(rotated, factors)
            slopes[0] = np.angle(cells.sum())
            sums.append(cells * np.complex64(np.exp(-1j * slopes[0])))
            self.fits.append(np.zeros(design.size))
            self.fits[-1][self._columns(order)] = slopes

        total = np.sum(sums, axis=0)
        self._power = np.abs(total).astype(float)
        common = angle(total)
        unwrapped = unwrap(common, np.sqrt(self._power, dtype=np.float32))[0]
        self._offered: Mask = self._power > 0
        if patch.anatomy.hot_spot is not None:
            self._offered &= cell_sums(patch.anatomy.hot_spot.astype(np.complex64), factors) == 0
        self._background: Mask = self._offered
        level = median(unwrapped[self._offered])

        strengths = np.abs(sums)
        self._shares = strengths / np.maximum(strengths.sum(axis=0, dtype=float), 1e-30)
        self._coils = []
        for cells, fit in zip(sums, self.fits, strict=True):
            own = unwrapped if len(sums) == 1 else unwrapped + wrap(angle(cells) - common)
            target = own + self._design.evaluate(fit)
            self._coils.append(Observations(self._design, target, self._power))
            fit[0] += level

        self._variance = _noise_variance(unwrapped, self._power)
        self._precision = self._offered / self._variance
        self._smooth_precision = smooth(self._precision) + 1e-30
        dimensions = 2 + (len(total) > 1)
        self._smooth_variance = SMOOTHED_VARIANCE**dimensions / self._smooth_precision
        self._equations: list[tuple[Reals, Reals]] = []
        self.misfit = 0.0

    def settle(self, order: int) -> None:
        """Mask and refit until the mask stops changing."""
        columns = self._columns(order)
        if self._equations:
            self._solve(columns)
        for turn in range(_MOST_ROUNDS):
            residuals = [coil.residual(a) for coil, a in zip(self._coils, self.fits, strict=True)]
            background = self._outside_blobs(residuals)
            changed = np.count_nonzero(background != self._background)
            self._background = background
            self._weigh(residuals)
            self._solve(columns)
            if turn and changed < 0.005 * np.count_nonzero(background):
                break

    def best_order(self, orders: range, tolerance: float) -> int:
        """By the fall in chi-squared with each term, which one factorisation gives for all."""
        polynomial = self._design.polynomial
        extras_first = np.roll(np.arange(self._design.size), len(self._design.extras))
        falls = np.zeros(self._design.size)
        for matrix, projection in self._equations:
            lower = cholesky(matrix[np.ix_(extras_first, extras_first)])
            falls += whiten(lower, projection[extras_first]) ** 2
        counts = [polynomial.terms_up_to(order) + len(self._design.extras) for order in orders]
        forgone = np.array([falls[count:].sum() for count in counts])
        # Smooth misfit is noise that neighbours share, and any term explains more of it by chance.
        noise = median(self._variance[self._background])
        dispersion = (noise + self.misfit**2 * _CELLS_PER_MISFIT) / (noise + self.misfit**2)
        cost = forgone + _ORDER_PENALTY * dispersion * len(self._coils) * np.array(counts)
        total_weight = sum(matrix[0, 0] for matrix, _ in self._equations)
        degrees_forgone = np.sqrt(forgone / max(total_weight, 1e-30)) / self._degree
        enough, needed = (np.argmax(degrees_forgone <= rms) for rms in (tolerance, _MOST_FORGONE))
        return orders[int(np.clip(cost.argmin(), needed, enough))]

    def background(self, design: Design, order: int) -> Background:
        cells = self._smoothed * self._offered / self._degree
        followed = self._background | (self._offered & (np.abs(cells) < 1))
        return Background(
            [design.evaluate(fit) for fit in self.fits],
            order,
            cells,
            self.misfit / self._degree,
            self.misfit**2 <= 0.25 * median(self._smooth_variance[self._background]),
            share(followed, self._offered),
        )

    def _columns(self, order: int) -> Mask:
        columns = np.ones(self._design.size, bool)
        polynomial = self._design.polynomial
        columns[polynomial.terms_up_to(order) : len(polynomial.terms)] = False
        return columns

    def _outside_blobs(self, residuals: list[Reals]) -> Mask:
        """Blobs are judged against the misfit as measured: noise alone is too strict for tissue."""
        mean = residuals[0] if len(residuals) == 1 else np.sum(self._shares * residuals, axis=0)
        self._smoothed = smoothed = smooth(mean * self._precision) / self._smooth_precision
        excess = (smoothed / MEDIAN_OF_NORMAL) ** 2 - self._smooth_variance
        self.misfit = max(median(excess[self._background]), 0.0) ** 0.5
        score = smoothed * self._offered / np.sqrt(self._smooth_variance + self.misfit**2)
        seeds = (np.abs(score) > _BLOB_PEAK) & (np.abs(smoothed) > _LEAST_BLOB * self._degree)
        return self._offered & ~grown_blobs(score, seeds, _BLOB_EXTENT, _BLOB_GROWTH)

    def _weigh(self, residuals: list[Reals]) -> None:
        precision = self._background / (self._variance + self.misfit**2)
        self._equations = []
        for coil, part, residual in zip(self._coils, self._shares, residuals, strict=True):
            weight = part * precision
            coil.weight = weight * cauchy_weight(residual * np.sqrt(weight), _OUTLIER_SCALE)
            self._equations.append(coil.normal_equations(np.zeros(self._design.size)))

    def _solve(self, columns: Mask) -> None:
        # `solve` gives zero for a term whose row is zero.
        rows = columns[:, None]
        self.fits = [solve(matrix * rows, projection) for matrix, projection in self._equations]


def _noise_variance(residual: Reals, power: Reals) -> Reals:
    """Of each cell's phase, in inverse proportion to its power, scaled by second differences.

    These count correlated noise and fine anatomy, which the voxels' own noise level leaves out.
    """
    values, powers = residual.ravel(), power.ravel()
    weakest = np.minimum(np.minimum(powers[:-2], powers[2:]), powers[1:-1])
    bends = np.abs(values[:-2] - 2 * values[1:-1] + values[2:]) * np.sqrt(weakest)
    scale = (median(bends[weakest > 0]) / MEDIAN_OF_NORMAL) ** 2 / 6
    return np.asarray(scale / np.maximum(power, 1e-6) + _FINEST**2)
