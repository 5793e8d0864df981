"""A first, rough background from the phase's slopes, for the self-masking refit to start from.

This is Eq. 5 on cells of several voxels, whose slopes are far less noisy than single steps. A hot
spot hides from a polynomial less well in slope than in value, and nothing needs unwrapping.
"""

from collections.abc import Sequence

import numpy as np

from inbore.arrays import Complexes, Mask, Reals
from inbore.numerics.cells import cell_factors, cell_means, cell_steps
from inbore.numerics.noise import median
from inbore.numerics.regression import (
    Design,
    Observations,
    cauchy_weight,
    joint_equations,
    least_squares,
    solve,
    transposed_product,
)
from inbore.thermometry.differences import axes_with_steps, difference
from inbore.thermometry.patch import Patch

_CELLS_ACROSS = 15
_ROUNDS = 6
_OUTLIER_SCALE = 1.5


def fit_slopes(patch: Patch, design: Design) -> list[Reals]:
    """Each coil's coefficients, with the constant term and the fat's at zero."""
    factors = cell_factors(patch.fitted, _CELLS_ACROSS, design.polynomial.order)
    polynomial, to_cells = design.polynomial.binned(factors)
    parts = (
        [patch.fitted] if patch.priors.fat is None else [patch.fitted & t for t in patch.tissues]
    )
    designs = {}
    for axis in axes_with_steps(patch.support.shape):
        extras = [
            cell_means(difference(extra, axis), _links(parts, axis), factors)
            for extra in design.extras
        ]
        operator = transposed_product(
            to_cells.T.copy(), design.polynomial.difference_operator(axis)
        )
        designs[axis] = Design(polynomial, extras, operator)

    def observed(image: Complexes, axis: int) -> Observations:
        images = [image if part is patch.support else image * part for part in parts]
        steps: Complexes = np.sum([cell_steps(part, axis, factors) for part in images], 0, complex)
        return Observations(designs[axis], np.angle(steps), np.sqrt(np.abs(steps)))

    return [_robust_fit([observed(image, axis) for axis in designs]) for image in patch.images]


def _links(parts: Sequence[Mask], axis: int) -> Reals:
    """1 for each voxel whose next one along `axis` is in the same part."""
    linked = [part & (difference(part.astype(float), axis) == 0) for part in parts]
    return np.asarray(np.sum(linked, axis=0), float)


def _robust_fit(slopes: Sequence[Observations]) -> Reals:
    coefficients = least_squares(slopes)
    weights = np.array([slope.weight for slope in slopes])
    # Faint cells are noisy, and would make the scale too lenient for the rest.
    telling = np.flatnonzero(weights > 0.1 * weights.max())
    for _ in range(_ROUNDS):
        residuals = np.array([slope.residual(coefficients) for slope in slopes])
        scale = _OUTLIER_SCALE * median(np.abs(residuals.ravel()[telling])) + 1e-6
        for slope, weight, residual in zip(slopes, weights, residuals, strict=True):
            slope.weight = weight * cauchy_weight(residual, scale)
        coefficients = coefficients + solve(*joint_equations(slopes, coefficients))
    return coefficients
