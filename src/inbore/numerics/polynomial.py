"""Polynomials of a given total degree on a box of voxels, in a Chebyshev basis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from math import comb

import numpy as np

from inbore.arrays import Integers, Reals
from inbore.numerics import moments


@dataclass(frozen=True)
class Axis:
    """`count` points from `first` in steps of `step`, in units where the box spans -1 to 1."""

    first: float
    step: float
    count: int


@dataclass(frozen=True)
class PolynomialBasis:
    """The terms of total degree up to `order`, lowest degree first, sampled on (z, y, x)."""

    axes: tuple[Axis, ...]
    order: int

    @classmethod
    def on_box(cls, shape: Sequence[int], order: int) -> PolynomialBasis:
        return cls(tuple(Axis(1 / count - 1, 2 / count, count) for count in shape), order)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.count for axis in self.axes)

    @cached_property
    def terms(self) -> Integers:
        """(term, 3) degrees in z, y and x. An axis of n points takes degrees below n."""
        return _terms(self.order, tuple(min(self.order, count - 1) for count in self.shape))

    @cached_property
    def tables(self) -> moments.Tables:
        z, y, x = (
            moments.chebyshev_table(axis.first, axis.step, axis.count, 2 * self.order)
            for axis in self.axes
        )
        return z, y, x

    def terms_up_to(self, order: int) -> int:
        return int(np.count_nonzero(self.terms.sum(axis=1) <= order))

    def evaluate(self, coefficients: Reals) -> Reals:
        return moments.evaluate(coefficients, self.terms, self.tables, self.order)

    def binned(self, factors: Sequence[int]) -> PolynomialBasis:
        """The same functions at the centres of cells of `factors` voxels.

        Each axis must keep more cells than the order, or be left unbinned.
        """
        axes = tuple(
            Axis(axis.first + axis.step * (f - 1) / 2, axis.step * f, -(-axis.count // f))
            for axis, f in zip(self.axes, factors, strict=True)
        )
        return PolynomialBasis(axes, self.order)

    def difference_operator(self, axis: int) -> Reals:
        """The matrix that takes P's coefficients to those of P(next voxel) - P(this voxel)."""
        shifts = [0.0, 0.0, 0.0]
        shifts[axis] = self.axes[axis].step
        return self.substitution([1.0, 1.0, 1.0], shifts) - np.eye(len(self.terms))

    def substitution(self, scales: Sequence[float], shifts: Sequence[float]) -> Reals:
        """The matrix that takes the coefficients of P(u) to those of P(scale * u + shift)."""
        matrix = np.ones((len(self.terms), len(self.terms)))
        for degrees, scale, shift in zip(self.terms.T, scales, shifts, strict=True):
            matrix *= _substitution(self.order, scale, shift)[degrees[:, None], degrees]
        return matrix


def term_count(order: int, dimensions: int) -> int:
    return comb(order + dimensions, dimensions)


@cache
def _terms(order: int, highest: tuple[int, ...]) -> Integers:
    every = product(*(range(degree + 1) for degree in highest))
    return np.array(sorted((term for term in every if sum(term) <= order), key=sum), np.int64)


@cache
def _interpolation(order: int) -> Reals:
    """From values at `order` + 1 evenly spaced points to Chebyshev coefficients."""
    return np.linalg.inv(_at_nodes(order, 1.0, 0.0))


def _at_nodes(order: int, scale: float, shift: float) -> Reals:
    table = moments.chebyshev_table(shift - scale, 2 * scale / max(order, 1), order + 1, order)
    return table[: order + 1].T


def _substitution(order: int, scale: float, shift: float) -> Reals:
    if (scale, shift) == (1.0, 0.0):
        return np.eye(order + 1)
    # No degree can rise; rounding must not say otherwise, or a constant would have a slope.
    matrix = np.triu(_interpolation(order) @ _at_nodes(order, scale, shift), 1)
    return matrix + np.diag(scale ** np.arange(order + 1))
