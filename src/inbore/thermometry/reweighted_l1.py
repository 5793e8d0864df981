"""Reweighted L1 regression (Eqs. 2 to 5), for one coil or several."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from inbore.arrays import Reals
from inbore.numerics.jit import kernel
from inbore.numerics.regression import Observations, joint_equations, least_squares, solve
from inbore.numerics.threads import WORTH_A_THREAD, parallel_map
from inbore.thermometry.options import Options

# The paper does not give its iteratively reweighted least squares' count or floor (rad).
STEPS_PER_REWEIGHT = 5
RESIDUAL_FLOOR = 1e-4

Coil = Sequence[Observations]
"""A coil's phase, or its finite differences along each axis, weighted by |I|."""


def reweighted_l1(
    coils: Sequence[Coil], options: Options, previous: Sequence[Reals] | None = None
) -> list[Reals]:
    """Each coil's coefficients. The fit starts from `previous`, the last frame's, if given."""
    assert options.epsilon is not None
    magnitudes = [[part.weight for part in coil] for coil in coils]
    for part in chain.from_iterable(coils):
        part.weight = part.weight.copy()
    fits = list(previous or map(least_squares, coils))
    anchors = [
        (joint_equations(coil, fit)[0], fit) if previous and options.change_penalty else None
        for coil, fit in zip(coils, fits, strict=True)
    ]

    large = magnitudes[0][0].size > WORTH_A_THREAD

    def minimise(coil: int) -> Reals:
        return _weighted_l1(coils[coil], fits[coil], anchors[coil], options.change_penalty)

    if not (previous and options.reweights):
        fits = parallel_map(minimise, range(len(coils)), large)
    last_residuals = None
    for _ in range(options.reweights):
        residuals = [
            [part.residual(a) for part in coil] for coil, a in zip(coils, fits, strict=True)
        ]
        if options.coils == "joint":
            residuals = [_mean_over_coils(residuals, magnitudes)] * len(coils)
        if options.tolerance:
            weighted = np.multiply(residuals, magnitudes)
            if last_residuals is not None and _settled(weighted, last_residuals, options.tolerance):
                break
            last_residuals = weighted
        for coil, sizes, errors in zip(coils, magnitudes, residuals, strict=True):
            for part, magnitude, residual in zip(coil, sizes, errors, strict=True):
                _reweight(part.weight, magnitude, residual, float(options.epsilon))
        fits = parallel_map(minimise, range(len(coils)), large)
    return fits


def _weighted_l1(
    coil: Coil, coefficients: Reals, anchor: tuple[Reals, Reals] | None, penalty: float
) -> Reals:
    """Eq. 3, or Eq. 5 for finite differences, with a Tikhonov pull towards the anchor's fit."""
    for _ in range(STEPS_PER_REWEIGHT):
        matrix, projection = joint_equations(coil, coefficients, RESIDUAL_FLOOR)
        if anchor and anchor[0].any():
            gram, last_frame = anchor
            pull = gram * (penalty * np.trace(matrix) / np.trace(gram))
            matrix += pull
            projection += pull @ (last_frame - coefficients)
        coefficients = coefficients + solve(matrix, projection)
    return coefficients


@kernel
def _reweight(weight: Reals, magnitude: Reals, residual: Reals, epsilon: float) -> None:
    """Eq. 4."""
    weights, sizes, errors = weight.ravel(), magnitude.ravel(), residual.ravel()
    for i in range(len(sizes)):
        weights[i] = sizes[i] / (abs(errors[i]) + epsilon)


def magnitude_weighted_mean(values: Sequence[Reals], magnitudes: Sequence[Reals]) -> Reals:
    total = sum(value * magnitude for value, magnitude in zip(values, magnitudes, strict=True))
    return np.asarray(total / np.maximum(sum(magnitudes), 1e-30))


def _mean_over_coils(residuals: list[list[Reals]], magnitudes: list[list[Reals]]) -> list[Reals]:
    parts = zip(zip(*residuals, strict=True), zip(*magnitudes, strict=True), strict=True)
    return [magnitude_weighted_mean(*part) for part in parts]


def _settled(residuals: Reals, last_residuals: Reals, tolerance: float) -> bool:
    change = np.square(residuals - last_residuals).sum()
    return bool(change <= tolerance**2 * np.square(residuals).sum())
