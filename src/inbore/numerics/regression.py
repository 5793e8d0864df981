"""Weighted linear regression on a polynomial and any further basis functions."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from inbore.arrays import Integers, Mask, Reals
from inbore.numerics import moments
from inbore.numerics.jit import kernel
from inbore.numerics.polynomial import PolynomialBasis
from inbore.numerics.threads import parallel_map

_SMALLEST_PIVOT = 1e-13
_VOXELS_PER_TASK = 200_000
_NOT_WANTED = np.empty((0, 0, 0))


@dataclass(frozen=True)
class Design:
    """The matrix X, never formed: a polynomial's terms, then one column for each of `extras`."""

    polynomial: PolynomialBasis
    extras: Sequence[Reals] = ()
    operator: Reals | None = None
    """A linear map, such as a finite difference, applied to the polynomial's coefficients."""

    @property
    def size(self) -> int:
        return len(self.polynomial.terms) + len(self.extras)

    def columns_up_to(self, order: int) -> Mask:
        """Those of a lower order's design: its terms, and the extras."""
        columns = np.ones(self.size, bool)
        columns[: len(self.polynomial.terms)] = self.polynomial.terms.sum(axis=1) <= order
        return columns

    def evaluate(self, coefficients: Reals) -> Reals:
        values = self.polynomial.evaluate(self.polynomial_part(coefficients))
        if self.extras:
            values += self.extra_part(coefficients)
        return values

    def polynomial_part(self, coefficients: Reals) -> Reals:
        own = coefficients[: len(self.polynomial.terms)]
        return own if self.operator is None else self.operator @ own

    def extra_part(self, coefficients: Reals) -> Reals:
        own = coefficients[len(self.polynomial.terms) :]
        return np.asarray(sum(scale * extra for scale, extra in zip(own, self.extras, strict=True)))


@dataclass
class Observations:
    """Values to fit, and their weights: finite float64 volumes on the design's grid."""

    design: Design
    target: Reals
    weight: Reals
    """May be replaced, but must stay zero wherever it began so."""
    _spans: Integers = field(init=False)

    def __post_init__(self) -> None:
        self._spans = moments.block_spans(self.weight)

    def residual(self, coefficients: Reals) -> Reals:
        fit = self.design.evaluate(coefficients)
        return np.subtract(self.target, fit, out=fit)

    def normal_equations(self, coefficients: Reals, floor: float = 0.0) -> tuple[Reals, Reals]:
        """X'WX and X'Wr, whose solution is the step from `coefficients` to the weighted fit.

        A positive `floor` divides W by max(|r|, floor), which makes it a step towards the L1 fit.
        """
        design, own = self.design, self.design.polynomial_part(coefficients)
        if not design.extras:
            return self._polynomial_equations(self.target, self.weight, own, floor, _NOT_WANTED)
        used = np.zeros_like(self.weight)
        target = self.target - design.extra_part(coefficients)
        matrix, projection = self._polynomial_equations(target, self.weight, own, floor, used)
        mixed = np.array(
            [
                self._polynomial_equations(extra, used, 0 * own, 0.0, _NOT_WANTED)[1]
                for extra in design.extras
            ]
        )
        others = [*design.extras, self.residual(coefficients)]
        products = np.array(
            [[np.einsum("zyx,zyx,zyx", used, a, b) for b in others] for a in design.extras]
        )
        return (
            np.block([[matrix, mixed.T], [mixed, products[:, :-1]]]),
            np.concatenate([projection, products[:, -1]]),
        )

    def _polynomial_equations(
        self, target: Reals, weight: Reals, coefficients: Reals, floor: float, used: Reals
    ) -> tuple[Reals, Reals]:
        basis, operator = self.design.polynomial, self.design.operator
        step = -(-_VOXELS_PER_TASK // target[0].size)

        def of_slices(first: int) -> tuple[Reals, Reals]:
            return moments.normal_equations(
                target, weight, self._spans, (first, first + step), coefficients, floor,
                basis.terms, basis.tables, basis.order, used,
            )  # fmt: skip

        # The tasks are the same for any number of threads, and so is their sum.
        matrix, projection = _summed(parallel_map(of_slices, range(0, len(target), step)))
        if operator is None:
            return matrix, projection
        return transposed_product(
            operator, transposed_product(operator, matrix).T.copy()
        ), projection @ operator


def joint_equations(
    observations: Sequence[Observations], coefficients: Reals, floor: float = 0.0
) -> tuple[Reals, Reals]:
    """The normal equations of several sets of observations that share their coefficients."""
    return _summed([each.normal_equations(coefficients, floor) for each in observations])


def _summed(equations: Sequence[tuple[Reals, Reals]]) -> tuple[Reals, Reals]:
    matrix, projection = equations[0]
    for further_matrix, further_projection in equations[1:]:
        matrix += further_matrix
        projection += further_projection
    return matrix, projection


def least_squares(observations: Sequence[Observations]) -> Reals:
    return solve(*joint_equations(observations, np.zeros(observations[0].design.size)))


def cauchy_weight(residual: Reals, scale: float) -> Reals:
    """Near 1 for residuals below `scale`, and falling as their square beyond it."""
    return np.asarray(scale**2 / (scale**2 + residual * residual))


@kernel
def transposed_product(sparse: Reals, dense: Reals) -> Reals:
    """sparse.T @ dense. BLAS would round it differently for each number of threads."""
    product = np.zeros((sparse.shape[1], dense.shape[1]))
    for k in range(len(sparse)):
        for i in range(sparse.shape[1]):
            scale = sparse[k, i]
            if scale != 0:
                for j in range(dense.shape[1]):
                    product[i, j] += scale * dense[k, j]
    return product


@kernel
def cholesky(matrix: Reals) -> Reals:
    """The lower factor. A term that the earlier ones already explain gets a column of zeros."""
    size = len(matrix)
    lower = np.zeros((size, size))
    for j in range(size):
        for i in range(j, size):
            total = matrix[i, j]
            for k in range(j):
                total -= lower[i, k] * lower[j, k]
            if i > j:
                lower[i, j] = total / lower[j, j]
            elif total > _SMALLEST_PIVOT * abs(matrix[j, j]):
                lower[j, j] = np.sqrt(total)
            else:
                break
    return lower


@kernel
def whiten(lower: Reals, projection: Reals) -> Reals:
    """Forward substitution. Each square is the fall in squared error that its term brings."""
    whitened = np.zeros(len(lower))
    for i in range(len(lower)):
        if lower[i, i] > 0:
            total = projection[i]
            for k in range(i):
                total -= lower[i, k] * whitened[k]
            whitened[i] = total / lower[i, i]
    return whitened


@kernel
def solve(matrix: Reals, projection: Reals) -> Reals:
    """Solve normal equations, with zero for any term that the data do not determine."""
    lower = cholesky(matrix)
    solution = whiten(lower, projection)
    for i in range(len(lower) - 1, -1, -1):
        if lower[i, i] > 0:
            solution[i] /= lower[i, i]
            for k in range(i):
                solution[k] -= lower[i, k] * solution[i]
    return solution
