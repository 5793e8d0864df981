"""Kernels that evaluate and fit a separable polynomial without its design matrix.

T_a T_b = (T_{a+b} + T_{|a-b|}) / 2 for Chebyshev polynomials, so the whole normal matrix of order
p follows from the weights' moments up to degree 2p: about 4p multiply-adds a voxel, not p^4 / 8.
T_n(-y) = (-1)^n T_n(y) halves that again: each row is taken with its mirror image, and an axis
named `parity` keeps the even degrees in y apart from the odd.

`tables` hold T_degree for z, y and x, and `terms` the (z, y, x) degrees of each basis function.
Loops take BLOCK rows at a time, over whole aligned vectors and with unsigned indices, so that
they vectorise well.
"""

import numpy as np

from inbore.arrays import Integers, Reals
from inbore.numerics.jit import inlined, kernel

BLOCK = 4
_VECTOR = 8
Tables = tuple[Reals, Reals, Reals]


@kernel
def chebyshev_table(first: float, step: float, count: int, degree: int) -> Reals:
    """T_0 to T_degree, and spare degrees for the blocked loops, on evenly spaced points."""
    table = np.ones((degree + 2 * BLOCK, count))
    for i in range(count):
        table[1, i] = first + step * i
    for n in range(2, len(table)):
        for i in range(count):
            table[n, i] = 2 * table[1, i] * table[n - 1, i] - table[n - 2, i]
    return table


@kernel
def _rounded_up(count: int, multiple: int) -> int:
    return (count + multiple - 1) // multiple * multiple


@inlined
def _product(out: Reals, left: Reals, right: Reals, start: int, stop: int, add: bool) -> None:
    """Put or add left @ right into `out` for each parity, in columns `start` to `stop`."""
    for parity in range(2):
        for k in range(0, right.shape[1], BLOCK):
            for i in range(out.shape[1]):
                a, b = left[parity, i, k], left[parity, i, k + 1]
                c, d = left[parity, i, k + 2], left[parity, i, k + 3]
                for x in range(np.uint64(start), np.uint64(stop)):
                    near = a * right[parity, k, x] + b * right[parity, k + 1, x]
                    far = c * right[parity, k + 2, x] + d * right[parity, k + 3, x]
                    out[parity, i, x] = near + far + (out[parity, i, x] if add or k else 0.0)


