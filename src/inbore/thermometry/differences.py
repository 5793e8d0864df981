"""Finite differences of phase, which need no unwrapping (the terms of Eq. 5)."""

import numpy as np

from inbore.arrays import Integers, Reals
from inbore.numerics.cells import neighbours
from inbore.numerics.phase import wrap
from inbore.numerics.regression import Design, Observations


def difference(values: Reals, axis: int) -> Reals:
    """Next voxel less this one; 0 for the last."""
    here, ahead = neighbours(axis)
    steps = np.zeros(values.shape)
    np.subtract(values[ahead], values[here], out=steps[here])
    return steps


def differenced_design(design: Design, axis: int) -> Design:
    extras = [difference(extra, axis) for extra in design.extras]
    return Design(design.polynomial, extras, design.polynomial.difference_operator(axis))


def axes_with_steps(shape: tuple[int, ...]) -> list[int]:
    return [axis for axis, count in enumerate(shape) if count > 1]


def wrapped_differences(
    design: Design, phase: Reals, magnitude: Reals, pieces: Integers
) -> list[Observations]:
    """Along each axis, between voxels of the same piece, by their geometric mean magnitude."""
    observations = []
    for axis in axes_with_steps(phase.shape):
        here, ahead = neighbours(axis)
        weight = np.zeros(phase.shape)
        weight[here] = np.sqrt(magnitude[here] * magnitude[ahead]) * (pieces[here] == pieces[ahead])
        target = wrap(difference(phase, axis))
        observations.append(Observations(differenced_design(design, axis), target, weight))
    return observations
