"""The background fit of `auto`: find the blobs that the fit misses, mask them, and fit again.

Reweighting cannot tell a hot spot's faint skirt from noise, and so reads low. Smoothing the
residual shows the skirt, and growing each blob takes in the part that is fainter still.
"""

import numpy as np

from inbore.arrays import Mask, Reals
from inbore.numerics.blobs import grown_blobs
from inbore.numerics.cells import share
from inbore.numerics.noise import MEDIAN_OF_NORMAL, median
from inbore.numerics.regression import cauchy_weight, cholesky, solve, whiten
from inbore.thermometry.background import Background
from inbore.thermometry.cell_phases import CellPhases
from inbore.thermometry.patch import Patch

_MOST_ROUNDS = 7
_BLOB_PEAK, _BLOB_EXTENT = 4.0, 3.0
"""In standard deviations of the smoothed residual."""
_LEAST_BLOB = 0.5
"""°C. Tissue is full of lower ones, and masking them all would leave little to fit."""
_BLOB_GROWTH = 0.12
_LEAST_COOL = 0.25
_OUTLIER_SCALE = 3.0
_ORDER_PENALTY = 5.0
"""The fall in chi-squared that a further term must bring."""
_CELLS_PER_MISFIT = 35.0
"""About how many cells share one feature of tissue's smooth misfit."""
_MOST_FORGONE = 0.7
"""°C rms that may be left unexplained for the sake of a lower order."""


def fit_background(
    patch: Patch, orders: range, first: int, one_degree: float, tolerance: float = 0.0
) -> Background:
    """Fit at order `first`, then move to whichever of `orders` the data ask for.

    `one_degree` is the size of 1 °C in radians. No higher order is taken to explain less than
    `tolerance` (°C rms).
    """
    design = patch.design(orders[-1])
    cells = CellPhases.of(patch, design, first)
    refit, order = _Refit(cells, one_degree), first
    refit.settle(order)
    for _ in range(2 * (len(orders) > 1)):
        best = refit.best_order(orders, tolerance)
        if best == order:
            break
        order, lowered = best, best < order
        refit.settle(order)
        if lowered:  # Each step down masks more of the edge, which would excuse another.
            break
    return Background(
        design, cells, refit.fits, order, refit.fitted, refit.misfit / one_degree, one_degree
    )


class _Refit:
    """Each coil's coefficients, and the cells that count as background."""

    def __init__(self, cells: CellPhases, one_degree: float) -> None:
        self._cells, self._one_degree = cells, one_degree
        self._equations: list[tuple[Reals, Reals]] = []
        self.fits, self.fitted, self.misfit = cells.start, cells.offered, 0.0
        if cells.was_cool is not None and share(cells.was_cool, cells.offered) > _LEAST_COOL:
            self.fitted = cells.was_cool
            self._weigh(
                [coil.residual(fit) for coil, fit in zip(cells.coils, self.fits, strict=True)]
            )

    def settle(self, order: int) -> None:
        """Mask and refit until the mask stops changing."""
        columns = self._cells.design.columns_up_to(order)
        if self._equations:
            self._solve(columns)
        for turn in range(_MOST_ROUNDS):
            residuals = [c.residual(a) for c, a in zip(self._cells.coils, self.fits, strict=True)]
            fitted = self._outside_blobs(self._cells.mean(residuals))
            changed = np.count_nonzero(fitted != self.fitted)
            self.fitted = fitted
            self._weigh(residuals)
            self._solve(columns)
            if turn and changed < 0.005 * np.count_nonzero(fitted):
                break

    def best_order(self, orders: range, tolerance: float) -> int:
        """By the fall in chi-squared with each term, which one factorisation gives for all."""
        design = self._cells.design
        extras_first = np.roll(np.arange(design.size), len(design.extras))
        falls = np.zeros(design.size)
        for matrix, projection in self._equations:
            lower = cholesky(matrix[extras_first[:, None], extras_first])
            falls += whiten(lower, projection[extras_first]) ** 2
        counts = np.array([np.count_nonzero(design.columns_up_to(order)) for order in orders])
        forgone = np.array([falls[count:].sum() for count in counts])
        # Smooth misfit is noise that neighbours share, and any term explains more of it by chance.
        noise = median(self._cells.variance[self.fitted]) + 1e-30
        dispersion = (noise + self.misfit**2 * _CELLS_PER_MISFIT) / (noise + self.misfit**2)
        cost = forgone + _ORDER_PENALTY * dispersion * len(self.fits) * counts
        total_weight = sum(matrix[0, 0] for matrix, _ in self._equations) + 1e-30
        degrees_forgone = np.sqrt(forgone / total_weight) / self._one_degree
        enough, needed = (np.argmax(degrees_forgone <= rms) for rms in (tolerance, _MOST_FORGONE))
        return orders[int(np.clip(cost.argmin(), needed, enough))]

    def _outside_blobs(self, residual: Reals) -> Mask:
        """Blobs are judged against the misfit as measured: noise alone is too strict for tissue."""
        smoothed, variance = self._cells.smoothed(residual), self._cells.smoothed_variance
        excess = (smoothed / MEDIAN_OF_NORMAL) ** 2 - variance
        self.misfit = max(median(excess[self.fitted]), 0.0) ** 0.5
        score = smoothed / np.sqrt(variance + self.misfit**2)
        seeds = (np.abs(score) > _BLOB_PEAK) & (np.abs(smoothed) > _LEAST_BLOB * self._one_degree)
        return self._cells.offered & ~grown_blobs(score, seeds, _BLOB_EXTENT, _BLOB_GROWTH)

    def _weigh(self, residuals: list[Reals]) -> None:
        cells = self._cells
        precision = self.fitted / (cells.variance + self.misfit**2)
        self._equations = []
        for coil, own, residual in zip(cells.coils, cells.shares, residuals, strict=True):
            weight = own * precision
            coil.weight = weight * cauchy_weight(residual * np.sqrt(weight), _OUTLIER_SCALE)
            self._equations.append(coil.normal_equations(np.zeros(cells.design.size)))

    def _solve(self, columns: Mask) -> None:
        rows = columns[:, None]  # `solve` gives zero for a term whose row is zero.
        self.fits = [solve(matrix * rows, projection) for matrix, projection in self._equations]