@kernel
def _profiles(coefficients: Reals, terms: Integers, tables: Tables, z: int, order: int) -> Reals:
    """(parity, degree in y // 2, x): what multiplies each T(y) in slice z."""
    width = tables[2].shape[1]
    profiles = np.zeros((2, _rounded_up(order // 2 + 1, BLOCK), _rounded_up(width, _VECTOR)))
    for term in range(len(terms)):
        scale = coefficients[term] * tables[0][terms[term, 0], z]
        parity, row, in_x = terms[term, 1] % 2, terms[term, 1] // 2, terms[term, 2]
        for x in range(width):
            profiles[parity, row, x] += scale * tables[2][in_x, x]
    return profiles


@inlined
def _evaluate_block(
    fit: Reals, left: Reals, profiles: Reals, table: Reals, top: int, start: int, stop: int
) -> None:
    """Fill `fit` with the even and odd parts of the BLOCK rows from `top`."""
    for parity in range(2):
        for j in range(BLOCK):
            for row in range(left.shape[2]):
                left[parity, j, row] = table[2 * row + parity, min(top + j, table.shape[1] - 1)]
    _product(fit, left, profiles, start, stop, False)


@kernel
def evaluate(coefficients: Reals, terms: Integers, tables: Tables, order: int) -> Reals:
    depth, height, width = tables[0].shape[1], tables[1].shape[1], tables[2].shape[1]
    values, half = np.empty((depth, height, width)), (height + 1) // 2
    for z in range(depth):
        profiles = _profiles(coefficients, terms, tables, z, order)
        fit, left = np.empty((2, BLOCK, profiles.shape[2])), np.empty((2, BLOCK, profiles.shape[1]))
        for top in range(0, half, BLOCK):
            _evaluate_block(fit, left, profiles, tables[1], top, 0, profiles.shape[2])
            for j in range(min(BLOCK, half - top)):
                for y, sign in ((top + j, 1.0), (height - 1 - top - j, -1.0)):
                    for x in range(width):
                        values[z, y, x] = fit[0, j, x] + sign * fit[1, j, x]
    return values


@kernel
def block_spans(weight: Reals) -> Integers:
    """(z, block, 2): the columns outside which a block of rows and its mirror have no weight."""
    depth, height, width = weight.shape
    spans = np.zeros((depth, _rounded_up((height + 1) // 2, BLOCK) // BLOCK, 2), np.int64)
    spans[:, :, 0] = width
    for z in range(depth):
        for y in range(height):
            span = spans[z, min(y, height - 1 - y) // BLOCK]
            left, right = 0, width
            while left < span[0] and weight[z, y, left] == 0:
                left += 1
            while right > span[1] and weight[z, y, right - 1] == 0:
                right -= 1
            span[0], span[1] = left // BLOCK * BLOCK, right
    return spans


@kernel
def _add_slice(moments: Reals, columns: Reals, tables: Tables, z: int) -> None:
    """Finish the moments of slice z, of which `columns` holds the sums down y."""
    degrees = moments.shape[1]
    for in_y in range(degrees):
        for in_x in range(degrees - in_y):
            total = 0.0
            for x in range(tables[2].shape[1]):
                total += columns[in_y % 2, in_y // 2, x] * tables[2][in_x, x]
            for in_z in range(len(moments)):
                moments[in_z, in_y, in_x] += total * tables[0][in_z, z]


@kernel
def _normal_matrix(moments: Reals, terms: Integers) -> Reals:
    matrix = np.empty((len(terms), len(terms)))
    for i in range(len(terms)):
        for j in range(i + 1):
            y0, y1 = terms[i, 1] + terms[j, 1], abs(terms[i, 1] - terms[j, 1])
            x0, x1 = terms[i, 2] + terms[j, 2], abs(terms[i, 2] - terms[j, 2])
            total = 0.0
            for z in (terms[i, 0] + terms[j, 0], abs(terms[i, 0] - terms[j, 0])):
                total += moments[z, y0, x0] + moments[z, y0, x1]
                total += moments[z, y1, x0] + moments[z, y1, x1]
            matrix[i, j] = matrix[j, i] = total / 8
    return matrix


@kernel
def normal_equations(
    target: Reals,
    weight: Reals,
    spans: Integers,
    slices: tuple[int, int],
    coefficients: Reals,
    floor: float,
    terms: Integers,
    tables: Tables,
    order: int,
    weight_used: Reals,
) -> tuple[Reals, Reals]:
    """X'WX and X'Wr for the residual r of `coefficients`, in one pass over a range of slices.

    W is `weight`, divided by max(|r|, floor) if the floor is positive. It is copied into
    `weight_used` unless that is empty.
    """
    depth, height, width = target.shape
    half, padded, order_in_z = (height + 1) // 2, _rounded_up(width, _VECTOR), min(order, depth - 1)
    weight_moments = np.zeros((2 * order_in_z + 1, 2 * order + 1, 2 * order + 1))
    residual_moments = np.zeros((order_in_z + 1, order + 1, order + 1))
    fit, in_y = np.empty((2, BLOCK, padded)), np.empty((2, order + 1, BLOCK))
    weights, residuals = np.zeros((2, BLOCK, padded)), np.zeros((2, BLOCK, padded))
    robust, least = (1.0, floor) if floor > 0 else (0.0, 1.0)
    for z in range(slices[0], min(slices[1], depth)):
        profiles = _profiles(coefficients, terms, tables, z, order)
        left = np.empty((2, BLOCK, profiles.shape[1]))
        weight_columns = np.zeros((2, order + 1, padded))
        residual_columns = np.zeros((2, order // 2 + 1, padded))
        for top in range(0, half, BLOCK):
            start, stop = spans[z, top // BLOCK, 0], spans[z, top // BLOCK, 1]
            stop = min(padded, start + _rounded_up(max(stop - start, 0), _VECTOR))
            _evaluate_block(fit, left, profiles, tables[1], top, start, stop)
            for j in range(BLOCK):
                y, mirror = top + j, height - 1 - top - j
                for degree in range(2 * order + 2):
                    in_y[degree % 2, degree // 2, j] = tables[1][degree, y] if y < half else 0.0
                if y >= half:
                    continue
                share = 0.5 if y == mirror else 1.0
                for x in range(np.uint64(start), np.uint64(min(stop, width))):
                    upper = target[z, y, x] - fit[0, j, x] - fit[1, j, x]
                    lower = target[z, mirror, x] - fit[0, j, x] + fit[1, j, x]
                    a, b = max(robust * abs(upper), least), max(robust * abs(lower), least)
                    both = share / (a * b)  # One division serves the two rows.
                    above, below = weight[z, y, x] * b * both, weight[z, mirror, x] * a * both
                    weights[0, j, x], weights[1, j, x] = above + below, above - below
                    residuals[0, j, x] = above * upper + below * lower
                    residuals[1, j, x] = above * upper - below * lower
                if weight_used.size:
                    for x in range(start, min(stop, width)):
                        even, odd = weights[0, j, x] / (2 * share), weights[1, j, x] / (2 * share)
                        weight_used[z, y, x], weight_used[z, mirror, x] = even + odd, even - odd
            _product(weight_columns, in_y, weights, start, stop, True)
            _product(residual_columns, in_y, residuals, start, stop, True)
        _add_slice(weight_moments, weight_columns, tables, z)
        _add_slice(residual_moments, residual_columns, tables, z)
    projection = np.empty(len(terms))
    for i in range(len(terms)):
        projection[i] = residual_moments[terms[i, 0], terms[i, 1], terms[i, 2]]
    return _normal_matrix(weight_moments, terms), projection
