"""A fitted background, and the measures by which `auto` decides whether to believe it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inbore.arrays import Complexes, Mask, Reals
from inbore.numerics.cells import share, smooth
from inbore.numerics.noise import median
from inbore.numerics.phase import angle, demodulate
from inbore.numerics.polynomial import PolynomialBasis
from inbore.numerics.regression import Design, Observations, least_squares
from inbore.thermometry.cell_phases import CellPhases

_DOUBTFUL_DEGREES, _DOUBTFUL_SHARE = 2.5, 0.2


@dataclass(frozen=True)
class Background:
    design: Design
    cells: CellPhases
    fits: list[Reals]
    """Each coil's coefficients."""
    order: int
    fitted: Mask
    """The cells outside the blobs."""
    misfit: float
    """Standard deviation of their smooth residual, beyond noise, °C."""
    one_degree: float
    """The size of 1 °C, rad."""

    def phase(self, coil: int) -> Reals:
        """On the patch, rad."""
        return self.design.evaluate(self.fits[coil])

    def residual(self, images: Complexes) -> Reals:
        """The wrapped phase that is left, with the coils combined for the least noise."""
        total = demodulate(images[0], self.phase(0))
        for coil in range(1, len(images)):
            total += demodulate(images[coil], self.phase(coil))
        return angle(total)

    @cached_property
    def heights(self) -> Reals:
        """Each cell's smoothed residual, in units of 1 °C."""
        return self.cells.smoothed(self.cells.mean(self._residuals)) / self.one_degree

    @property
    def explains_all(self) -> bool:
        """Whether the misfit is lost in the noise."""
        noise = median(self.cells.smoothed_variance[self.fitted]) ** 0.5
        return bool(self.misfit * self.one_degree <= noise / 2)

    @property
    def followed_share(self) -> float:
        """Of the cells offered to the fit, the share outside the blobs or within 1 °C."""
        offered = self.cells.offered
        return share(self.fitted | (offered & (np.abs(self.heights) < 1)), offered)

    def edge_errors(self) -> tuple[float, float]:
        """RMS residual of the object's outermost cells, and of those just inside them, °C."""
        rim, inside = (
            np.sum(self.heights[ring] ** 2) / max(int(ring.sum()), 1) for ring in self._rings
        )
        return float(rim**0.5), float(inside**0.5)

    def dome(self) -> tuple[float, bool]:
        """How far the fit, less a plane, rises or falls inside the object beyond its rim, °C.

        A field from outside has its extremes at the rim. Heat has them inside. Also gives whether
        the summit lies under a blob.
        """
        rim, fit = self._rings[0], self.cells.design.evaluate(self.fits[0])
        plane = Observations(Design(PolynomialBasis(rim.shape, 1)), fit, rim.astype(float))
        bulge = np.abs(plane.residual(least_squares([plane]))) / self.one_degree
        summit = np.argmax(bulge * self.cells.offered)
        return float(bulge.flat[summit] - bulge[rim].max(initial=0)), not self.fitted.flat[summit]

    def unsure_voxels(self) -> Mask | None:
        """Where a fit two orders higher, to the same cells, tells another story. None if nowhere.

        A field that is not quite polynomial can carry the fit far astray beneath a mask, and so
        raise the very blob that was masked.
        """
        if self.explains_all:
            return None
        cells = self.cells
        higher = Design(PolynomialBasis(cells.offered.shape, self.order + 2), cells.design.extras)
        changes = [
            higher.evaluate(least_squares([Observations(higher, residual, coil.weight)]))
            for coil, residual in zip(cells.coils, self._residuals, strict=True)
        ]
        allowed = np.maximum(_DOUBTFUL_DEGREES, _DOUBTFUL_SHARE * np.abs(self.heights))
        unsure = cells.offered & (np.abs(cells.mean(changes)) > allowed * self.one_degree)
        if not unsure.any():
            return None
        sizes = zip(self.design.polynomial.shape, cells.factors, strict=True)
        return np.asarray(unsure[np.ix_(*(np.arange(count) // factor for count, factor in sizes))])

    @cached_property
    def _rings(self) -> tuple[Mask, Mask]:
        offered = self.cells.offered
        depth = smooth(offered.astype(float)) / smooth(np.ones(offered.shape)).max()
        return offered & (depth < 0.8), offered & (depth >= 0.8) & (depth < 0.999)

    @cached_property
    def _residuals(self) -> list[Reals]:
        return [coil.residual(fit) for coil, fit in zip(self.cells.coils, self.fits, strict=True)]
