"""Polynomials of a given total degree on a box of voxels, in a Chebyshev basis."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from math import comb

import numpy as np

from inbore.arrays import Integers, Reals
from inbore.numerics import moments
from inbore.numerics.jit import kernel


@dataclass(frozen=True)
class PolynomialBasis:
    """The terms of total degree up to `order`, lowest first, on a (z, y, x) box from -1 to 1."""

    shape: tuple[int, ...]
    order: int

    @cached_property
    def terms(self) -> Integers:
        """(term, 3) degrees in z, y and x. An axis of n voxels takes degrees below n."""
        return _terms(self.order, tuple(min(self.order, count - 1) for count in self.shape))

    @cached_property
    def tables(self) -> moments.Tables:
        z, y, x = (moments.chebyshev_table(1 / n - 1, 2 / n, n, 2 * self.order) for n in self.shape)
        return z, y, x

    def evaluate(self, coefficients: Reals) -> Reals:
        return moments.evaluate(coefficients, self.terms, self.tables, self.order)

    def moved_to(self, corner: Sequence[int], shape: Sequence[int]) -> Reals:
        """The matrix that re-expresses coefficients on a box of `shape` voxels from `corner`."""
        stretch = np.divide(shape, self.shape)
        shift = np.divide(corner, self.shape) * 2 + stretch - 1
        return _substitution(self.terms, _interpolation(self.order), stretch, shift)

    def binned(self, factors: Sequence[int]) -> tuple[PolynomialBasis, Reals]:
        """The basis on cells of `factors` voxels, and the matrix that takes coefficients there.

        Each axis must keep more cells than the order, or be left unbinned.
        """
        cells = tuple(-(-n // factor) for n, factor in zip(self.shape, factors, strict=True))
        covered = [count * factor for count, factor in zip(cells, factors, strict=True)]
        return PolynomialBasis(cells, self.order), self.moved_to((0, 0, 0), covered)

    def difference_operator(self, axis: int) -> Reals:
        """The matrix that takes P's coefficients to those of P(next voxel) - P(this voxel)."""
        one_voxel = [int(other == axis) for other in range(3)]
        return self.moved_to(one_voxel, self.shape) - np.eye(len(self.terms))


def term_count(order: int, dimensions: int) -> int:
    return comb(order + dimensions, dimensions)


@cache
def _terms(order: int, highest: tuple[int, ...]) -> Integers:
    every = product(*(range(degree + 1) for degree in highest))
    return np.array(sorted((term for term in every if sum(term) <= order), key=sum), np.int64)


@cache
def _interpolation(order: int) -> Reals:
    """From values at `order` + 1 points, evenly spaced from -1 to 1, to Chebyshev coefficients."""
    nodes = np.linspace(-1, 1, order + 1)
    return np.ascontiguousarray(np.linalg.inv(np.polynomial.chebyshev.chebvander(nodes, order)))


@kernel
def _substitution(terms: Integers, interpolation: Reals, stretch: Reals, shift: Reals) -> Reals:
    """The matrix that takes the coefficients of P(u) to those of P(stretch * u + shift)."""
    size = len(interpolation)
    matrix = np.ones((len(terms), len(terms)))
    for axis in range(3):
        step = 2 * stretch[axis] / max(size - 1, 1)
        values = moments.chebyshev_table(shift[axis] - stretch[axis], step, size, size)
        # Written out as triangular, or rounding would give a constant a slope.
        along_axis = np.zeros((size, size))
        for old in range(size):
            along_axis[old, old] = stretch[axis] ** old
            for new in range(old):
                for node in range(size):
                    along_axis[new, old] += interpolation[new, node] * values[old, node]
        for i in range(len(terms)):
            for j in range(len(terms)):
                matrix[i, j] *= along_axis[terms[i, axis], terms[j, axis]]
    return matrix
